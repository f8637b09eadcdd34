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
	if shortest := min(c.srv.cfg.IdleTimeout, c.srv.cfg.WriteTimeout); c.period != shortest || c.quiet != 0 {
		c.endSilence(shortest)
	}
}

func (c *conn) endSilence(period time.Duration) {
	// Writing more to a client that takes nothing must not restart its clock.
	if stalled := c.quiet < 0 && c.rc.Undelivered() > 0; !stalled {
		c.quiet = 0
		c.setPeriod(period)
	}
}

func (c *conn) setPeriod(d time.Duration) {
	if c.period = d; d == never {
		d = 0
	}
	c.rc.SetIdleTimeout(d)
}

// stalling is the value of conn.quiet while the period is a WriteTimeout for output that is stuck.
const stalling = -1

func (c *conn) OnTimeout(*reactor.Conn) {
	if c.rc.Closed() { // The client has gone, and a handler that lost output stays paused.
		c.rc.Abort(nil)
		return
	}
	if c.rc.Undelivered() > 0 {
		c.checkStall()
		return
	}
	c.quiet = max(c.quiet, 0) + c.period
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

// checkStall never adds periods up, as a send in between would go unnoticed.
func (c *conn) checkStall() {
	switch limit := c.srv.cfg.WriteTimeout; {
	case c.period >= limit && (c.first == nil || !c.first.handlerAllowsStall()):
		c.abort(errStalled)
	case limit != never:
		c.quiet = stalling
		c.setPeriod(limit)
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
