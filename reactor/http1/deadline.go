package http1

import "time"

// A wait is what a connection's one deadline is running for.
type wait uint8

const (
	nothing      wait = iota
	forHead           // the rest of a header
	forLastHead       // the same, in a shutdown
	forBody           // the next part of a body
	forStraggler      // a request to a connection that looks idle in a shutdown
	forTurn           // room for a pipelined request that has been left unread
	forHandler        // a handler to take the input of a client that has gone
)

// awaited says what the connection is waiting for. A deadline for the client runs
// only while we would take what it sends.
func (c *conn) awaited() wait {
	switch {
	case c.unread && c.rc.Paused():
		if c.rc.Closed() {
			return forHandler
		}
		if !c.inBody() && !c.mayUpgrade() && !c.rc.Full() {
			return forTurn
		}
	case c.reading == nil:
		if c.first == nil && c.stopping() {
			return forStraggler
		}
	case !c.mayRead():
	case c.inBody():
		return forBody
	case c.stopping():
		return forLastHead
	default:
		return forHead
	}
	return nothing
}

// await starts the deadline for w, in place of any other.
func (c *conn) await(w wait) {
	if c.deadline != nil {
		c.deadline.Stop()
		c.deadline = nil
	}
	switch limit := c.limitOf(w); {
	case limit == never:
	case w >= forTurn: // These run while reading is paused.
		c.deadline = c.srv.loop.SetTimeout(limit, c.deadlinePassed)
	default:
		c.deadline = c.rc.Expect(limit, c.deadlinePassed)
	}
	c.awaiting = w
}

func (c *conn) limitOf(w wait) time.Duration {
	switch cfg := &c.srv.cfg; w {
	case forHead:
		return cfg.HeaderTimeout
	case forLastHead:
		return min(cfg.HeaderTimeout, shutdownHeaderTimeout)
	case forBody:
		return cfg.BodyTimeout
	case forStraggler:
		return shutdownMoment
	case forTurn:
		return cfg.IdleTimeout
	case forHandler:
		if !c.inBody() || c.reading.inbound.onBody == nil {
			return goneAfter
		}
		if c.reading.reply.wantDrain {
			return 0 // It has paused for a drain that will never come.
		}
	}
	return never
}

// extend gives a wait that has made progress its whole time again.
func (c *conn) extend(w wait) {
	if c.awaiting == w && c.deadline != nil {
		c.deadline.Reset(c.limitOf(w))
	}
}

func (c *conn) deadlinePassed() {
	switch c.awaiting {
	case forHead, forLastHead:
		c.refuse(c.reading, errSlowHeader)
	case forBody:
		if c.reading.handlerTimesBody() {
			c.await(forBody) // for when the handler has returned
		} else {
			c.refuse(c.reading, errSlowBody)
		}
	case forStraggler:
		c.close()
	case forHandler:
		c.rc.Abort(nil) // OnClose has the connection's own error.
	case forTurn:
		// An EOF cannot be seen behind unread input. Where no probe can show that the
		// client is still there, reading has to go on.
		if int(c.inFlight) < c.srv.cfg.MaxInFlight && c.sendProbe() {
			c.extend(forTurn)
		} else {
			c.refuse(c.newExchange(), errInFlight)
		}
	}
}
