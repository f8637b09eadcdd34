package promise

import (
	"context"
	"errors"
	"io"

	"github.com/evloop/evloop/reactor"
)

// Dial connects as [reactor.Loop.Dial] does, and returns a promise of the stream, which the caller must
// close. The dial is cancelled if its waiters give up on it. In a shutdown the stream is told last, as
// with [reactor.Conn.ShutdownLast], so a call that is made for a client can finish.
func Dial(l *reactor.Loop, network, addr string, cfg *reactor.DialConfig) *Promise[*Stream] {
	l.CheckGoroutine("promise.Dial")
	d := &dialer{opened: newPromise[*Stream](l)}
	c := l.Dial(network, addr, d, cfg)
	c.ShutdownLast()
	d.opened.OnDemand(func(wanted bool) {
		if !wanted {
			_ = c.Close() // fails only if the dial has failed already
		}
	})
	return d.opened
}

type dialer struct {
	streamHandler
	opened *Promise[*Stream]
}

func (d *dialer) OnOpen(c *reactor.Conn) {
	d.stream = newStream(c)
	d.opened.resolve(d.stream)
}

func (d *dialer) OnClose(_ *reactor.Conn, err error) {
	if d.stream == nil {
		d.opened.reject(err)
		return
	}
	d.stream.finish(err)
}

// Handler returns a handler for one connection, which runs serve as a task once that is open,
// and closes it when serve returns.
//
// The close is orderly if serve returns nil, or passes on the [io.EOF], the [reactor.ErrShutdown] or the end
// of ctx that it met while waiting for a request. After any other error or a panic, the peer gets what was
// written and then a reset, so that it does not take that for all. The error goes to the loop's error
// handler, unless it is the connection's own failure or says that the task was told to stop.
func Handler(ctx context.Context, serve func(*Task, *Stream) error) reactor.Handler {
	if ctx == nil || serve == nil {
		panic("promise: Handler was given a nil context or function")
	}
	return &server{ctx: ctx, serve: serve}
}

type server struct {
	streamHandler
	ctx   context.Context
	serve func(*Task, *Stream) error
}

// OnTakeOver lets SetHandler start the task too.
func (h *server) OnTakeOver(c *reactor.Conn) { c.HandOver(c.Handler()) }

func (h *server) OnOpen(c *reactor.Conn) {
	if h.stream != nil {
		panic("promise: a Handler serves one connection, so make one for each")
	}
	h.stream = newStream(c)
	reactor.Attribute(c.Loop(), h.serve)
	start(h.ctx, c.Loop(), h.serve, func(t *Task) (none struct{}, _ error) {
		returned := false
		defer func() {
			if !returned {
				h.end(t, crash(recover()))
			}
		}()
		err := h.serve(t, h.stream)
		returned = true
		h.end(t, err)
		return none, nil
	})
}

func (h *server) end(t *Task, err error) {
	s := h.stream
	_, panicked := errors.AsType[*reactor.PanicError](err)
	switch stopped := t.obeyed(err) || errors.Is(err, reactor.ErrShutdown); {
	case err == nil, !panicked && (s.endedWith(err) || stopped && s.idle):
	case !panicked && stopped:
		_ = s.conn.CloseWithError(err) // fails only if it has closed already
	default:
		_ = s.conn.CloseWithError(err)
		t.Loop().ReportError(err)
	}
	s.Close()
}

// endedWith reports whether err is the stream's own end. An io.EOF from elsewhere,
// such as an upstream's, is a failure like any other.
func (s *Stream) endedWith(err error) bool {
	return errors.Is(err, io.EOF) && errors.Is(s.end, io.EOF) ||
		errors.Is(err, reactor.ErrShutdown) && s.shutdown == newsIsTold ||
		s.failure != nil && errors.Is(err, s.failure)
}

func (h *server) OnClose(c *reactor.Conn, err error) {
	if h.stream != nil && h.stream.conn == c { // else it never opened, or was refused
		h.stream.finish(err)
	}
}
