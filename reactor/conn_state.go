package reactor

import (
	"cmp"
	"errors"
	"os"
	"reflect"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/inbox"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// connState is where a connection stands in its life. Only this file changes it.
//
//	connecting ──open──▶ open ──beginClose──▶ flushing ──linger──▶ lingering
//	                      └──breakDown──▶ broken
//
// finish leads from any of them to closed, and the close phase from there to gone.
type connState uint8

const (
	connecting connState = iota // dialing, or a layer is negotiating; writes are queued
	open                        // the handler gets events
	broken                      // it has failed; the handler gets the input that had arrived
	flushing                    // the queue is going out; input is discarded
	lingering                   // the queue has gone; waiting for the peer to have everything, and to stop sending
	closed                      // the socket is freed, and OnClose is queued
	gone                        // OnClose has been called
)

// A closeKind says how a close that delivers its output ends.
type closeKind uint8

const (
	orderly     closeKind = iota
	afterUpload           // likewise, with more patience for a peer that is still sending
	cutShort              // with a reset
)

func (c *Conn) closing() bool { return c.state == flushing || c.state == lingering }

// open runs OnOpen, and starts what had to wait for it.
func (c *Conn) open() {
	c.becomeOpen()
	c.notify(seam.OnOpen, Handler.OnOpen)
}

func (c *Conn) becomeOpen() {
	c.state = open
	c.in.Lift(flow.NotReady)
	if c.extra != nil {
		c.extra.progress.Took = c.loop.now()
	}
	c.restartIdleTimer()
	if c.loop.shutdown.active {
		c.loop.shutdown.untold.Push(c)
	}
}

// beginClose starts a close that delivers the output.
func (c *Conn) beginClose(kind closeKind) {
	c.state = flushing
	if kind != orderly {
		c.more().closeKind = kind
	}
	if c.out.Shut == flow.Writable {
		c.out.Shut = flow.Ending
		if kind == cutShort {
			c.out.Shut = flow.Ended
		}
	}
	c.in.Stop(&c.loop.account.Pool)
	c.flushLater()
}

func (c *Conn) closeKind() closeKind {
	if c.extra == nil {
		return orderly
	}
	return c.extra.closeKind
}

// closeIfBothEnded closes a connection that has had both OnEOF and CloseWrite.
func (c *Conn) closeIfBothEnded() {
	if c.state == open && c.in.End() == flow.Reported && (c.out.Shut != flow.Writable || c.endsWithInput()) {
		c.beginClose(orderly)
	}
}

// linger starts the wait for the peer, after the last send of a close. It is called again when the peer's FIN arrives.
func (c *Conn) linger() {
	if c.state == flushing || c.in.End() != flow.NotEnded {
		c.state = lingering
		c.watchClose()
	}
}

// awaitsOnlyDelivery reports whether a close has no reason to wait for the peer's input to end.
// The usual reason is that closing a socket with unread input resets the peer. A file has no such effect.
func (c *Conn) awaitsOnlyDelivery() bool {
	return c.in.End() != flow.NotEnded || c.closeKind() == cutShort || c.network == fileNetwork
}

// closeIsDone reports whether the peer of a closing connection has finished, and has everything.
func (c *Conn) closeIsDone() bool { return c.awaitsOnlyDelivery() && c.delivered() }

// socketFailed follows an error of a call on the socket.
func (c *Conn) socketFailed(op string, err error) {
	cause := c.opError(op, os.NewSyscallError(op, err))
	if c.state != open || c.negotiating() || c.in.End() >= flow.Reported && c.in.Len() == 0 {
		c.finish(cause, !isReset(err))
		return
	}
	c.breakDown(cause)
}

// isReset reports whether err of a socket means that there is no connection left to reset.
func isReset(err error) bool {
	return errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// breakDown follows a failure of an open connection. The input that came before it is still delivered.
func (c *Conn) breakDown(cause error) {
	c.state = broken
	c.noteCause(cause)
	lost := c.queued() > 0
	c.dropOutput(cause)
	c.in.SetUnread(true)
	c.extra.timeout.disarm()
	if lost {
		c.watchPause()
	}
	c.schedule()
	c.flushLater()
}

// reportFailure closes a broken connection once its input is delivered, or calls OnBroken if a pause prevents that.
func (c *Conn) reportFailure() {
	x := c.extra
	switch {
	case c.in.Delivered():
		c.abort(nil)
	case c.in.Paused(flow.ByHandler) && !x.toldBroken:
		x.toldBroken = true
		c.notify(seam.OnBroken, func(h Handler, c *Conn) { h.OnBroken(c, x.cause) })
	}
}

// abort closes at once, and so that the peer cannot take a stream that was cut short for a whole one.
func (c *Conn) abort(cause error) { c.finish(cause, c.state != broken || !isReset(c.extra.cause)) }

// finish frees the socket and all that c holds, and queues OnClose.
func (c *Conn) finish(cause error, reset bool) {
	if c.state >= closed {
		return
	}
	l := c.loop
	c.state = closed
	if x := c.extra; x != nil {
		cause, reset = cmp.Or(x.cause, cause), reset || x.closeKind == cutShort
		x.timeout.disarm()
		x.reoffer.disarm()
		x.dial.stop()
		if x.layer != nil {
			cause = cmp.Or(cause, x.layer.stop())
		}
		l.shutdown.forget(x.shutdown)
		if x.evictable {
			c.setEvictable(false)
		}
	}
	c.dropOutput(cause)
	c.in.Stop(&l.account.Pool)
	c.closeAccount()
	if c.fd >= 0 {
		l.sources.Remove(int(c.fd))
		l.driver.CloseSocket(int(c.fd), reset)
		c.fd = -1
	}
	if c.listener != nil {
		c.listener.left()
	}
	l.stats.conns.Add(-1)
	c.updateHold()
	l.closes.Push(closure{c, cause, l.stamp()})
}

// noteCause keeps the first thing that went wrong.
func (c *Conn) noteCause(cause error) { c.more().cause = cmp.Or(c.more().cause, cause) }

// A closure is an OnClose that is waiting for the close phase.
type closure struct {
	conn   *Conn
	cause  error
	queued time.Duration
}

// runCloses reports the connections that closed before the phase began, the latest first, as libuv does.
func (l *Loop) runCloses() {
	l.beginPhase(seam.Close)
	for next := range l.closes.Next() {
		next.report()
	}
}

// report runs OnClose.
func (cl closure) report() {
	c := cl.conn
	c.reportFiles()
	c.state = gone
	c.in.Drop(&c.loop.account.Pool) // in case a callback ended its goroutine while it had the input
	c.call(seam.OnClose, cl.queued, reflect.ValueOf(c.handler), func() { c.handler.OnClose(c, cl.cause) })
	c.loop.runTicks()
	for c.extra != nil && len(c.extra.afterClose) > 0 {
		next := inbox.Task{Fn: c.extra.afterClose[0], Queued: cl.queued}
		c.extra.afterClose = c.extra.afterClose[1:]
		c.loop.run(seam.Hook, next)
	}
}
