package http1

import (
	"crypto/tls"
	"slices"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1"
	"github.com/evloop/evloop/reactor/http1/internal/h2"
)

// A conn picks the wire for a server's connection. It is an HTTP/1 connection unless the client chooses HTTP/2,
// in its TLS handshake or with its first bytes.
type conn struct {
	h1.Conn
	h2 *h2.Server // nil once HTTP/2 is ruled out
}

func (c *conn) OnOpen(rc *reactor.Conn) {
	if !c.handOverIfChosen(rc) {
		c.Conn.OnOpen(rc)
	}
}

func (c *conn) OnTakeOver(rc *reactor.Conn) {
	if !c.handOverIfChosen(rc) {
		c.Conn.OnTakeOver(rc)
	}
}

// handOverIfChosen gives rc to the HTTP/2 wire if its handshake chose that, and reports whether it did.
func (c *conn) handOverIfChosen(rc *reactor.Conn) bool {
	if c.h2 == nil {
		return false
	}
	if state, _ := rc.TLSState(); state.NegotiatedProtocol != "h2" {
		return false
	}
	rc.SetHandler(c.h2.NewHandler())
	return true
}

func (c *conn) OnData(rc *reactor.Conn, data []byte) (consumed int) {
	if c.h2 != nil {
		switch size := min(len(data), len(h2.Preface)); {
		case !c.Fresh() || string(data[:size]) != h2.Preface[:size]:
			c.h2 = nil
		case size < len(h2.Preface):
			return 0 // It is too soon to tell.
		default:
			rc.SetHandler(c.h2.NewHandler())
			return 0
		}
	}
	return c.Conn.OnData(rc, data)
}

// ConfigureTLS makes a handshake offer only the protocols that the server speaks.
func (c *conn) ConfigureTLS(config *tls.Config) *tls.Config {
	withHTTP2, choose := c.h2 != nil, config.GetConfigForClient
	protocols := protocolsToOffer(config.NextProtos, withHTTP2)
	if choose == nil && slices.Equal(protocols, config.NextProtos) {
		return config
	}
	// This has the original make or renew its ticket keys. All copies then share
	// them, and a client can resume its session on any loop.
	_, _ = config.DecryptTicket(nil, tls.ConnectionState{})
	config = config.Clone()
	config.NextProtos = protocols
	if choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen != nil {
				chosen = chosen.Clone()
				chosen.NextProtos = protocolsToOffer(chosen.NextProtos, withHTTP2)
			}
			return chosen, err
		}
	}
	return config
}

// protocolsToOffer returns the protocols that a TLS config lists, less h2 if that is disabled. A config that lists
// none gets all that the server speaks.
func protocolsToOffer(listed []string, withHTTP2 bool) []string {
	at := slices.Index(listed, "h2")
	switch {
	case withHTTP2 && len(listed) == 0:
		return []string{"h2", "http/1.1", "http/1.0"}
	case withHTTP2 || at < 0:
		return listed
	}
	return slices.Compact(slices.Replace(slices.Clone(listed), at, at+1, "http/1.1"))
}
