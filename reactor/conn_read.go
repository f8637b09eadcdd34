package reactor

import (
	"bytes"
	"fmt"
	"reflect"
	"time"

	"github.com/evloop/evloop/reactor/internal/buffer"
	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// PauseRead stops OnData and OnEOF until [Conn.ResumeRead]. Input waits in the kernel, and when that is
// full the peer has to wait too. A reset loses none of it: if any is left, the handler gets OnBroken,
// and OnClose waits until that input has been delivered.
func (c *Conn) PauseRead() {
	c.loop.check("Conn.PauseRead")
	c.setPaused(true)
}

// ResumeRead undoes [Conn.PauseRead]. What is unconsumed is offered again in the next
// pending phase, without waiting for new input, also if reading was not paused.
func (c *Conn) ResumeRead() {
	c.loop.check("Conn.ResumeRead")
	c.setPaused(false)
	c.in.Repeat()
	c.inputChanged()
}

// Paused reports whether [Conn.PauseRead] is in force.
func (c *Conn) Paused() bool {
	c.loop.check("Conn.Paused")
	return c.in.Paused(flow.ByHandler)
}

func (c *Conn) setPaused(paused bool) {
	switch {
	case paused == c.in.Paused(flow.ByHandler):
		return
	case paused:
		c.in.Pause(flow.ByHandler)
	default:
		c.in.Lift(flow.ByHandler)
	}
	c.notePause(paused)
}

// SetAutoPause says whether reading pauses while the connection is [Conn.Full]. It starts on for an accepted
// connection, unless [ConnConfig.NoAutoPause] is set, and off for a dialed one. A relay turns it off,
// and pauses each side when the other is full.
func (c *Conn) SetAutoPause(on bool) {
	c.loop.check("Conn.SetAutoPause")
	c.out.SetHoldsInput(&c.in, on && c.state <= open)
	c.inputChanged()
}

// Yield pauses reading until the next turn, in which what is unconsumed is offered again. Call it when
// one read holds more work than is fair to do at once. If 32 offers in a row consume and write nothing,
// the further ones come at growing intervals, or with new input.
func (c *Conn) Yield() {
	c.loop.check("Conn.Yield")
	c.in.Pause(flow.ByYield)
	c.in.Repeat()
	c.schedule()
}

// Reading reports whether the handler would be given input now: the connection is open, and not paused
// by [Conn.PauseRead], [Conn.Yield] or its own output. A handler that delivers many messages from one
// OnData should stop when this turns false; it is offered the rest when reading goes on.
func (c *Conn) Reading() bool {
	c.loop.check("Conn.Reading")
	return c.in.Open()
}

// inputChanged follows a call that may let input through again.
func (c *Conn) inputChanged() {
	c.scheduleIfDue()
	c.flushLater() // for the poller's interest
}

// offer gives the handler the unconsumed input followed by fresh, and keeps what it leaves.
func (c *Conn) offer(fresh []byte) {
	l := c.loop
	pool := &l.account.Pool
	if pool.GuardInput {
		fresh = bytes.Clone(fresh)
	}
	l.forwardable = fresh
	data := c.in.Offer(pool, fresh)
	if len(data) > 0 {
		written := c.out.Len()
		consumed := c.callOnData(data)
		retry := c.in.Settle(pool, data, consumed, c.out.Len() > written)
		if retry > 0 {
			c.offerAfter(retry)
		}
	}
	if pool.GuardInput {
		buffer.Spoil(fresh)
	}
	l.forwardable = l.forwardable[:0]
	if c.in.Len() > 0 || c.rank != 0 || c.state == broken {
		c.afterOffer()
	}
	l.runTicks()
}

func (c *Conn) callOnData(data []byte) (consumed int) {
	c.loop.stats.callbacks.Add(1)
	if c.loop.traced {
		c.loop.traceEnter(seam.OnData, seam.Unqueued, reflect.ValueOf(c.handler))
	}
	returned := false
	defer func() {
		if !returned {
			c.crashed(recover())
		}
	}()
	n := c.handler.OnData(c, data)
	if uint(n) > uint(len(data)) {
		panic(fmt.Sprintf("reactor: OnData consumed %d of %d bytes", n, len(data)))
	}
	returned = true
	c.loop.traceLeave()
	return n
}

// afterOffer applies the limits to the input that is left, and arranges its next offer.
func (c *Conn) afterOffer() {
	if limit := c.config.MaxUnconsumed; c.in.TooLarge(limit) {
		c.abort(fmt.Errorf("%w (the limit is %d bytes)", ErrInputTooLarge, limit))
	}
	if c.state == broken {
		c.out.Emptied(&c.in, false) // writes that were refused had made it count as full
		c.schedule()
	}
	c.grew()
	c.scheduleIfDue()
}

func (c *Conn) offerAfter(d time.Duration) {
	x := c.more()
	if x.reoffer != nil {
		x.reoffer.arm(d)
		return
	}
	x.reoffer = c.loop.after(d, func() {
		c.in.Repeat()
		c.catchUp()
	})
}

// endInput notes that nothing more will arrive.
func (c *Conn) endInput(end flow.End) {
	c.in.SetEnd(end)
	c.flushLater() // to stop reading, or to end a close that was waiting for this
	c.reportEnd()
}

// reportEnd tells the handler how the input ended, once it has been offered everything that came before.
func (c *Conn) reportEnd() {
	// Only a read tells whether a paused handler has anything to wait for.
	for c.state == broken && !c.in.Open() && c.in.Len() == 0 && c.in.End() == flow.NotEnded {
		c.receive()
	}
	rest, due := c.in.TakeEOF()
	if due {
		c.call(seam.OnEOF, seam.Unqueued, reflect.ValueOf(c.handler), func() { c.handler.OnEOF(c, rest) })
		c.in.SettleEOF(&c.loop.account.Pool, c.greeting == reopen)
		c.closeIfBothEnded()
		c.flushLater()
		c.loop.runTicks()
	}
	if c.state == broken {
		c.reportFailure()
	}
}
