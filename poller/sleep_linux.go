package poller

import (
	"runtime"
	"time"
)

// wait sleeps under a lease if it may, and otherwise parks the goroutine on Go's poller.
// It never blocks in an ordinary system call, as the runtime would then wake far more often.
func (b *backend) wait(events []Event, deadline time.Time) (n int, woken bool, err error) {
	l := &b.lease
	for l.held && b.keepLease() {
		if !b.alarm.ringsBy(deadline) {
			limit := l.limit()
			if !deadline.IsZero() && deadline.Before(limit) {
				limit = deadline
			}
			passed, err := b.alarm.ringBy(limit)
			if err != nil || passed && !limit.Equal(deadline) {
				break
			}
			if passed {
				return b.poll(events)
			}
		}
		n, woken, err = b.collect(events, untilRung)
		if n > 0 || woken || err != nil {
			l.waits++
			l.inTheWay = woken // which shows that another goroutine works with the caller
			return n, woken, err
		}
		l.expected = 0 // it was a signal or the alarm, so the count of waits says nothing of the time
	}
	if l.held {
		l.end()
		if err := b.gate.reopen(); err != nil {
			return 0, false, err
		}
	}
	n, woken, err = b.park(events, deadline)
	if woken {
		l.waits = 0
	} else if n > 0 && l.steady() && b.gate.shut() == nil {
		l.begin()
	}
	return n, woken, err
}

// keepLease lets other goroutines run first, and reports whether the lease still holds.
func (b *backend) keepLease() bool {
	l := &b.lease
	// A goroutine that the caller has started is next in line on this processor.
	goroutines := runtime.NumGoroutine()
	l.inTheWay = l.inTheWay || goroutines > l.goroutines
	if l.inTheWay {
		return false
	}
	l.goroutines = goroutines
	// Counting waits spares most of them a look at the clock. If fewer come, the alarm rings.
	if l.waits < l.expected && b.alarm.isSet() || !l.termIsOver() {
		if l.alone {
			runtime.Gosched()
		}
		return true
	}
	if l.waits < leastWaits || l.alone && b.gate.visit() != nil {
		return false
	}
	return l.renew() && b.alarm.set(l.limit(), leaseLimit) == nil
}

func (b *backend) park(events []Event, deadline time.Time) (n int, woken bool, err error) {
	w := &b.waiting
	w.events, w.deadline, w.n, w.woken, w.mayYield = events, deadline, 0, false, w.woken
	w.expectEvents, w.parked = !w.parked, false
	if err := b.gate.parker.Read(b.tryWait); err != nil {
		return 0, false, err
	}
	b.monitor.keepAlert()
	return w.n, w.woken, w.err
}

// waitIsOver looks for events. If it returns false, the goroutine parks and it is called again.
// The gate has to be asked before that, so when events are unlikely it alone is asked.
func (b *backend) waitIsOver(uintptr) bool {
	w := &b.waiting
	for ; ; w.expectEvents = true {
		if w.expectEvents {
			w.n, w.woken, w.err = b.poll(w.events)
			if w.n > 0 || w.woken || w.err != nil {
				return true
			}
		}
		passed, err := b.alarm.ringBy(w.deadline)
		if err != nil || passed && w.expectEvents {
			w.err = err
			return true
		}
		if passed {
			continue // to report what is ready
		}
		if w.mayYield { // The goroutine that ended the last wait may end this one, which spares us the parking.
			w.mayYield = false
			runtime.Gosched()
		}
		if ready, err := b.gate.hasEvents(); !ready {
			w.expectEvents, w.parked, w.err = true, true, err
			return err != nil
		}
	}
}
