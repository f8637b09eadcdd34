package http1

import (
	"slices"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/h1"
	"github.com/evloop/evloop/reactor/http1/internal/h2"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// A Server answers HTTP/1 and HTTP/2 requests on the connections of one loop. It can serve several listeners,
// and it shuts down with the loop.
type Server struct {
	h1 *h1.Server
	h2 *h2.Server // nil if HTTP/2 is disabled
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
		Streams: h.isStreaming(), Relays: h.isRelaying(),
		MaxBody: c.MaxBody, MaxStreamedBody: c.MaxStreamedBody, TrustedProxies: slices.Clone(c.TrustedProxies),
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
	s := &Server{h1: h1.NewServer(wires)}
	if !c.DisableHTTP2 {
		s.h2 = h2.NewServer(wires)
	}
	return s
}

// NewHandler returns the handler for one connection. It takes over that connection's idle and write timeouts.
// To begin HTTP on a connection that is already open, give it to [reactor.Conn.SetHandler].
func (s *Server) NewHandler() reactor.Handler { return &conn{s.h1.NewConn(), s.h2} }
