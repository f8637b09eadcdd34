package http1

import (
	"time"

	"github.com/evloop/evloop/reactor"
)

// The limits that are a length of silence share the connection's idle timeout. It
// is set to the shortest of them, and only when it fires do we work out which one
// applies. So a simple request touches no timer.

// touch notes that the silence is over.
func (c *conn) touch() {
	c.extend(forTurn)
	if idle := c.srv.cfg.IdleTimeout; c.period != idle || c.quiet != 0 {
		c.quiet = 0
		c.setPeriod(idle)
	}
}

// allowStall sets the write timeout to WriteTimeout, or to atLeast if that is longer.
func (c *conn) allowStall(atLeast time.Duration) {
	d := max(c.srv.cfg.WriteTimeout, atLeast)
	if d == never {
		d = 0
	}
	c.rc.SetWriteTimeout(d)
}

func (c *conn) setPeriod(d time.Duration) {
	if c.period = d; d == never {
		d = 0
	}
	c.rc.SetIdleTimeout(d)
}

func (c *conn) OnTimeout(*reactor.Conn) {
	if c.rc.Closed() { // The client has gone, and a handler that lost output stays paused.
		c.rc.Abort(nil)
		return
	}
	if c.rc.Undelivered() > 0 {
		return // The write timeout watches over it.
	}
	c.quiet += c.period
	switch limit := c.patience(); {
	case limit == never:
		c.setPeriod(never)
	case c.quiet < limit:
		c.setPeriod(limit - c.quiet)
	case c.state == fresh:
		c.refuse(c.newExchange(), errSlowHeader)
	default:
		c.close()
	}
}

// patience returns how much silence the connection's state allows.
func (c *conn) patience() time.Duration {
	switch {
	case c.state == fresh:
		return c.srv.cfg.HeaderTimeout
	case c.rc.InputEnded() || c.first == nil && c.reading == nil:
		return c.srv.cfg.IdleTimeout
	}
	return never
}
