package reactor

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/tlsengine"
)

// handshakeCost is about what a handshake in flight holds beside its input: a coroutine's stack, keys and transcript.
const handshakeCost = 24 << 10

// A handshake alternates between waiting for records, on the loop, and a step that works on them,
// off it. The socket is not read during a step, which bounds the input.
type handshake struct {
	session *session
	steps   *tlsengine.Handshake
	ctx     context.Context // ends when the handshake is over, or no longer wanted
	cancel  context.CancelFunc
	timeout *Timer
	secured func()
	input   []byte // a step has it while stepping

	received int           // input so far, of which crypto/tls may hold all
	queuedAt time.Duration // of the latest step
	working  atomic.Int64  // one more than the time at which the step in progress began, or 0

	counted  bool // against WithMaxHandshakes
	stepping bool // from being queued for a step until its outcome is known
	overdue  bool // the time ran out while a step was waiting or running
}

func (c *Conn) beginHandshake(config *tls.Config, secured func()) {
	l := c.loop
	if l.tlsBuffers == nil {
		l.tlsBuffers = new(tlsBuffers)
	}
	s := &session{conn: c, engine: tlsengine.New(config, c.dialed, c.localAddr(), c.remoteAddr())}
	h := &handshake{session: s, steps: s.engine.NewHandshake(), secured: secured}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.timeout = l.after(c.config.HandshakeTimeout, h.checkTimeout)
	s.handshake, c.extra.layer, c.extra.wire = h, s, &s.wire
	c.in.Pause(flow.NotReady | flow.Negotiating)
	if c.state == connecting {
		h.advance()
		return
	}
	// OnData may be looking at the input, so the handshake starts later.
	s.wire.Take(&c.out.Front)
	c.schedule()
}

// receive adds data to the input. What was unconsumed when StartTLS was called goes
// in front of it, and so can never reach the handler as if it had been secured.
func (h *handshake) receive(data []byte) {
	c := h.session.conn
	h.received += c.in.Len() + len(data)
	h.input = append(c.in.Take(&c.loop.account.Pool, h.input), data...)
	h.advance()
	c.flushLater()
}

// advance queues a step if there is anything to work on. The client speaks first.
func (h *handshake) advance() {
	c := h.session.conn
	q := &c.loop.handshakes
	begun := h.counted
	h.session.charge(max(h.received, h.session.charged))
	if !tlsengine.HasRecord(h.input) && (begun || !c.dialed) {
		return
	}
	if !begun {
		if q.inFlight == q.limit {
			c.abort(c.opError("handshake", fmt.Errorf("%w (the limit is %d)", ErrTooManyHandshakes, q.limit)))
			return
		}
		h.counted = true
		q.inFlight++
		h.explainMistake()
		if c.loop.shutdown.active { // the shutdown may have shortened the timeout while the client was silent
			h.timeout.arm(c.config.HandshakeTimeout)
		}
	}
	h.session.charge(handshakeCost + h.received)
	h.stepping, h.queuedAt = true, c.loop.now()
	c.loop.steps.Add(h.step, begun)
}

// explainMistake answers a client that speaks plain HTTP, or a balancer that sends a PROXY header,
// in words that reach a person. The handshake then fails as it would have.
func (h *handshake) explainMistake() {
	if h.session.conn.dialed {
		return
	}
	var mistake string
	switch word, _, _ := bytes.Cut(h.input[:5], []byte(" ")); string(word) {
	case "GET", "HEAD", "POST", "PUT", "DELET", "PATCH", "OPTIO", "CONNE", "TRACE":
		mistake = "plain HTTP was sent to a TLS port: use https://"
	case "PROXY", "\r\n\r\n\x00":
		mistake = "a PROXY protocol header was sent to a TLS port that does not expect one"
	default:
		return
	}
	_, _ = fmt.Fprintf(h.session, "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\n"+
		"Content-Length: %d\r\nConnection: close\r\n\r\n%s\n", len(mistake)+1, mistake)
}

