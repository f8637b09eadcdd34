package reactor

import (
	"fmt"
	"runtime"
	"time"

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

// poll is the phase that waits for the outside, and serves what came from there.
func (l *Loop) poll(mayBlock bool) error {
	l.flush()
	n, err := l.collect(mayBlock)
	if err != nil {
		return fmt.Errorf("reactor: %w", err)
	}
	l.beginPhase(seam.Poll)
	for i, event := range l.events[:n] {
		// Replies leave while their sockets are still in the processor's cache.
		// A wider broadcast waits, as there may be more to join it.
		if i%eventsPerFlush == 0 && l.unflushed.len <= eventsPerFlush {
			l.flush()
		}
		// An earlier callback may have closed the descriptor and opened another
		// with the same number; only the token tells them apart.
		if src := l.sources.lookup(event.Token); src != nil {
			src.ready(event.Ready)
		}
	}
	if l.postsWaiting() {
		l.runPosts()
	}
	if (l.shutdown.active || l.posts.shutdownPlace != 0 || l.shutdownAsked()) && !l.postsPrecedeShutdown() {
		l.advanceShutdown()
	}
	l.flush()
	return nil
}

// collect fills l.events, and sleeps first if there is nothing else to do.
func (l *Loop) collect(mayBlock bool) (n int, err error) {
	now := l.now()
	if now-l.lastYield >= yieldEvery {
		runtime.Gosched()
		now = l.now()
		l.lastYield = now
	}
	deadline, ok := l.sleepUntil(now)
	if !mayBlock || !ok {
		return l.driver.Poll(l.events)
	}

	l.beginPhase(seam.Sleep)
	l.stats.clock.enter(idle, now)
	// A wake-up may be left over from an earlier turn, so it alone does not end the sleep.
	for ok && n == 0 && err == nil {
		l.inbox.asleep.Store(true)
		if !l.hasWorkNow() {
			n, err = l.busiest.Wait(l.events, deadline)
		}
		l.inbox.asleep.Store(false)
		slept := now
		now = l.now()
		l.lastYield += now - slept
		if n == 0 {
			deadline, ok = l.sleepUntil(now)
		}
	}
	l.stats.clock.enter(busy, now)
	return n, err
}

// sleepUntil returns when the poll must end, which is the zero time if no timer
// is waiting, or false if it must not sleep at all.
func (l *Loop) sleepUntil(now time.Duration) (deadline time.Time, ok bool) {
	if l.hasWorkNow() {
		return time.Time{}, false
	}
	next, ok := l.timers.Next()
	if !ok || next > never {
		return time.Time{}, true
	}
	return l.epoch.Add(next), next > now
}

func (l *Loop) hasWorkNow() bool {
	return l.pending.len > 0 || l.idleHooks.live > 0 || l.referenced.immediates > 0 || l.closes.len() > 0 ||
		l.postsWaiting() || l.inbox.stop.Load() || l.shutdownAsked() || !l.alive()
}
