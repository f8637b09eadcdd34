package h1

import (
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	// shutdownMoment is how long a connection that looks idle is kept in a shutdown, for a request that is
	// already on its way.
	shutdownMoment = 300 * time.Millisecond
	// shutdownHeaderTimeout keeps a slow header from using up the shutdown's grace.
	shutdownHeaderTimeout = time.Second
)

// A wait is what a connection's one deadline is running for. The wait for a body is timed by its exchange.
type wait uint8

const (
	nothing      wait = iota
	forHead           // the rest of a header
	forLastHead       // the same, in a shutdown
	forUnwanted       // the rest of a body whose reply is complete
	forStraggler      // a request to a connection that looks idle in a shutdown
	forTurn           // room for a pipelined request that has been left unread
	forHandler        // a handler to take the input of a client that has gone
)

// awaited says what the connection is waiting for. A deadline for the client runs only while we would take what it sends.
func (c *Conn) awaited() wait {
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
	case c.inBody():
		if c.reading.finished {
			return forUnwanted
		}
	case !c.mayRead():
	case c.stopping():
		return forLastHead
	default:
		return forHead
	}
	return nothing
}

// await starts the deadline for w, in place of any other.
func (c *Conn) await(w wait) {
	if c.deadline != nil {
		c.deadline.Stop()
		c.deadline = nil
	}
	switch limit := c.limitOf(w); {
	case limit == stream.Never:
	case w >= forTurn: // These run while reading is paused.
		c.deadline = c.srv.Loop.SetTimeout(limit, c.deadlinePassed)
	default:
		c.deadline = c.rc.Expect(limit, c.deadlinePassed)
	}
	c.awaiting = w
}

func (c *Conn) limitOf(w wait) time.Duration {
	switch w {
	case forHead:
		return c.srv.HeaderTimeout
	case forLastHead:
		return min(c.srv.HeaderTimeout, shutdownHeaderTimeout)
	case forUnwanted:
		return c.srv.BodyTimeout
	case forStraggler:
		return shutdownMoment
	case forTurn:
		return c.srv.IdleTimeout
	case forHandler:
		if !c.inBody() || !c.reading.resumed {
			return goneAfter
		}
		if c.reading.wantReady {
			return 0 // It has paused for a drain that will never come.
		}
	}
	return stream.Never
}

// extend gives a wait that has made progress its whole time again.
func (c *Conn) extend(w wait) {
	if c.awaiting == w && c.deadline != nil {
		c.deadline.Reset(c.limitOf(w))
	}
}

func (c *Conn) deadlinePassed() {
	switch c.awaiting {
	case forHead, forLastHead:
		c.refuse(c.reading, nil, message.ErrSlowHeader)
	case forUnwanted, forStraggler:
		c.close()
	case forHandler:
		c.rc.Abort(nil) // OnClose has the connection's own error.
	case forTurn:
		// An EOF cannot be seen behind unread input. Where no probe can show that the client is still there,
		// reading has to go on.
		if int(c.inFlight) < c.srv.MaxInFlight && c.sendProbe() {
			c.extend(forTurn)
		} else {
			c.refuse(c.newStream(), nil, errInFlight)
		}
	}
}

// The connection's own idle timeout is HeaderTimeout until the first byte, and IdleTimeout from then on.
// Traffic restarts it at no cost, so a simple request touches no timer.

// touch notes that a silence is over.
func (c *Conn) touch() {
	c.extend(forTurn)
	if c.untimed {
		c.untimed = false
		c.rc.SetIdleTimeout(orZero(c.srv.IdleTimeout))
	}
}

// OnTimeout implements [reactor.Handler].
func (c *Conn) OnTimeout(*reactor.Conn) {
	switch {
	case c.rc.Closed(): // The client has gone, and a handler that lost output stays paused.
		c.rc.Abort(nil)
	case c.rc.Undelivered() > 0: // The write timeout watches over that.
	case c.state == fresh:
		c.refuse(c.newStream(), nil, message.ErrSlowHeader)
	case seam.InputEnded(c.rc) || c.first == nil && c.reading == nil:
		c.close()
	default: // A reply may take as long as it likes, and the loop need not wake for it.
		c.untimed = true
		c.rc.SetIdleTimeout(0)
	}
}
