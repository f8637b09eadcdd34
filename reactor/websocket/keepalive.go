package websocket

import (
	"errors"
	"time"

	"github.com/evloop/evloop/reactor"
)

// A keepAlive notices a peer that does not answer a ping or a Close frame. A message
// only sets a flag, so it costs no work on a timer and no look at the clock.
type keepAlive struct {
	ticker   *reactor.Timer // calls checkAlive while the connection is open
	deadline *reactor.Timer // set while the peer owes us an answer

	// These tell a peer that has yet to get our ping or Close frame from one that ignores it.
	written int64 // all output so far
	askedAt int64 // where in it that frame begins
	behind  bool  // at the last look, the peer had not received all that precedes the frame
}

// startKeepAlive takes over the connection's write timeout. A peer that keeps sending is alive though it takes
// no output, so that timeout runs only while a ping is unanswered.
func (c *Conn) startKeepAlive() {
	if k, period := &c.keepAlive, c.terms().keepAlive; period != never {
		c.rc.SetWriteTimeout(0)
		k.ticker = c.Loop().SetTimeout(period, c.checkAlive)
		k.ticker.Unref()
	}
}

// heardFromPeer ends the wait for the answer to a ping.
func (c *Conn) heardFromPeer() {
	if c.keepAlive.deadline != nil {
		c.keepAlive.stopWaiting()
		c.rc.SetWriteTimeout(0)
	}
}

// explain turns the write timeout that sendKeepAlive set into the error that users know.
func (k *keepAlive) explain(err error) error {
	if k.ticker != nil && errors.Is(err, reactor.ErrWriteTimeout) {
		return ErrPongTimeout
	}
	return err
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
	case k.behind || c.rc.Full():
		// The ping has not got there, or its answer is not being read. Taking output is a sign
		// of life too, and the write timeout ends a peer that takes none.
		c.lookIfBehind()
		k.deadline.Reset(period)
	case c.rc.Paused():
		c.sendKeepAlive() // for the proxies on the way
	}
	c.busy = false
}

func (c *Conn) sendKeepAlive() {
	c.markRequest()
	c.rc.SetWriteTimeout(c.terms().keepAlive)
	_ = c.writeFrame(opPing, nil) // A failure reaches OnClose.
	c.await(c.terms().keepAlive, func() { c.abort(ErrPongTimeout) })
}

// awaitClose gives the peer its time again for as long as it is taking what precedes our Close frame.
func (c *Conn) awaitClose() {
	limit := c.terms().closeTimeout
	if c.keepAlive.behind {
		c.rc.OutputIdle() // the next look is compared with this one
	}
	c.await(limit, func() {
		c.lookIfBehind()
		if c.keepAlive.behind && c.rc.OutputIdle() < limit {
			c.awaitClose()
		} else {
			c.hangUp(ErrCloseTimeout)
		}
	})
}

// markRequest precedes a frame that the peer must answer.
func (c *Conn) markRequest() {
	c.keepAlive.askedAt = c.keepAlive.written
	c.lookIfBehind()
}

func (c *Conn) lookIfBehind() {
	k := &c.keepAlive
	k.behind = k.written-int64(c.rc.Undelivered()) < k.askedAt
}
