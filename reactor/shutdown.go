package reactor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor/internal/queue"
	"github.com/evloop/evloop/reactor/internal/sources"
)

type shutdown struct {
	defaultGrace time.Duration
	hooks        hookList
	trigger      context.Context // of the run in progress, until it has begun a shutdown

	active   bool
	untold   queue.Ring[*Conn]
	telling  *Conn // whose OnShutdown is running
	deadline *Timer
	expired  bool
	crowded  []*Listener // still open, for clients that are waiting for room

	lastConns int  // open connections that have called ShutdownLast, and have yet to get OnShutdown
	lastsTurn bool // all other connections have closed
}

// Shutdown ends the loop's work gracefully. Listeners accept the clients that are waiting, and close. With
// [ListenConfig.SurplusWaits] that lasts until there has been room for them. An adopted socket leaves its waiting
// clients for the next process.
// Each connection is read once more, finishes its handshake, and gets OnShutdown.
// [Loop.Run] returns as soon as all connections, jobs and holds of [Loop.HoldShutdown] are done, including the jobs
// that have yet to start. It does not wait for timers, watchers or other holds. When grace has passed, the
// rest are aborted with [ErrShutdown], and Run returns a [*ShutdownError].
//
// Any goroutine may call it, and it returns at once; if the loop is not running, the next run
// shuts down. A later call can shorten the grace, so Shutdown(0) ends the wait.
func (l *Loop) Shutdown(grace time.Duration) {
	l.inbox.AskShutdown(grace)
}

// ShuttingDown reports whether a shutdown has begun or the loop is closed,
// and so whether to give up, say, reconnecting.
func (l *Loop) ShuttingDown() bool {
	l.check("Loop.ShuttingDown")
	return l.shutdown.active || l.closed
}

// HoldShutdown is like [Loop.Hold], but a shutdown waits for release too, within its grace. It is for
// work on goroutines of your own, and counts as a job in [Stats] and in a [ShutdownError].
func (l *Loop) HoldShutdown() (release func()) {
	l.stats.shutdownHolds.Add(1)
	return sync.OnceFunc(func() {
		l.stats.shutdownHolds.Add(-1)
		l.inbox.Nudge()
	})
}

// shutdownAsked reports whether Shutdown has been called, or the context of Run has ended, and the loop has yet to act on it.
func (l *Loop) shutdownAsked() bool { return l.inbox.ShutdownAsked() || l.shutdown.triggered() }

// shutdownIsDue reports whether advanceShutdown has something to do for a shutdown that is active.
func (l *Loop) shutdownIsDue() bool {
	return l.shutdownAsked() || l.shutdown.untold.Len() > 0 || l.shutdown.hasRoom() || l.onlyLastConnsLeft()
}

func (s *shutdown) hasRoom() bool {
	return slices.ContainsFunc(s.crowded, func(ln *Listener) bool { return !ln.waitingForRoom() })
}

func (l *Loop) onlyLastConnsLeft() bool {
	s := &l.shutdown
	return !s.lastsTurn && s.lastConns > 0 && l.clientsServed() && (l.member == nil || !l.member.OthersAreServing())
}

// clientsServed reports whether only connections with ShutdownLast are left, and no hold or listener.
func (l *Loop) clientsServed() bool {
	return l.stats.conns.Load() == int64(l.shutdown.lastConns) && l.closes.Len() == 0 &&
		l.stats.shutdownHolds.Load() == 0 && len(l.shutdown.crowded) == 0
}

func (s *shutdown) triggered() bool { return s.trigger != nil && s.trigger.Err() != nil }

// refusal says why no connection or job may start now, or is nil.
func (l *Loop) refusal() error {
	switch {
	case l.closed:
		return ErrClosed
	case l.shutdown.expired:
		return ErrShutdown
	}
	return nil
}

func (l *Loop) advanceShutdown() {
	s := &l.shutdown
	if !s.active && l.inbox.DelayShutdown() {
		return
	}
	if s.triggered() {
		s.trigger = nil
		l.beginShutdown(s.defaultGrace)
	}
	if l.inbox.ShutdownAsked() {
		l.beginShutdown(l.inbox.TakeShutdown())
	}
	if s.hasRoom() {
		s.crowded = slices.DeleteFunc(s.crowded, (*Listener).closeAfterBacklog)
	}
	if s.active && l.onlyLastConnsLeft() {
		s.lastsTurn = true
		l.queueUntold()
	}
	for s.untold.Len() > 0 {
		s.untold.Pop().announceShutdown()
	}
}

func (l *Loop) beginShutdown(grace time.Duration) {
	s := &l.shutdown
	if s.active {
		if grace < s.deadline.entry.Deadline()-l.now() {
			s.deadline.arm(grace)
		}
		return
	}
	s.active = true
	s.deadline = l.after(grace, l.graceOver)
	l.queueUntold()
	for ln := range sources.Of[*Listener](&l.sources) {
		closed := ln.closeAfterBacklog()
		if !closed {
			s.crowded = append(s.crowded, ln)
		}
	}
	l.callHooks(&s.hooks)
}

// lateGrace is how late the end of a grace must be noticed for the loop to have been stalled.
const lateGrace = 50 * time.Millisecond

// graceOver ends the wait. A loop that was stalled gets one more turn first, since its peers may have finished in time.
func (l *Loop) graceOver() {
	s := &l.shutdown
	if s.deadline.period > 0 && l.now()-s.deadline.entry.Deadline() >= lateGrace {
		s.deadline.arm(0)
		return
	}
	s.expired = true
}

func (l *Loop) queueUntold() {
	for _, c := range l.conns() {
		l.shutdown.untold.Push(c)
	}
}

// finishShutdown ends a shutdown that has nothing left to wait for, so that the loop can be used again.
func (l *Loop) finishShutdown() error {
	s := &l.shutdown
	if !s.active || l.alive() {
		return nil
	}
	l.closeListeners()
	s.crowded = nil
	cut := l.cutOff(ErrShutdown)
	l.settle(settleRounds)
	s.deadline.disarm()
	s.active, s.expired, s.lastsTurn = false, false, false
	if cut == (ShutdownError{}) {
		return nil
	}
	return &cut
}

// cutOff ends every connection and job now.
func (l *Loop) cutOff(cause error) (cut ShutdownError) {
	for _, c := range l.conns() {
		lost, clean := c.cutOff(cause)
		if !clean {
			cut.Conns++
			cut.Bytes += int64(lost)
		}
	}
	cut.Jobs = l.jobs.Len() + int(l.stats.shutdownHolds.Load())
	l.jobs.Cancel(cause)
	return cut
}

// conns returns the connections that are not closed, in an order that a simulation can replay.
func (l *Loop) conns() []*Conn {
	conns := slices.Collect(sources.Of[*Conn](&l.sources))
	for e := l.dials.Front(); e != nil; e = e.Next() {
		conns = append(conns, e.Value.(*dial).conn)
	}
	return conns
}