// step runs off the loop, and posts its outcome.
func (h *handshake) step() {
	l := h.session.conn.loop
	var progress tlsengine.Progress
	began, returned := l.now(), false
	defer func() {
		if !returned {
			progress = tlsengine.Progress{Done: true, Err: newPanicError(recover())}
		}
		took := l.now() - began
		h.working.Store(0)
		accepted := l.post(func() { h.stepped(progress, took) })
		if !accepted {
			h.steps.Abandon()
		}
	}()
	if h.ctx.Err() == nil {
		h.working.Store(int64(began) + 1)
		progress = h.steps.Step(h.ctx, h.input)
	}
	returned = true
}

func (h *handshake) stepped(progress tlsengine.Progress, took time.Duration) {
	s, c, l := h.session, h.session.conn, h.session.conn.loop
	l.steps.Start()
	h.stepping, h.input = false, progress.Rest
	if s.handshake != h {
		h.abandon()
		return
	}
	_, _ = s.Write(progress.Output)
	c.flushLater()
	if !progress.Done {
		// The time that the step spent in queues is not the peer's, and it gets time to answer what we sent late.
		switch deadline := h.timeout.entry.Deadline(); {
		case !h.overdue:
			h.timeout.arm(deadline - h.queuedAt - took)
		case len(progress.Output) > 0:
			h.overdue = false
			h.timeout.arm(c.config.HandshakeTimeout)
		default:
			h.timeOut()
		}
		return
	}
	s.stopHandshake()
	if progress.Err == nil {
		h.establish()
		return
	}
	s.fail(c.opError("handshake", progress.Err))
	if panicked, ok := errors.AsType[*PanicError](progress.Err); ok {
		l.report(panicked)
	}
}

// checkTimeout fails the handshake if we are waiting for the peer, or a callback of the config has not returned.
// If a step is merely waiting in the queue, the delay is ours, so the time is extended.
func (h *handshake) checkTimeout() {
	c := h.session.conn
	c.lastLook(1)
	if h.session.handshake != h {
		return
	}
	left := c.config.HandshakeTimeout
	if began := h.working.Load(); began != 0 {
		left -= c.loop.now() - time.Duration(began-1)
	}
	if !h.stepping || left <= 0 {
		h.timeOut()
		return
	}
	h.overdue = true
	h.timeout.arm(left)
}

func (h *handshake) timeOut() {
	c, cause := h.session.conn, ErrHandshakeTimeout
	if !c.loop.shutdown.active {
		c.abort(c.opError("handshake", cause))
		return
	}
	c.finish(c.opError("handshake", fmt.Errorf("%w: %w", ErrShutdown, cause)), h.counted)
}

func (h *handshake) establish() {
	s, c := h.session, h.session.conn
	s.engine.Establish(s)
	s.established = true
	c.in.Lift(flow.NotReady)
	switch {
	case c.state == connecting:
		c.open()
	case c.state == open && h.secured != nil:
		c.call(seam.TLSStarted, seam.Unqueued, reflect.ValueOf(h.secured), h.secured)
		c.loop.runTicks()
	}
	// Records that came together with the last of the handshake, a read's worth at a time.
	for rest := h.input; len(rest) > 0 && c.state < closed && c.in.End() == flow.NotEnded; {
		n := min(len(rest), readSize)
		s.receive(rest[:n])
		rest = rest[n:]
	}
	c.inputChanged()
}

// stopHandshake frees the handshake, if there is one.
func (s *session) stopHandshake() {
	h := s.handshake
	if h == nil {
		return
	}
	s.handshake = nil
	s.conn.in.Lift(flow.Negotiating)
	s.charge(0)
	h.timeout.disarm()
	h.cancel()
	if h.counted {
		s.conn.loop.handshakes.inFlight--
	}
	if !h.stepping {
		h.abandon()
	}
}

// abandon ends the coroutine off the loop, whose goroutine the user may have locked to
// a thread. The runtime would then die on switching to it.
func (h *handshake) abandon() {
	if h.steps.Suspended() {
		h.session.conn.loop.spawn(h.steps.Abandon)
	}
}
