package reactor

import (
	"errors"
	"syscall"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/buffer"
	"github.com/evloop/evloop/reactor/internal/flow"
)

const (
	// sendBudget is about the most that one connection sends before the others have had their turn.
	sendBudget = 4 << 20
	// shortOfBuffersDelay is the wait after ENOBUFS, when the socket may still count as writable.
	shortOfBuffersDelay = 10 * time.Millisecond
)

func (c *Conn) flushLater() {
	if !c.unflushed {
		c.listForFlush()
	}
}

func (c *Conn) listForFlush() {
	if c.state < closed {
		c.unflushed = true
		c.loop.unflushed.push(c)
	}
}

// flush brings the kernel and the account up to date with all connections. It runs no callback.
func (l *Loop) flush() {
	if l.unflushed.len > 0 || l.flushSoon {
		l.flushConns()
	}
}

func (l *Loop) flushConns() {
	var now time.Duration
	for l.unflushed.len > 0 {
		c := l.unflushed.pop()
		if q := &c.out.Front; c.usual() && q.InOnePiece() {
			// The send is made from here, since each return after a system call is mispredicted.
			size := q.Len()
			sent, err := l.busiest.Send(int(c.fd), q.Front())
			c.sentUsual(sent, size, err)
		} else {
			c.flush()
		}
		c.unflushed = false
		if x := c.extra; x != nil && x.progress.Unstamped() {
			if now == 0 {
				now = l.now()
			}
			c.stampProgress(now)
		}
	}
	l.flushSoon = l.account.Over()
}

// flush sends what the socket will take, and then does whatever was waiting for that.
func (c *Conn) flush() {
	c.out.Flushing(&c.in, c.queued())
	c.send()
	c.afterSend()
}

// sentUsual is the rest of flush for a usual connection.
func (c *Conn) sentUsual(sent, size int, err error) {
	if c.dequeue(&c.out.Front, sent); sent < size {
		c.noteSend(sent, size, err)
		c.afterSend()
		return
	}
	if c.noteSent(sent); !c.settled() {
		c.settle()
	}
}

func (c *Conn) afterSend() {
	if c.queued() == 0 && !c.negotiating() && (c.state == open || c.closing()) {
		c.emptied()
	}
	if c.state == flushing {
		c.watchClose()
	}
	if c.out.TurnOwed() {
		c.scheduleIfDue()
	}
	c.settle()
}

// settled reports whether settle has nothing to do for a usual connection that has sent everything.
func (c *Conn) settled() bool {
	return c.in.Quiet() && c.interest == poller.Read && c.hold == counted && c.rank == 0 && (c.extra == nil || c.extra.charged == 0)
}

// settle ends a flush.
func (c *Conn) settle() {
	if c.fd >= 0 {
		c.updateInterest()
	}
	c.weigh()
	c.updateHold()
}

func (c *Conn) send() {
	for budget := sendBudget; ; {
		var sent int
		if q := c.outgoing(); q != nil {
			sent = c.sendFrom(q)
		} else if c.out.NextFile() == nil {
			return
		} else if n, more := c.sendFile(); more {
			sent = n
		} else {
			return
		}
		if budget -= sent; budget <= 0 && c.queued() > 0 && c.out.Wait == flow.NoWait {
			c.out.Wait = flow.ForSocket
		}
	}
}

func (c *Conn) sendFrom(q *buffer.Queue) (sent int) {
	sent, offered, err := c.sendFront(q)
	c.dequeue(q, sent)
	c.noteSend(sent, offered, err)
	return sent
}

// sendNow offers the queue to the kernel ahead of the flush, even if it was full when last tried.
func (c *Conn) sendNow() {
	if c.out.Wait == flow.ForSocket {
		c.out.Wait = flow.NoWait
	}
	c.send()
	c.flushLater()
}

// forward sends p at once if it is a large read that is being passed on, as by a proxy, and returns
// how much of it need not be copied. Other writes wait, so that they can be joined.
func (c *Conn) forward(p []byte) int {
	l := c.loop
	if len(p) < worthSending || len(l.forwardable) < len(p) || &p[0] != &l.forwardable[0] || !c.direct() {
		return 0
	}
	read := l.forwardable[:len(p)]
	l.forwardable = nil
	c.out.Wrote(&c.in, len(p), len(p), c.config.HighWater) // as if it had been queued
	// Passing p itself would move every caller's bytes to the heap.
	sent, err := l.busiest.Send(int(c.fd), read)
	c.noteSend(sent, len(p), err)
	if c.state != open {
		c.more().dropped += int64(len(p) - sent)
		return len(p)
	}
	return sent
}

func (c *Conn) noteSend(sent, offered int, err error) {
	if sent > 0 {
		if c.noteSent(sent); c.queued() > 0 {
			c.out.Sent(&c.in, sent)
		}
	}
	switch {
	case err != nil && !errors.Is(err, syscall.EAGAIN):
		c.sendFailed(err)
	case sent < offered:
		c.out.Wait = flow.ForSocket
	}
}

func (c *Conn) sendFront(q *buffer.Queue) (sent, offered int, err error) {
	l := c.loop
	if front := q.Front(); len(front) == q.Len() {
		if c.fileFollowsAtOnce() {
			sent, err = l.bulk.SendBeforeFile(int(c.fd), front)
		} else {
			sent, err = l.driver.Send(int(c.fd), front)
		}
		return sent, len(front), err
	}
	pieces, offered := q.Pieces(l.pieces[:0])
	sent, err = l.driver.SendBuffers(int(c.fd), pieces)
	clear(pieces)
	return sent, offered, err
}

func (c *Conn) sendFailed(err error) {
	switch {
	case errors.Is(err, syscall.ENOBUFS):
		c.out.Wait = flow.ForBuffers
		c.loop.after(shortOfBuffersDelay, func() {
			c.out.Wait = flow.NoWait
			c.flushLater()
		})
	case c.closing() && c.finishIfDone(): // only a layer's trailer was lost
	default:
		c.socketFailed("write", err)
	}
}

// emptied follows a flush that left nothing queued.
func (c *Conn) emptied() {
	if c.out.Emptied(&c.in, c.interest&poller.Read != 0); c.out.DrainOwed() {
		c.schedule()
	}
	// Closing sends the FIN by itself, unless someone else may hold the socket or a reset is to follow.
	if c.closing() && !c.adopted && c.closeKind() != cutShort && c.finishIfDone() {
		return
	}
	if c.out.Shut == flow.Ending {
		c.out.Shut = flow.Ended
		// This fails if the peer has reset, which is then reported with the real cause.
		_ = c.loop.driver.ShutdownWrite(int(c.fd))
	}
	if c.closing() && !c.finishIfDone() {
		c.linger()
	}
}
