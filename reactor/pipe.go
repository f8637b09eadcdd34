package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"
)

// Pipe relays bytes both ways between two connections of one loop, until both have closed. It replaces
// their handlers, starting with what those left unconsumed. upstream may still be dialing, so a proxy is
//
//	reactor.Pipe(client, loop.Dial("tcp", addr, nil, nil), nil)
//
// Each side is read only as fast as the other takes its bytes. A half-close is passed on, and the reply
// still comes back. If one side fails, the other gets what had arrived and then a reset, so that no peer takes
// a broken stream for a whole one; if it never opened, the other is just closed.
//
// The shorter of the two idle timeouts applies, to the pipe as a whole: when nothing has moved either way for
// that long, both sides are reset. A pipe cannot know where its streams may end, so it goes on relaying during
// a shutdown, and is reset on both sides if the grace runs out.
//
// done, which may be nil, runs once when both have closed. Its error is nil only if every byte was relayed.
func Pipe(client, upstream *Conn, done func(error)) {
	l := client.Loop()
	l.CheckGoroutine("Pipe")
	if upstream.Loop() != l || upstream == client {
		panic("reactor: Pipe needs two connections of one loop")
	}
	p := &pipe{done: done}
	p.ends[0] = pipeEnd{pipe: p, conn: client, other: &p.ends[1]}
	p.ends[1] = pipeEnd{pipe: p, conn: upstream, other: &p.ends[0]}
	p.loopClosing = l.OnClose(func() {
		_, _ = client.CloseWithError(ErrClosed), upstream.CloseWithError(ErrClosed)
	})
	upstream.ShutdownLast() // so that a shutdown does not cancel its dial
	p.ends[0].start()
	p.ends[1].start()
}

// A pipe uses only the exported methods of its connections, so it is a model for a relay of your own.
type pipe struct {
	ends        [2]pipeEnd
	loopClosing *Hook
	done        func(error)
	err         error
}

// A pipeEnd is the handler of one side.
type pipeEnd struct {
	BaseHandler
	pipe      *pipe
	conn      *Conn
	other     *pipeEnd
	maxQueued int
	err       error // from OnBroken or OnClose

	// At its last OnTimeout.
	idleAt      time.Time
	undelivered int

	opened, sawEOF, closed bool
}

func (e *pipeEnd) start() {
	c := e.conn
	e.maxQueued = c.Config().MaxQueued
	// Pausing a side for its own full queue could leave both peers waiting for each other.
	c.SetAutoPause(false)
	c.HandOver(e)
	c.Splice(e.other.conn)
	e.shareTimeout()
	if c.Closed() { // and so it may have had its OnClose
		c.AfterClose(func() {
			if !e.closed {
				e.OnClose(c, io.ErrClosedPipe)
			}
		})
	}
}

// shareTimeout has the other side watched at least as closely as this one, and returns this one's timeout.
func (e *pipeEnd) shareTimeout() time.Duration {
	d := e.conn.Config().IdleTimeout
	if others := e.other.conn.Config().IdleTimeout; d > 0 && (others == 0 || others > d) {
		e.other.conn.SetIdleTimeout(d)
	}
	return d
}

func (e *pipeEnd) OnOpen(*Conn) {
	if e.opened = true; e.other.closed {
		e.followOther()
	}
}

func (e *pipeEnd) OnData(c *Conn, data []byte) int {
	to := e.other.conn
	n, err := to.Write(data[:max(min(len(data), e.other.maxQueued-to.Queued()), 0)])
	if err != nil {
		e.pipe.err = cmp.Or(e.pipe.err, errNotRelayed)
		return len(data)
	}
	if to.Full() {
		c.PauseRead()
		e.shareTimeout() // a paused side is not timed, so the other must be
	} else if n < len(data) {
		c.Yield()
	}
	return n
}

var errNotRelayed = fmt.Errorf("not all input was relayed: %w", io.ErrClosedPipe)

func (e *pipeEnd) OnDrain(*Conn) { e.other.conn.ResumeRead() }

// OnBroken lets the other peer finish writing, as it may read nothing until then.
func (e *pipeEnd) OnBroken(_ *Conn, err error) {
	e.err = err
	e.other.conn.ResumeRead()
}

func (e *pipeEnd) OnEOF(*Conn, []byte) {
	e.sawEOF = true
	_ = e.other.conn.CloseWrite() // if it has closed, its OnClose says why
}

func (e *pipeEnd) OnShutdown(*Conn) {}

// OnTimeout says that nothing has moved on this side. The other may still be taking what was relayed earlier.
func (e *pipeEnd) OnTimeout(c *Conn) {
	e.idleAt, e.undelivered = time.Now(), c.Undelivered()
	other := e.other
	left := other.conn.Undelivered()
	timedOut := e.idleAt.Sub(other.idleAt) <= e.shareTimeout() && left == other.undelivered
	// A paused side has no timeouts of its own once its output is delivered, or never will be.
	if timedOut || other.conn.Paused() && (left == 0 || other.err != nil) {
		for _, c := range []*Conn{c, other.conn} {
			_ = c.CloseWithError(ErrIdleTimeout) // Abort alone would take this cause for an orderly end
			c.Abort(ErrIdleTimeout)
		}
	}
}

func (e *pipeEnd) OnClose(_ *Conn, err error) {
	p, other := e.pipe, e.other
	e.closed, e.err = true, err
	if p.err == nil || err != nil && errors.Is(p.err, errNotRelayed) {
		p.err = err
	}
	if !e.sawEOF {
		p.err = cmp.Or(p.err, errNotRelayed)
	}
	switch {
	case other.closed:
		if p.loopClosing.Stop(); p.done != nil {
			p.done(p.err)
		}
	case other.opened || other.conn.Queued() == 0: // or else OnOpen does it, when there is somewhere to deliver to
		other.followOther()
	}
}

// followOther ends this side as the other has ended.
func (e *pipeEnd) followOther() {
	if e.other.err == nil || !e.other.opened {
		_ = e.conn.Close()
	} else {
		_ = e.conn.CloseWithError(e.other.err)
	}
}
