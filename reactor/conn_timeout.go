package reactor

import (
	"reflect"
	"time"

	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// samplesPerTimeout is how often output that lies in the kernel is looked at. The kernel does not report its progress.
const samplesPerTimeout = 8

// SetIdleTimeout has OnTimeout called when the peer has sent nothing, and taken none of its output, for d.
// That is counted from now or, for a connection that is not open yet, from OnOpen. Zero or less turns it off.
//
// The time does not run during [Conn.PauseRead], unless output is stuck meanwhile. It starts again if it runs out
// while the handler is working through input with [Conn.Yield]. The socket is read once more before OnTimeout.
// The kernel's progress is only sampled. So if output is stuck there, OnTimeout can be a quarter of d late,
// or a whole d if less than 16 KiB is stuck.
func (c *Conn) SetIdleTimeout(d time.Duration) {
	c.loop.check("Conn.SetIdleTimeout")
	if d > 0 || c.extra != nil {
		c.more().idleTimeout = max(d, 0)
		c.restartIdleTimer()
	}
}

// SetWriteTimeout aborts the connection with [ErrWriteTimeout] when output has waited for d, in the queue or in
// the kernel, and the peer has taken none of it. Zero or less turns it off. A connection with no output waiting
// is never timed out. Writing more does not restart the time, and neither does input, a pause or a change of d.
//
// The setting stays when the handler is replaced. Once the connection is closing, [ConnConfig.CloseTimeout]
// takes its place. It may come as late as an idle timeout does: see [Conn.SetIdleTimeout].
func (c *Conn) SetWriteTimeout(d time.Duration) {
	c.loop.check("Conn.SetWriteTimeout")
	if d <= 0 && c.extra == nil {
		return
	}
	x, now := c.more(), c.loop.now()
	if x.writeTimeout == 0 && x.idleTimeout == 0 && c.state == open {
		x.progress.Begin(now)
	}
	x.writeTimeout = max(d, 0)
	c.sampleSoon(now)
}

// OutputIdle returns how long ago the peer was last seen to take output, or 0 until the connection has opened.
// Each call looks into the kernel, which costs a system call, and compares that with the previous look.
func (c *Conn) OutputIdle() time.Duration {
	c.loop.check("Conn.OutputIdle")
	x := c.more()
	switch {
	case c.state == connecting:
		return 0
	case c.state == broken || c.state >= closed:
		return c.loop.now() - x.progress.Took
	}
	now := c.sample()
	c.sampleSoon(now)
	return now - x.progress.Took
}

// Expect gives the peer d to send something, such as the rest of a header. It is like [Loop.SetTimeout],
// but delays of our own do not count against the peer. Before fn runs, input that has reached the socket is offered, and
// OnData may still stop or reset the timer. The time starts again if reading is paused when it is up.
//
// The timer does not keep the loop alive, and fn does not run once the connection is [Conn.Closed].
func (c *Conn) Expect(d time.Duration, fn func()) *Timer {
	l := c.loop
	l.check("Conn.Expect")
	mustBeFunc("Conn.Expect", fn == nil)
	t := l.after(d, nil)
	madeUp := time.Duration(-1) // the deadline after an extension for a stalled loop, which is granted once
	t.fn = func() {
		if c.state > open {
			return
		}
		due := t.entry.Deadline()
		late := l.now() - due
		t.stopped = false
		c.lastLook(lastLookReads)
		switch {
		case t.stopped || t.entry.Queued() || c.state > open:
		case c.in.Paused(flow.ByHandler|flow.ByOutput) || c.handlerIsBehind():
			t.arm(max(t.period, time.Millisecond))
		case late > t.period/samplesPerTimeout+time.Millisecond && due != madeUp:
			// The loop was stalled, so our request may have been sent late. The peer gets the lost time back.
			t.armFrom(l.now() - t.period + min(late, t.period))
			madeUp = t.entry.Deadline()
		default:
			c.call(seam.Timeout, due, reflect.ValueOf(fn), fn)
		}
	}
	return t
}

// setTimeout starts the connection's one timer, whose meaning depends on its state.
func (c *Conn) setTimeout(d time.Duration) {
	if x := c.more(); x.timeout == nil {
		x.timeout = c.loop.after(d, c.checkTimeout)
	} else {
		x.timeout.arm(d)
	}
}

func (c *Conn) checkTimeout() {
	switch c.state {
	case open:
		c.checkOpen()
	case broken:
		c.watchPause()
		c.notify(seam.OnTimeout, Handler.OnTimeout)
	default:
		c.checkClose()
	}
}

func (c *Conn) restartIdleTimer() {
	x := c.extra
	if x == nil || c.state != open {
		return
	}
	if x.writeTimeout == 0 { // otherwise its next check must not be put off
		x.timeout.disarm()
	}
	if x.idleTimeout > 0 {
		now := c.loop.now()
		x.progress.SetPaused(now, c.in.Paused(flow.ByHandler))
		x.progress.Restart(now)
		c.checkWithin(x.idleTimeout, now)
		c.sampleSoon(now)
	}
}

// checkWithin sets the timer, unless it is due within d already.
func (c *Conn) checkWithin(d, now time.Duration) {
	if t := c.extra.timeout; t == nil || !t.entry.Queued() || t.entry.Deadline()-now > d {
		c.setTimeout(d)
	}
}

// timed reports whether a timeout or an eviction depends on when the peer was last active.
func (c *Conn) timed() bool {
	x := c.extra
	return x != nil && (x.idleTimeout > 0 || x.writeTimeout > 0 || x.evictable || c.closing())
}

// noteReceived does not move the timer, and leaves it to the next flush to read the clock.
// So traffic causes no work in the timer queue, and a batch needs only one reading.
func (c *Conn) noteReceived(n int) {
	c.loop.stats.bytesRead.Add(uint64(n))
	if c.timed() {
		c.extra.progress.Received()
		c.flushLater()
	}
}

// sampleSoon brings the next check forward while output may be stuck.
func (c *Conn) sampleSoon(now time.Duration) {
	x := c.extra
	shortest := shorterTimeout(x.idleTimeout, x.writeTimeout)
	switch {
	case c.state != open || shortest == 0:
	case x.progress.Waiting() || x.progress.Pending() >= worthSending || c.out.Wait != flow.NoWait:
		c.checkWithin(sampleInterval(shortest), now)
	case x.progress.Pending() > 0 && x.writeTimeout > 0:
		c.checkWithin(x.writeTimeout, now)
	}
}

// shorterTimeout takes zero for none.
func shorterTimeout(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func sampleInterval(timeout time.Duration) time.Duration {
	return max(timeout/samplesPerTimeout, time.Millisecond)
}

// sample asks the kernel how much output the peer has yet to acknowledge.
func (c *Conn) sample() (now time.Duration) {
	now = c.loop.now()
	c.extra.progress.Sample(now, c.loop.driver.Undelivered(int(c.fd)))
	return now
}

// notePause stops the idle clock for a pause, or lets it run again.
func (c *Conn) notePause(paused bool) {
	switch x := c.extra; {
	case c.state == broken && !paused:
		x.timeout.disarm()
	case c.state == broken:
		c.schedule() // for OnBroken
	case c.state == open && x != nil && x.idleTimeout > 0:
		now := c.loop.now()
		x.progress.SetPaused(now, paused)
		if left := x.idleTimeout - x.progress.Idle(now, false); !paused && left < x.timeout.entry.Deadline()-now {
			x.timeout.arm(left)
		}
	}
}

// armIdleTimer sets the timer for the moment at which the peer will have been idle, if that is still to come.
func (c *Conn) armIdleTimer(now time.Duration) (idle bool) {
	x := c.extra
	left := x.idleTimeout - x.progress.Idle(now, c.queued() > 0)
	if left > 0 && c.in.Paused(flow.ByHandler) && !x.progress.Waiting() {
		left = x.idleTimeout // the clock is standing still
	}
	c.setTimeout(left)
	c.sampleSoon(now)
	return left <= 0
}

// checkOpen applies the write timeout and the idle timeout, which share the timer.
func (c *Conn) checkOpen() {
	now := c.sample()
	if c.writeTimedOut(now) {
		c.lastLook(0)
		if c.state != open {
			return
		}
		now = c.sample()
	}
	switch {
	case c.writeTimedOut(now):
		c.abort(ErrWriteTimeout)
	case c.extra.idleTimeout > 0:
		c.checkIdle(now)
	default:
		c.sampleSoon(now)
	}
}

func (c *Conn) writeTimedOut(now time.Duration) bool {
	x := c.extra
	return x.writeTimeout > 0 && x.progress.Stalled(now, c.out.Wait == flow.ForSocket) >= x.writeTimeout
}

func (c *Conn) checkIdle(now time.Duration) {
	idle := c.armIdleTimer(now)
	if !idle {
		return
	}
	c.lastLook(1)
	if c.waitingForDisk() || c.handlerIsBehind() {
		c.restartIdleTimer()
	}
	if c.state != open || c.extra.idleTimeout == 0 {
		return
	}
	idle = c.armIdleTimer(c.sample())
	if idle {
		c.restartIdleTimer()
		c.notify(seam.OnTimeout, Handler.OnTimeout)
	}
}

// handlerIsBehind reports whether the handler is working through held input with Yield. The socket is not read meanwhile.
func (c *Conn) handlerIsBehind() bool {
	return c.in.Behind() && !c.in.Paused(flow.ByHandler|flow.ByOutput)
}

// watchPause follows the loss of a broken connection's output. A handler that only writes may never
// resume reading, so if it stays paused for as long as a close may stall, it gets OnTimeout.
func (c *Conn) watchPause() {
	if t := c.extra.timeout; c.in.Paused(flow.ByHandler) && (t == nil || !t.entry.Queued()) {
		c.setTimeout(c.config.CloseTimeout)
	}
}
