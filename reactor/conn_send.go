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

// flushLater has c flushed before the loop next polls or returns.
func (c *Conn) flushLater() {
	if !c.unflushed {
		c.listForFlush()
	}
}

func (c *Conn) listForFlush() {
	if c.state < closed {
		c.unflushed = true
		c.loop.unflushed.Push(c)
	}
}

// flush brings the kernel and the account up to date with all connections. It runs no callback.
// If it has read the clock after its last send, it returns that reading, and otherwise 0.
func (l *Loop) flush() (ended time.Duration) {
	var now time.Duration // one reading serves all the connections
	for l.unflushed.Len() > 0 {
		c := l.unflushed.Pop()
		c.flush()
		c.unflushed, ended = false, 0
		if x := c.extra; x != nil && x.progress.Unstamped() {
			if now == 0 {
				now = l.now()
				ended = now
			}
			x.progress.Stamp(now)
			c.sampleSoon(now)
		}
	}
	l.flushSoon = l.account.Over()
	return ended
}

// flush sends what the socket will take, does whatever was waiting for that,
// and tells the poller, the account and the loop where c now stands.
func (c *Conn) flush() {
	if c.in.Paused(flow.ByOutput) {
		c.out.Flushing(&c.in, c.queued())
	}
	c.send()
	if c.queued() == 0 && (c.state == open || c.closing()) && !c.negotiating() {
		c.out.Emptied(&c.in, c.interest&poller.Read != 0)
		if c.out.DrainOwed() {
			c.schedule()
		}
		if c.out.Shut != flow.Writable {
			c.endOutput()
		}
	}
	if c.state == flushing {
		c.watchClose()
	}
	if c.out.TurnOwed() {
		c.scheduleIfDue()
	}
	c.updateInterest()
	c.weigh()
	c.updateHold()
}

// send goes on until nothing is left, the socket is full, or c has had its share.
func (c *Conn) send() {
	for budget := sendBudget; c.maySend(); {
		q := &c.out.Front
		if c.hasWire() {
			c.extra.layer.seal()
			q = c.extra.wire
		}
		switch {
		case q.Len() > 0:
			budget -= c.sendFrom(q)
		case c.out.NextFile() == nil:
			return
		default:
			sent, more := c.sendFile()
			if !more {
				return
			}
			budget -= sent
		}
		if c.queued() == 0 && c.out.NextFile() == nil && c.out.Shut != flow.Ending { // a layer may have yet to add its end
			return
		}
		if budget <= 0 && c.queued() > 0 && c.out.Wait == flow.NoWait {
			c.out.Wait = flow.ForSocket
		}
	}
}

// sendFrom makes one system call for the front of q.
func (c *Conn) sendFrom(q *buffer.Queue) (sent int) {
	l, front := c.loop, q.Front()
	offered := len(front)
	var err error
	switch {
	case offered < q.Len():
		var pieces [][]byte
		pieces, offered = q.Pieces(l.pieces[:0])
		sent, err = l.driver.SendBuffers(int(c.fd), pieces)
		clear(pieces)
	case c.out.NextFile() != nil && c.fileFollowsAtOnce():
		sent, err = l.bulk.SendBeforeFile(int(c.fd), front)
	default:
		sent, err = l.busiest.Send(int(c.fd), front)
	}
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
	if len(l.forwardable) < len(p) || &p[0] != &l.forwardable[0] || !c.direct() {
		return 0
	}
	read := l.forwardable[:len(p)]
	l.forwardable = read[:0]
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

// noteSend follows every system call that sends. Like noteReceived, it leaves the timer alone.
func (c *Conn) noteSend(sent, offered int, err error) {
	if sent > 0 {
		c.loop.stats.bytesWritten.Add(uint64(sent))
		if c.extra != nil {
			c.extra.progress.Sent(sent)
			c.flushLater()
		}
		if c.in.Paused(flow.ByOutput) && c.queued() > 0 {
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

func (c *Conn) sendFailed(err error) {
	switch {
	case errors.Is(err, syscall.ENOBUFS):
		c.out.Wait = flow.ForBuffers
		c.loop.after(shortOfBuffersDelay, func() {
			c.out.Wait = flow.NoWait
			c.flushLater()
		})
	case c.closing() && c.closeIsDone(): // only a layer's trailer was lost
		c.finish(nil, false)
	default:
		c.socketFailed("write", err)
	}
}

// endOutput sends the FIN, and completes a close. It follows a flush that left nothing queued, after Close or CloseWrite.
func (c *Conn) endOutput() {
	// Closing the socket sends the FIN by itself, unless someone else may hold the socket or a reset is to follow.
	if c.closing() && !c.adopted && c.closeKind() != cutShort && c.closeIsDone() {
		c.finish(nil, false)
		return
	}
	if c.out.Shut == flow.Ending {
		c.out.Shut = flow.Ended
		// This fails if the peer has reset, which is then reported with the real cause.
		_ = c.loop.driver.ShutdownWrite(int(c.fd))
	}
	switch {
	case !c.closing():
	case c.closeIsDone():
		c.finish(nil, false)
	default:
		c.linger()
	}
}
