package reactor

import (
	"context"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// turn goes once round the phases. Ticks and microtasks run after every callback in any of them.
// Empty phases are skipped, unless a tracer is to see them: after a sleep, even a call that does nothing is costly.
//
// The caller sets mayBlock only if the loop is alive. So the turn asks again only if it has run callbacks since.
func (l *Loop) turn(mayBlock bool) error {
	l.stats.iterations.Add(1)
	if l.traced || l.pending.Len()|l.idleHooks.live|l.prepareHooks.live != 0 {
		l.runPending()
		l.runHooks(seam.Idle, &l.idleHooks)
		l.runHooks(seam.Prepare, &l.prepareHooks)
		l.quietAt = l.flush()
		mayBlock = mayBlock && l.mayWait()
	}
	if err := l.poll(mayBlock); err != nil {
		return err
	}
	if l.traced || l.immediates.Len()|l.closes.Len() != 0 {
		l.runImmediates()
		l.runCloses()
		l.quietAt = l.flush()
	}
	if l.traced || l.timers.Len() != 0 {
		l.runTimers()
	}
	return nil
}

// alive reports whether there is a reason for another turn.
func (l *Loop) alive() bool {
	var working bool
	switch r := &l.referenced; {
	case l.shutdown.expired:
		return false
	case l.shutdown.active:
		working = l.stats.conns.Load() > 0 || l.shutdownIsDue() || l.hasUnfinishedWork()
		if l.member != nil {
			l.member.SetServed(l.clientsServed())
		}
	default:
		// Holds are read before posts, because a goroutine posts first and releases afterwards.
		working = r.conns > 0 || r.timers+r.immediates+r.listeners+r.watchers+l.idleHooks.live > 0 ||
			l.stats.holds.Load() > 0 || l.hasUnfinishedWork() || l.inbox.HasPosts() || l.shutdownAsked()
	}
	if l.member != nil {
		return l.member.Stays(working, l.shutdown.active)
	}
	return working
}

// hasUnfinishedWork reports whether there is something, other than a connection, that even a shutdown waits for.
func (l *Loop) hasUnfinishedWork() bool {
	return l.jobs.Len()+l.pending.Len()+l.closes.Len() > 0 || l.stats.shutdownHolds.Load() > 0 || l.guests.interrupted()
}

// mayWait reports whether the loop has something to wait for, and no shutdown to begin first.
func (l *Loop) mayWait() bool { return !l.shutdown.triggered() && l.alive() }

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
	defer context.AfterFunc(ctx, l.inbox.Nudge)()

	l.start()
	alive := l.alive()
	if alive && !l.inbox.StopAsked() {
		l.runTimers()
	}
	for mayBlock := l.mayWait(); alive && !l.inbox.StopAsked(); alive, mayBlock = l.alive(), true {
		if err := l.turn(mayBlock); err != nil {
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
	if l.alive() && !l.inbox.StopAsked() {
		if err := l.turn(mayBlock && l.pending.Len() == 0); err != nil {
			return false, err
		}
	}
	return l.alive(), l.finishShutdown()
}

// Stop makes [Loop.Run] return at the end of the current turn, or, if the loop is not running, makes
// the next run return at once. Timers and connections stay as they are. Any goroutine may call it.
func (l *Loop) Stop() {
	l.inbox.AskStop()
}

// start deals with what was queued and written while the loop was not running.
func (l *Loop) start() {
	l.beginPhase(seam.Start)
	l.runTicks()
	l.quietAt = l.flush()
}

func (l *Loop) beginRun(method string) error {
	l.check(method)
	closed, running := l.inbox.Claim()
	switch {
	case closed:
		return ErrClosed
	case running:
		return ErrRunning
	}
	l.occupy()
	return nil
}

func (l *Loop) endRun() {
	l.shutdown.trigger = nil
	l.vacate()
	closeAsked := l.inbox.Release()
	if closeAsked {
		_ = l.Close() // the callback that asked for it has had nil already, so there is nobody to tell
	}
}

// occupy marks the calling goroutine as the loop's, until vacate.
func (l *Loop) occupy() {
	if l.checking {
		l.owner.Store(goroutineID())
	}
	l.polledAt = l.now()
	l.stats.clock.Run.Start(l.polledAt)
}

func (l *Loop) vacate() {
	l.beginPhase(seam.Stopped)
	now := l.now()
	l.stats.clock.Sleep.Stop(now) // in case the driver has ended the goroutine
	l.stats.clock.Run.Stop(now)
	l.owner.Store(0)
}
