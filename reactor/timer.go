package reactor

import (
	"math"
	"reflect"
	"time"

	"github.com/evloop/evloop/reactor/internal/inbox"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/timers"
)

// A Timer runs a callback in the timers phase, never before its delay has passed.
// Timers fire in the order of their deadlines, and equal ones in the order in which they were last set.
type Timer struct {
	entry  timers.Entry[*Timer]
	loop   *Loop
	fn     func()
	period time.Duration
	kind   timerKind
	unref  bool

	stopped bool // since an interval's callback began
}

type timerKind uint8

const (
	timeoutTimer timerKind = iota
	intervalTimer
	tickerTimer
	internalTimer // the loop's own: not counted, not traced, and keeps nothing alive
)

// SetTimeout runs fn once, when d has passed since this call. A d of zero or less means
// the next timers phase, and the largest means never. The timer keeps the loop alive until then.
func (l *Loop) SetTimeout(d time.Duration, fn func()) *Timer {
	return l.setTimer("Loop.SetTimeout", timeoutTimer, d, fn)
}

// SetInterval runs fn every d until the timer is stopped. Each period counts from the start
// of the previous call, and calls that were missed are not made up.
func (l *Loop) SetInterval(d time.Duration, fn func()) *Timer {
	return l.setTimer("Loop.SetInterval", intervalTimer, d, fn)
}

// SetTicker runs fn at d, 2d, 3d and so on from this call, until the timer is stopped. Unlike an
// interval it does not drift, because a late call does not move the next. If the loop is so late
// that several ticks are due, fn runs once, and missed says how many others there were.
// A d of zero or less means every timers phase.
func (l *Loop) SetTicker(d time.Duration, fn func(missed int)) *Timer {
	l.check("Loop.SetTicker")
	mustBeFunc("Loop.SetTicker", fn == nil)
	t := l.newTimer(tickerTimer, d, nil)
	t.fn = func() { t.tick(fn) }
	return t
}

func (l *Loop) setTimer(method string, kind timerKind, d time.Duration, fn func()) *Timer {
	l.check(method)
	mustBeFunc(method, fn == nil)
	return l.newTimer(kind, d, fn)
}

// after starts one of the loop's own timers.
func (l *Loop) after(d time.Duration, fn func()) *Timer { return l.newTimer(internalTimer, d, fn) }

func (l *Loop) newTimer(kind timerKind, d time.Duration, fn func()) *Timer {
	t := &Timer{loop: l, fn: fn, kind: kind}
	t.entry.Value = t
	t.arm(d)
	return t
}

// Stop keeps the timer from firing, even if it is already due, and reports whether it was waiting.
func (t *Timer) Stop() bool {
	t.loop.check("Timer.Stop")
	t.stopped = true
	return t.disarm()
}

// Reset makes the timer fire when d has passed since this call, and not at its old deadline.
// It also restarts one that has fired or been stopped. An interval takes d as its period; given
// the period that it has, from its own callback, it keeps its rhythm, as in Node.
// A ticker then fires at d, 2d, 3d and so on from this call.
func (t *Timer) Reset(d time.Duration) {
	t.loop.check("Timer.Reset")
	t.arm(d)
}

// Ref undoes [Timer.Unref].
func (t *Timer) Ref() { t.setUnref("Timer.Ref", false) }

// Unref keeps the timer from holding the loop alive. It still fires while something else does.
// The setting survives firing and [Timer.Reset].
func (t *Timer) Unref() { t.setUnref("Timer.Unref", true) }

func (t *Timer) setUnref(method string, unref bool) {
	t.loop.check(method)
	if t.entry.Queued() {
		t.loop.referenced.timers += change(!t.unref, !unref)
	}
	t.unref = unref
}

// change returns 1 if a condition has become true, -1 if it has become false, and otherwise 0.
func change(before, after bool) int {
	switch {
	case before == after:
		return 0
	case after:
		return 1
	}
	return -1
}

func (t *Timer) arm(d time.Duration) {
	t.period = max(d, 0)
	t.armFrom(t.loop.now())
}

func (t *Timer) armFrom(start time.Duration) {
	if t.loop.closed {
		return
	}
	if !t.entry.Queued() {
		t.count(1)
	}
	t.loop.timers.Set(&t.entry, start+min(t.period, math.MaxInt64-start))
}

// disarm accepts nil, which is a timer that was never needed.
func (t *Timer) disarm() bool {
	if t == nil || !t.entry.Queued() {
		return false
	}
	t.count(-1)
	return t.loop.timers.Cancel(&t.entry)
}

func (t *Timer) count(delta int) {
	if t.kind == internalTimer {
		return
	}
	t.loop.stats.timers.Add(int64(delta))
	if !t.unref {
		t.loop.referenced.timers += delta
	}
}

func (l *Loop) runTimers() {
	l.beginPhase(seam.Timers)
	if l.timers.Len() == 0 {
		return
	}
	fired := false
	for entry := range l.timers.Due(l.quietTime()) {
		fired = true
		entry.Value.fire()
		l.runTicks()
	}
	if fired {
		l.quietAt = l.flush()
	}
}

func (t *Timer) fire() {
	t.count(-1)
	due := inbox.Task{Fn: t.fn, Queued: t.entry.Deadline()}
	switch t.kind {
	case internalTimer, tickerTimer:
		t.fn()
	case timeoutTimer:
		t.loop.call(seam.Timeout, due)
	case intervalTimer:
		// Armed first, so that the callback can stop it, and again afterwards,
		// so that it follows the timers which the callback set for the same moment.
		start, period := t.loop.now(), t.period
		t.armFrom(start)
		t.stopped = false
		t.loop.call(seam.Interval, due)
		if !t.stopped && t.period == period {
			t.armFrom(start)
		}
	}
}

// tick arms a ticker for the next point of its grid that is still ahead, and calls fn.
func (t *Timer) tick(fn func(missed int)) {
	due, now := t.entry.Deadline(), t.loop.now()
	latest, missed := now, int64(0)
	if t.period > 0 {
		latest, missed = now-(now-due)%t.period, int64((now-due)/t.period)
	}
	t.armFrom(latest)
	t.loop.enter(seam.Interval, due, reflect.ValueOf(fn))
	defer t.loop.leave()
	fn(int(min(missed, math.MaxInt)))
}
