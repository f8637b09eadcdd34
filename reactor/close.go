package reactor

import (
	"fmt"
	"math"
	"time"

	"github.com/evloop/evloop/reactor/internal/inbox"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/sources"
)

const (
	// helperPatience is how long Close waits for goroutines whose context it has cancelled.
	helperPatience = 250 * time.Millisecond
	// settleRounds bounds settle where what is left can still run later.
	settleRounds = 16
	// lastRounds bounds it where nothing runs later. It stops callbacks that never end, such as an OnClose that always dials again.
	lastRounds = 1 << 17
)

// Close frees the loop's descriptors and goroutines. It runs the posts that were accepted, sends what
// the kernel will take at once, and aborts all connections and jobs with [ErrClosed]; their OnClose
// and done run before it returns. A peer whose stream had not ended sees a reset. To lose nothing, end the run with [Loop.Shutdown] first.
// A job that ignores its context for 250 ms is left to finish on its own.
//
// Called from a callback, it stops the loop and takes effect as the run returns. Calling it again
// does nothing. On a closed loop no timer fires, and since there is no later turn,
// [Work] and [Loop.Dial] call back with ErrClosed before they return.
func (l *Loop) Close() (err error) {
	l.check("Loop.Close")
	claimed := l.inbox.ClaimClose()
	if !claimed {
		l.Stop()
		return nil
	}
	l.closed = true
	l.occupy()
	defer func() { err = l.free() }()

	l.beginPhase(seam.Start)
	l.windUp()
	return nil
}

// windUp runs the last callbacks. If one ends the goroutine, it starts over with the rest.
func (l *Loop) windUp() {
	returned := false
	defer func() {
		if !returned {
			l.settling = false
			l.windUp()
		}
	}()
	l.settle(settleRounds)
	l.runCloseHooks()
	l.closeSources()
	l.jobs.Cancel(ErrClosed)
	l.goroutines.Wait(helperPatience)
	l.inbox.AdmitOnly(inbox.FromLoop)
	l.settle(lastRounds)
	returned = true
}

func (l *Loop) runCloseHooks() {
	l.settling = true // so a Dial or Work in a hook gets its refusal after the hook has returned
	for _, h := range l.closeHooks.hooks {
		if fn := h.fn; fn != nil {
			h.Stop()
			l.run(seam.Hook, inbox.Task{Fn: fn, Queued: seam.Unqueued})
		}
	}
	l.settling = false
}

func (l *Loop) closeSources() {
	l.flush()
	l.closeListeners()
	for _, c := range l.conns() {
		c.cutOff(ErrClosed)
	}
	for w := range sources.Of[*Watcher](&l.sources) {
		w.stop()
	}
}

func (l *Loop) free() error {
	for entry := range l.timers.Due(math.MaxInt64) {
		entry.Value.count(-1)
	}
	for l.immediates.Len() > 0 {
		l.immediates.Pop().take()
	}
	l.vacate()
	defer l.flushErrorLog()
	for _, t := range l.tracers {
		t.Detach()
	}
	l.tracers = nil
	if l.bulk != nil {
		l.bulk.FreePipe()
	}
	return l.driver.Close()
}

// settle runs the posts and the OnClose calls that are waiting, when there will be no further turn to do so.
// These can queue more of the same, so it repeats, up to rounds times.
func (l *Loop) settle(rounds int) {
	if l.settling {
		return
	}
	l.settling = true
	defer func() { l.settling = false }()
	l.runTicks()
	for round := 0; l.inbox.HasPosts() || l.closes.Len() > 0; round++ {
		if round == rounds {
			if rounds == lastRounds {
				l.report(fmt.Errorf("%w: gave up on a callback that had tried again %d times", ErrClosed, rounds))
			}
			return
		}
		l.beginPhase(seam.Poll)
		l.inbox.RunPosts(true)
		l.flush()
		l.runCloses()
	}
}

// settleIfClosed runs the callback of a refused Dial or Work at once, since a closed loop has no next turn.
func (l *Loop) settleIfClosed() {
	if l.closed {
		l.settle(lastRounds)
	}
}
