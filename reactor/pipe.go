package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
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
// that long, both sides are reset. The shorter of the two write timeouts applies to each side.
// A pipe cannot know where its streams may end, so it goes on relaying during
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
	upstream.ShutdownLast() // so that a shutdown does not cancel its dial
	p.ends[0].start()
	p.ends[1].start()
}

// A pipe uses only the exported methods of its connections, so it is a model for a relay of your own.
type pipe struct {
	ends [2]pipeEnd
	done func(error)
	err  error
}

// A pipeEnd is the handler of one side.
type pipeEnd struct {
	BaseHandler
	pipe      *pipe
	conn      *Conn
	other     *pipeEnd
	maxQueued int
	err       error // from OnBroken or OnClose

	opened, sawEOF, closed bool
}

func (e *pipeEnd) start() {
	c := e.conn
	e.maxQueued = c.Config().MaxQueued
	// Pausing a side for its own full queue could leave both peers waiting for each other.
	c.SetAutoPause(false)
	c.HandOver(e)
	c.Splice(e.other.conn)
	e.shareTimeouts()
	if c.Closed() { // and so it may have had its OnClose
		c.AfterClose(func() {
			if !e.closed {
				e.OnClose(c, io.ErrClosedPipe)
			}
		})
	}
}

// shareTimeouts has the other side watched at least as closely as this one.
func (e *pipeEnd) shareTimeouts() {
	other := e.other.conn
	ours, theirs := e.conn.Config(), other.Config()
	if d := shorterTimeout(ours.IdleTimeout, theirs.IdleTimeout); d != theirs.IdleTimeout {
		other.SetIdleTimeout(d)
	}
	if d := shorterTimeout(ours.WriteTimeout, theirs.WriteTimeout); d != theirs.WriteTimeout {
		other.SetWriteTimeout(d)
	}
}

func (e *pipeEnd) OnOpen(*Conn) {
	e.opened = true
	if e.other.closed {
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
		e.shareTimeouts() // a paused side is not timed, so the other must be
	} else if n < len(data) {
		c.Yield()
	}
	return n
}

var errNotRelayed = fmt.Errorf("not all input was relayed: %w", io.ErrClosedPipe)

func (e *pipeEnd) OnDrain(*Conn) { e.other.conn.ResumeRead() }

// OnBroken resumes the other side, whose peer may not read our last bytes until it has finished writing.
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
	e.shareTimeouts()
	// With no idle timeout, this side has failed, and the other gets as long to take the rest as in a close.
	config := c.Config()
	if e.other.conn.OutputIdle() >= cmp.Or(config.IdleTimeout, config.CloseTimeout) {
		c.Abort(ErrIdleTimeout)
		e.other.conn.Abort(ErrIdleTimeout)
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
		if p.done != nil {
			p.done(p.err)
		}
	case other.opened || other.conn.Queued() == 0: // otherwise its OnOpen does this, so that its queue is delivered
		other.followOther()
	}
}

// followOther ends this side as the other has ended.
func (e *pipeEnd) followOther() {
	// A socket's peer learns enough from an empty stream. A child process would take it for its whole input.
	if e.other.err == nil || !e.other.opened && e.conn.LocalAddr().Network() != fileNetwork {
		_ = e.conn.Close()
	} else {
		_ = e.conn.CloseWithError(e.other.err)
	}
}
