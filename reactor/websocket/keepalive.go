package websocket

import (
	"time"

	"github.com/evloop/evloop/reactor"
)

// A keepAlive notices a peer that does not answer a ping or a Close frame. A message
// only sets a flag, so it costs no work on a timer and no look at the clock.
type keepAlive struct {
	ticker   *reactor.Timer // calls checkAlive while the connection is open
	deadline *reactor.Timer // set while the peer owes us an answer

	// Positions in the output. They tell a peer that has yet to get our ping or Close frame from one that ignores it.
	written   int64
	askedAt   int64 // where that frame begins
	delivered int64 // when we last looked
}

func (c *Conn) startKeepAlive() {
	if k, period := &c.keepAlive, c.terms().keepAlive; period != never {
		k.ticker = c.Loop().SetTimeout(period, c.checkAlive)
		k.ticker.Unref()
	}
}

func (k *keepAlive) stop() {
	if k.ticker != nil {
		k.ticker.Stop()
	}
	k.stopWaiting()
}

func (k *keepAlive) stopWaiting() {
	if k.deadline != nil {
		k.deadline.Stop()
		k.deadline = nil
	}
}

// await runs missed if the peer has had d to answer, and has not. The socket gets a last look first.
func (c *Conn) await(d time.Duration, missed func()) {
	c.keepAlive.stopWaiting()
	if d != never {
		c.keepAlive.deadline = c.rc.Expect(d, missed)
	}
}

func (c *Conn) checkAlive() {
	k, period := &c.keepAlive, c.terms().keepAlive
	k.ticker.Reset(period)
	c.sendOwedPong()
	switch {
	case k.deadline == nil:
		if !c.busy {
			c.sendKeepAlive()
		}
	case k.delivered < k.askedAt || c.rc.Full():
		// The ping has not got there, or its answer is not being read. Taking output is a sign of life too.
		if c.deliveredMore() {
			k.deadline.Reset(period)
		} else {
			c.abort(ErrPongTimeout)
		}
	case c.rc.Paused():
		c.sendKeepAlive() // for the proxies on the way
	}
	c.busy = false
}

func (c *Conn) sendKeepAlive() {
	c.markRequest()
	_ = c.writeFrame(opPing, nil) // A failure reaches OnClose.
	c.await(c.terms().keepAlive, func() { c.abort(ErrPongTimeout) })
}

// awaitClose gives the peer its time again for as long as it is taking what precedes our Close frame.
func (c *Conn) awaitClose() {
	c.await(c.terms().closeTimeout, func() {
		if k := &c.keepAlive; c.deliveredMore() && k.delivered < k.askedAt {
			c.awaitClose()
		} else {
			c.hangUp(ErrCloseTimeout)
		}
	})
}

// markRequest precedes a frame that the peer must answer.
func (c *Conn) markRequest() {
	c.keepAlive.askedAt = c.keepAlive.written
	c.deliveredMore()
}

// deliveredMore reports whether the peer has taken any output since the last call.
func (c *Conn) deliveredMore() bool {
	k := &c.keepAlive
	before := k.delivered
	k.delivered = k.written - int64(c.rc.Undelivered())
	return k.delivered > before
}
