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
	handler   Handler
	wires     *stream.Server
	exchanges *exchange.Server
	h1        *h1.Server
	h2        *h2.Server // nil if HTTP/2 is disabled
}

// NewServer returns a server on l that gives each request to h. It copies cfg, and nil means the defaults.
// Give its NewHandler method to [reactor.Loop.Listen].
func NewServer(l *reactor.Loop, h Handler, cfg *Config) *Server {
	s := &Server{handler: h, wires: &stream.Server{Loop: l}}
	s.exchanges, s.h1 = exchange.NewServer(s.wires, exchange.Config{}), h1.NewServer(s.wires)
	s.configure(cfg.resolved())
	return s
}

// SetConfig gives a running server another Config, as for [NewServer]. Call it on the loop's goroutine.
// It holds from the next request on, also on connections that are open. But those keep their protocol, and may keep
// their IdleTimeout, their WriteTimeout and their limits on headers.
func (s *Server) SetConfig(cfg *Config) {
	s.wires.Loop.CheckGoroutine("http1.Server.SetConfig")
	s.configure(cfg.resolved())
}

func (s *Server) configure(c Config) {
	wires, l, h := s.wires, s.wires.Loop, s.handler
	wires.MaxTarget, wires.MaxHeader, wires.MaxInFlight = c.MaxTarget, c.MaxHeader, c.MaxInFlight
	wires.HeaderTimeout, wires.BodyTimeout, wires.WriteTimeout, wires.IdleTimeout = c.HeaderTimeout, c.BodyTimeout, c.WriteTimeout, c.IdleTimeout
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
	s.exchanges.SetConfig(exchanges)
	switch {
	case c.DisableHTTP2:
		s.h2 = nil
	case s.h2 == nil:
		s.h2 = h2.NewServer(wires)
	}
}

// NewHandler returns the handler for one connection. It takes over that connection's idle and write timeouts.
// To begin HTTP on a connection that is already open, give it to [reactor.Conn.SetHandler].
func (s *Server) NewHandler() reactor.Handler { return &conn{s.h1.NewConn(), s.h2} }
