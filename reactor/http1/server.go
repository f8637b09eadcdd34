package http1

import (
	"crypto/tls"
	"slices"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/h1"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// A Server answers HTTP requests on the connections of one loop. It can serve several listeners, and it shuts
// down with the loop.
type Server struct {
	h1 *h1.Server
}

// NewServer returns a server on l that gives each request to h. It copies cfg, and nil means the defaults.
// Give its NewHandler method to [reactor.Loop.Listen].
func NewServer(l *reactor.Loop, h Handler, cfg *Config) *Server {
	c := cfg.resolved()
	wires := &stream.Server{
		Loop: l, MaxTarget: c.MaxTarget, MaxHeader: c.MaxHeader, MaxInFlight: c.MaxInFlight,
		HeaderTimeout: c.HeaderTimeout, BodyTimeout: c.BodyTimeout, WriteTimeout: c.WriteTimeout, IdleTimeout: c.IdleTimeout,
	}
	exchanges := exchange.Config{
		Early: earlyFor(h), MaxBody: c.MaxBody, MaxStreamedBody: c.MaxStreamedBody, TrustedProxies: slices.Clone(c.TrustedProxies),
		Handler: func(handle *exchange.Handle) {
			reactor.AttributeRequest(l, h)
			h((*Response)(handle), (*Request)(handle))
		},
	}
	if c.StreamBody != nil {
		exchanges.StreamBody = func(handle *exchange.Handle) bool { return c.StreamBody((*Request)(handle)) }
	}
	if c.OnDone != nil {
		exchanges.OnDone = func(handle *exchange.Handle, outcome exchange.Outcome) {
			reactor.AttributeRequest(l, c.OnDone)
			c.OnDone((*Request)(handle), Outcome(outcome))
		}
	}
	exchange.NewServer(wires, exchanges)
	return &Server{h1: h1.NewServer(wires)}
}

// NewHandler returns the handler for one connection. It takes over that connection's idle and write timeouts.
// To begin HTTP on a connection that is already open, give it to [reactor.Conn.SetHandler].
func (s *Server) NewHandler() reactor.Handler { return &conn{s.h1.NewConn()} }

type conn struct{ h1.Conn }

// ConfigureTLS makes a handshake offer only the protocols that the server speaks.
func (c *conn) ConfigureTLS(config *tls.Config) *tls.Config {
	withHTTP2, choose := false, config.GetConfigForClient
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

func protocolsToOffer(listed []string, withHTTP2 bool) []string {
	at := slices.Index(listed, "h2")
	switch {
	case withHTTP2 && len(listed) == 0:
		return []string{"h2", "http/1.1"}
	case withHTTP2 || at < 0:
		return listed
	}
	return slices.Compact(slices.Replace(slices.Clone(listed), at, at+1, "http/1.1"))
}
