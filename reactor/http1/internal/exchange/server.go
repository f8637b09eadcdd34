package exchange

import (
	"net/netip"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange/backlog"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/internal/httpstats"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// Config is what the exchanges of one server share. Every limit is positive.
type Config struct {
	// Handler answers a request.
	Handler func(*Handle)
	// Streams says that Handler runs before the request's body has arrived.
	Streams bool
	// Relays says that Handler can take a body either way. It is given whole bodies, so that MaxBody protects it.
	// But a gRPC call could never be whole, so that is streamed, within MaxBody until [Exchange.ConfirmCall].
	Relays bool
	// StreamBody, which may be nil, says that a request's body is to be streamed whatever its handler.
	StreamBody func(*Handle) bool
	// OnDone, which may be nil, is told how each exchange ended.
	OnDone func(*Handle, Outcome)

	MaxBody         int64
	MaxStreamedBody int64
	TrustedProxies  []netip.Prefix
}

// A Server makes an exchange for each stream that its wires accept.
type Server struct {
	cfg   Config
	wires *stream.Server
	loop  *reactor.Loop
	stats *httpstats.Recorder // nil without an inspector

	pool     pool
	buffers  backlog.Buffers
	handles  slab
	defaults message.Defaults
	outgoing message.Head // where each reply's head is put together

	// A handle points to one of these once its exchange serves another request.
	forgotten *Exchange // The handler returned without deferring the reply, so any use of the handle is a mistake.
	finished  *Exchange // Any use of the handle just does nothing.

	unreported []*Exchange // They have ended, and their OnDone functions have yet to run.
	reportTick func()
	reportDue  bool // reportTick is queued
}

// NewServer returns a server, and makes it the one to which wires gives its streams.
func NewServer(wires *stream.Server, cfg Config) *Server {
	s := &Server{wires: wires, loop: wires.Loop, stats: httpstats.Of(wires.Loop)}
	s.buffers.Loop, s.defaults = s.loop, message.NewDefaults(seam.Inside(s.loop).PolledAt())
	s.forgotten, s.finished = standIn(s, false), standIn(s, true)
	s.reportTick = func() {
		s.report()
		s.reportDue = false
	}
	wires.Accept = func(st stream.Served) stream.Exchange {
		x := s.pool.get(s)
		x.reply.clear()
		x.state = state{}
		x.stream, x.handle = st, s.handles.next(x)
		return x
	}
	s.SetConfig(cfg)
	return s
}

// SetConfig replaces the server's Config.
func (s *Server) SetConfig(cfg Config) {
	s.cfg, s.wires.Timed = cfg, cfg.OnDone != nil || s.stats != nil
}
