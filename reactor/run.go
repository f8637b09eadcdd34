package reactor

import (
	"context"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// turn goes once round the phases. Ticks and microtasks run after every callback in any of them.
// Empty phases are skipped, unless a tracer is to see them: after a sleep, even a call that does nothing is dear.
func (l *Loop) turn(mayBlock bool) error {
	l.stats.iterations.Add(1)
	if l.traced || l.pending.len|l.idleHooks.live|l.prepareHooks.live != 0 {
		l.runPending()
		l.runHooks(seam.Idle, &l.idleHooks)
		l.runHooks(seam.Prepare, &l.prepareHooks)
	}
	if err := l.poll(mayBlock); err != nil {
		return err
	}
	if l.traced || l.immediates.len|l.closes.len() != 0 {
		l.runImmediates()
		l.runCloses()
	}
	if l.traced || l.timers.Len() != 0 {
		l.runTimers()
	}
	l.flush()
	return nil
}

// alive reports whether there is a reason for another turn.
func (l *Loop) alive() bool {
	switch {
	case l.shutdown.expired:
		return false
	case l.member != nil:
		return l.member.stays(l.working())
	}
	return l.working()
}

// working reports whether the loop has a reason of its own.
func (l *Loop) working() bool {
	r := &l.referenced
	switch {
	case !l.shutdown.active && r.timers+r.immediates+r.conns+r.listeners+r.watchers+l.idleHooks.live > 0:
		return true
	case l.jobs.Len() > 0 || l.pending.len > 0 || l.closes.len() > 0 || l.shutdownAsked():
		return true
	case l.shutdown.active:
		return l.stats.conns.Load() > 0 || l.stats.shutdownHolds.Load() > 0 || l.guests.interrupted()
	}
	// Holds are read before posts, because a goroutine posts first and releases afterwards.
	return l.stats.holds.Load()+l.stats.shutdownHolds.Load() > 0 || l.postsWaiting() || l.guests.interrupted()
}

// Run turns the loop until nothing keeps it alive or [Loop.Stop] is called, and then returns nil.
// It can be run again.
//
// Cancelling ctx begins a [Loop.Shutdown] with the grace of [WithShutdownGrace]. A shutdown that
// ends in time gives nil too, and one that does not, a [*ShutdownError].
//
// A callback's panic goes to the error handler, and the loop carries on. [runtime.Goexit] ends the
// goroutine that called Run, as a test's Fatal expects, and leaves the loop fit to be run or closed.
func (l *Loop) Run(ctx context.Context) error {
	if err := l.beginRun("Loop.Run"); err != nil {
		return err
	}
	defer l.endRun()
	defer l.flushErrorLog()
	l.shutdown.trigger = ctx
	defer context.AfterFunc(ctx, l.wake)()

	l.start()
	alive := l.alive()
	if alive && !l.inbox.stop.Load() {
		l.runTimers()
		l.flush()
	}
	for ; alive && !l.inbox.stop.Load(); alive = l.alive() {
		if err := l.turn(true); err != nil {
			return err
		}
	}
	return l.finishShutdown()
}

// RunOnce makes one turn, in which it sleeps if nothing is pending or ready, and reports whether
// the loop is still alive. A timer that it slept for runs before it returns.
func (l *Loop) RunOnce() (alive bool, err error) { return l.runTurn("Loop.RunOnce", true) }

// RunNoWait is like [Loop.RunOnce], but never sleeps.
func (l *Loop) RunNoWait() (alive bool, err error) { return l.runTurn("Loop.RunNoWait", false) }

func (l *Loop) runTurn(method string, mayBlock bool) (alive bool, err error) {
	if err := l.beginRun(method); err != nil {
		return false, err
	}
	defer l.endRun()

	l.start()
	if l.alive() && !l.inbox.stop.Load() {
		if err := l.turn(mayBlock && l.pending.len == 0); err != nil {
			return false, err
		}
	}
	return l.alive(), l.finishShutdown()
}

// Stop makes [Loop.Run] return at the end of the current turn, or, if the loop is not running, makes
// the next run return at once. Timers and connections stay as they are. Any goroutine may call it.
func (l *Loop) Stop() {
	l.inbox.stop.Store(true)
	l.wake()
}

// start deals with what was queued and written while the loop was not running.
func (l *Loop) start() {
	l.beginPhase(seam.Start)
	l.runTicks()
	l.flush()
}

func (l *Loop) beginRun(method string) error {
	l.check(method)
	if err := l.inbox.claim(); err != nil {
		return err
	}
	l.occupy()
	return nil
}

func (l *Loop) endRun() {
	l.shutdown.trigger = nil
	l.inbox.stop.Store(false)
	l.vacate()
	if closeAsked := l.inbox.release(); closeAsked {
		_ = l.Close() // its caller was told nil, and the descriptors go either way
	}
}

// occupy marks the calling goroutine as the loop's, until vacate.
func (l *Loop) occupy() {
	if l.checking {
		l.owner.Store(goroutineID())
	}
	l.stats.clock.enter(busy, l.now())
}

func (l *Loop) vacate() {
	l.beginPhase(seam.Stopped)
	l.stats.clock.enter(stopped, l.now())
	l.owner.Store(0)
}
