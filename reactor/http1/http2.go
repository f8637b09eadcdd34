package http1

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor"
)

// http2Preface is what every HTTP/2 client sends first (RFC 9113, section 3.4).
const http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

// ConfigureTLS makes a handshake offer h2 only if there is a handler for it.
func (c *conn) ConfigureTLS(config *tls.Config) *tls.Config {
	withHTTP2, choose := c.srv.cfg.HTTP2 != nil, config.GetConfigForClient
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

func (c *conn) choseHTTP2() bool {
	if c.srv.cfg.HTTP2 == nil {
		return false
	}
	state, _ := c.rc.TLSState()
	return state.NegotiatedProtocol == "h2"
}

// mayBeHTTP2 reports whether a connection's first bytes are the preface, or the
// start of it. Once it is whole, the connection is handed over.
func (c *conn) mayBeHTTP2(data []byte) bool {
	size := min(len(data), len(http2Preface))
	if c.srv.cfg.HTTP2 == nil || string(data[:size]) != http2Preface[:size] {
		return false
	}
	if size == len(http2Preface) {
		c.handOverHTTP2()
	}
	return true
}

// handOverHTTP2 gives the connection to a net/http server of its own, whose
// goroutines end with it.
func (c *conn) handOverHTTP2() {
	s, rc := c.srv, c.rc
	server := s.newHTTP2Server(rc)
	// GOAWAY reaches only a connection that HTTP/2 has taken on, which is when it first has a state.
	begun, begin := context.WithCancel(context.Background())
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state != http.StateNew {
			begin()
		}
	}
	open, end := context.WithCancel(context.Background())
	goAway := func() { context.AfterFunc(begun, func() { _ = server.Shutdown(open) }) }
	hook := s.loop.OnShutdown(goAway)
	if c.stopping() {
		goAway()
	}
	rc.AfterClose(func() {
		hook.Stop()
		end()
	})

	c.leave(handedOver)
	rc.SetIdleTimeout(0)
	// The struct hides the TLS state, with which net/http would not look for the preface.
	listener := &oneClient{conn: struct{ net.Conn }{rc.NetConn()}}
	go func() { _ = server.Serve(listener) }() // It returns at once, and the connection goes on.
}

func (s *Server) newHTTP2Server(rc *reactor.Conn) *http.Server {
	loop, cfg := s.loop, &s.cfg
	base, state := context.WithValue(context.Background(), connValueKey{}, rc.Value()), tlsStateOf(rc)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer loop.HoldShutdown()()
			r.TLS = state
			cfg.HTTP2.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return base },
		ErrorLog:          log.New(errorReporter{loop}, "", 0),
		Protocols:         new(http.Protocols),
		MaxHeaderBytes:    min(cfg.MaxHeader, http.DefaultMaxHeaderBytes<<4),
		ReadHeaderTimeout: zeroIfNever(cfg.HeaderTimeout),
		IdleTimeout:       zeroIfNever(cfg.IdleTimeout),
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: zeroIfNever(cfg.WriteTimeout)},
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}

func tlsStateOf(rc *reactor.Conn) *tls.ConnectionState {
	if state, ok := rc.TLSState(); ok {
		return new(state)
	}
	return nil
}

func zeroIfNever(d time.Duration) time.Duration {
	if d == never {
		return 0
	}
	return d
}

// oneClient is a listener that has one connection to give.
type oneClient struct {
	conn  net.Conn
	given sync.Once
}

func (l *oneClient) Accept() (conn net.Conn, err error) {
	err = net.ErrClosed
	l.given.Do(func() { conn, err = l.conn, nil })
	return conn, err
}

func (l *oneClient) Close() error { return nil }

func (l *oneClient) Addr() net.Addr { return l.conn.LocalAddr() }

// An errorReporter passes what net/http logs to the loop's error handler.
type errorReporter struct{ loop *reactor.Loop }

func (r errorReporter) Write(line []byte) (int, error) {
	err := errors.New(strings.TrimSpace(string(line)))
	return len(line), r.loop.Post(func() { r.loop.ReportError(err) })
}
