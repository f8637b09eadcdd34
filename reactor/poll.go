package reactor

import (
	"fmt"
	"runtime"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	// yieldEvery is how long a busy loop keeps its processor from other goroutines.
	yieldEvery = time.Millisecond
	// eventsPerFlush is how many descriptors are served before their replies are sent.
	eventsPerFlush = 32
	// never is a deadline too far off to be worth an alarm.
	never = 100 * 365 * 24 * time.Hour
)

// A source is whatever stands behind a descriptor: a Conn, a Listener, a Watcher or a dial's attempt.
type source interface {
	ready(poller.Ready)
}

// A wakeTime is the deadline of the earliest timer, on the loop's clock and in the form that the poller takes.
type wakeTime struct {
	due  time.Duration
	time time.Time // zero if no timer is waiting
}

// poll is the phase that waits for the outside, and serves what came from there.
func (l *Loop) poll(mayBlock bool) error {
	n, err := l.collect(mayBlock)
	if err != nil {
		return fmt.Errorf("reactor: %w", err)
	}
	l.beginPhase(seam.Poll)
	for i, event := range l.events[:n] {
		// Replies leave while their sockets are still in the processor's cache.
		// A wider broadcast waits, as there may be more to join it.
		if i%eventsPerFlush == 0 && i > 0 && l.unflushed.Len() <= eventsPerFlush {
			l.flush()
		}
		// An earlier callback may have closed the descriptor and opened another
		// with the same number; only the token tells them apart.
		if src := l.sources.Lookup(event.Token); src != nil {
			src.ready(event.Ready)
		}
	}
	if l.inbox.HasPosts() {
		l.inbox.RunPosts(false)
	}
	if l.shutdown.active || l.shutdownAsked() {
		l.advanceShutdown()
	}
	l.quietAt = l.flush()
	return nil
}

// collect fills l.events, and sleeps first if there is nothing else to do.
func (l *Loop) collect(mayBlock bool) (n int, err error) {
	now := l.quietTime()
	if now-l.lastYield >= yieldEvery {
		runtime.Gosched()
		now = l.now()
		l.lastYield = now
	}
	if !mayBlock || !l.planSleep(now) {
		l.polledAt = now
		return l.driver.Poll(l.events)
	}

	l.beginPhase(seam.Sleep)
	l.stats.clock.Sleep.Start(now)
	l.lastYield -= now // the time asleep does not count towards the next yield
	for {
		asleep := l.inbox.FallAsleep()
		if asleep {
			n, err = l.busiest.Wait(l.events, l.wakeAt.time)
			l.inbox.WakeUp()
		}
		now = l.now()
		if n > 0 || err != nil {
			break
		}
		// A nudge or a wake-up may be left over from an earlier turn, so it alone does not end the sleep.
		l.inbox.ClearNudge()
		if !l.planSleep(now) || !l.mayWait() {
			break
		}
	}
	l.lastYield += now
	l.stats.clock.Sleep.Stop(now)
	l.polledAt = now
	return n, err
}

// planSleep sets l.wakeAt, and reports whether there is nothing to do until then.
func (l *Loop) planSleep(now time.Duration) bool {
	queued := l.pending.Len() | l.idleHooks.live | l.referenced.immediates | l.closes.Len()
	if queued != 0 || l.inbox.HasNews() || l.shutdown.active && l.shutdownIsDue() {
		return false
	}
	next := never
	if l.timers.Len() > 0 {
		next, _ = l.timers.Next()
	}
	if next != l.wakeAt.due { // the earliest timer is usually the same as in the last turn
		l.wakeAt = wakeTime{due: next}
		if next < never {
			l.wakeAt.time = l.epoch.Add(next)
		}
	}
	return next > now
}
