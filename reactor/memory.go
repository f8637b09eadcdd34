package reactor

import (
	"errors"
	"fmt"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// longestExplanation is how much output a connection that is shed may keep, to tell its peer why.
const longestExplanation = 4 << 10

// Charge adds bytes to the memory that is counted for the connection. A negative number takes them off. Use it for
// your own buffers, so that [WithMemoryLimit] sees them, and charge their capacity, not their length.
// The connection is never closed inside the call. When it closes, its charge is given back.
func (c *Conn) Charge(bytes int) {
	c.loop.check("Conn.Charge")
	if c.state >= closed || bytes == 0 {
		return
	}
	x := c.more()
	bytes = max(bytes, -x.charged)
	x.charged += bytes
	c.loop.account.Charge(bytes)
	c.grew()
}

// Charge is like [Conn.Charge] for memory that belongs to no connection. The loop cannot free that by
// dropping a connection, so it may refuse: it returns false, and counts nothing, if bytes would pass the limit
// and no connection holds more than all such memory together. A negative number always succeeds.
func (l *Loop) Charge(bytes int) bool {
	l.check("Loop.Charge")
	ok := l.account.ChargeLoose(bytes)
	l.flushSoon = l.flushSoon || l.account.Over()
	return ok
}

// grew follows a change in what c holds. The account learns the new size at c's next flush.
func (c *Conn) grew() {
	if l := c.loop; l.account.Limit > 0 {
		c.flushLater()
		l.flushSoon = l.flushSoon || l.account.Over()
	}
}

// weigh tells the account how much c holds, counting shared strings in full.
func (c *Conn) weigh() {
	held := c.in.Cap() + c.out.Cap()
	if x := c.extra; x != nil {
		held += x.charged
		if x.layer != nil {
			held += x.layer.held()
		}
	}
	if l := c.loop; (held > 0 || c.rank != 0) && l.account.Limit > 0 && c.state < closed {
		l.account.Weigh(c, &c.rank, held)
		l.flushSoon = l.flushSoon || l.account.Over()
	}
}

// closeAccount gives back c's charge, and removes c from the ranking of who holds most.
func (c *Conn) closeAccount() {
	a := &c.loop.account
	if x := c.extra; x != nil && x.charged > 0 {
		a.Charge(-x.charged)
		x.charged = 0
	}
	if c.rank != 0 {
		a.Weigh(c, &c.rank, 0)
	}
}

// wroteOverLimit aborts the connections that hold most, if one callback has written far past the limit.
// A smaller excess waits until the callback has returned, when OnMemoryLimit can be called.
func (c *Conn) wroteOverLimit() error {
	l := c.loop
	l.flushSoon = true
	if l.shedding || !l.account.FarOver() {
		return nil
	}
	l.flush()
	var err error
	for l.account.FarOver() {
		heaviest, ok := l.account.Heaviest()
		if !ok {
			break
		}
		heaviest.countShed()
		heaviest.abort(nil)
		if heaviest == c {
			err = c.extra.cause
		}
	}
	return err
}

// shedHeaviest closes the connection that holds most, if the loop is past its limit.
// It runs between callbacks, and after a flush, so only what the kernel would not take counts.
func (l *Loop) shedHeaviest() {
	c, ok := l.account.Heaviest()
	if !ok || !l.account.Over() {
		l.flushSoon = false
		return
	}
	c.countShed()
	if c.state == open {
		l.shedding = true
		defer func() { l.shedding = false }()
		c.tell(seam.OnMemoryLimit, Handler.OnMemoryLimit)
		if c.closing() {
			c.sendNow()
			c.closeAccount()
		}
		if c.closing() && c.queued() <= longestExplanation {
			return
		}
	}
	c.abort(nil)
}

// countShed records that c is being closed for memory. One that is shed again while it lingers counts once.
func (c *Conn) countShed() {
	if l := c.loop; !errors.Is(c.more().cause, ErrMemoryLimit) {
		l.stats.shed.Add(1)
		c.noteCause(fmt.Errorf("%w (the limit is %d bytes)", ErrMemoryLimit, l.account.Limit))
	}
}
