package reactor

import (
	"time"

	"github.com/evloop/evloop/reactor/internal/flow"
)

// A lingerLimit is how long a peer that has everything is given to stop sending and close.
type lingerLimit struct {
	quiet   time.Duration // with no input
	longest time.Duration // for one that keeps sending
}

var (
	usualLinger  = lingerLimit{500 * time.Millisecond, 2 * time.Second}
	uploadLinger = lingerLimit{2 * time.Second, 30 * time.Second}
)

func (c *Conn) lingerLimit() lingerLimit {
	if c.closeKind() == afterUpload && !c.loop.shutdown.active {
		return uploadLinger
	}
	return usualLinger
}

// watchClose starts the timer that keeps a close from lasting for ever.
// It is called at each flush of a closing connection, when lingering begins, and when the peer's FIN arrives.
func (c *Conn) watchClose() {
	x := c.more()
	if x.watchingClose && c.state == flushing {
		return
	}
	now := c.loop.now()
	if !x.watchingClose {
		x.watchingClose = true
		if c.state == flushing {
			c.sample()
		}
		x.progress.Took = now
	}
	x.lingerSince = now
	c.setTimeout(c.closeCheckInterval())
}

func (c *Conn) closeCheckInterval() time.Duration {
	interval := sampleInterval(c.config.CloseTimeout)
	if c.state != lingering {
		return interval
	}
	if c.awaitsOnlyDelivery() { // only an acknowledgement is missing, so look soon, and then less often
		interval = min(interval, max(c.loop.now()-c.extra.lingerSince, time.Millisecond))
	}
	return min(interval, usualLinger.quiet)
}

// checkClose ends a close that is complete or has stalled, and otherwise sets the timer again.
func (c *Conn) checkClose() {
	c.lastLook(1)
	if c.state == lingering && c.awaitsOnlyDelivery() {
		if c.delivered() {
			c.finish(nil, false)
		} else {
			c.findFailure()
		}
	}
	if !c.closing() {
		return
	}
	x, limit := c.extra, c.lingerLimit()
	now := c.sample()
	stalled := now-x.progress.Took >= c.config.CloseTimeout
	quiet := now-max(x.lingerSince, x.progress.Heard) >= limit.quiet
	switch {
	case c.state == lingering && !x.progress.Waiting() && (quiet || stalled || now-x.lingerSince >= limit.longest):
		c.finish(nil, false)
	case stalled && (x.progress.Waiting() || c.out.Wait != flow.NoWait):
		c.abort(ErrCloseTimeout)
	default:
		c.setTimeout(c.closeCheckInterval())
	}
}
