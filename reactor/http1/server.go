package http1

import (
	"github.com/evloop/evloop/reactor"
)

// A Handler answers a request. It runs on the loop, so it must not block. The
// reply is sent when it returns, unless it called [Response.Defer]. If it
// panics, the client gets 500 and the loop's error handler a [*reactor.PanicError].
type Handler func(*Response, *Request)

// A Server speaks HTTP/1.1 on the connections of one loop. It can serve several
// listeners, and it shuts down with the loop.
type Server struct {
	loop    *reactor.Loop
	handler Handler
	cfg     Config

	// What a simple request needs is shared by all connections.
	spare *exchange // left clean by the last usual request
	pool  pool
	out   []byte // where a reply's head is put together
	start replyStart

	unreported []*exchange // ended, and waiting for Config.OnDone
	reportTick func()
	reportDue  bool // reportTick is queued
}

// NewServer returns a server whose NewHandler method is ready to be given to
// [reactor.Loop.Listen] on l. It copies cfg; nil means the defaults.
func NewServer(l *reactor.Loop, h Handler, cfg *Config) *Server {
	s := &Server{loop: l, handler: h, cfg: cfg.resolved()}
	s.reportTick = func() {
		s.report()
		s.reportDue = false
	}
	return s
}

// NewHandler returns the handler for one connection. It takes over that
// connection's idle timeout. It can also be given to [reactor.Conn.SetHandler].
func (s *Server) NewHandler() reactor.Handler { return &conn{srv: s} }
