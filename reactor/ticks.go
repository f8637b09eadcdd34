package reactor

import (
	"github.com/evloop/evloop/reactor/internal/inbox"
	"github.com/evloop/evloop/reactor/internal/queue"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// NextTick runs fn as soon as the current callback has returned, before any microtask, like Node's
// process.nextTick. Ticks run until there are none, so one that keeps queueing another starves the loop.
func (l *Loop) NextTick(fn func()) { l.queueTask("Loop.NextTick", &l.ticks, fn) }

// QueueMicrotask runs fn after the current callback and its ticks, in the queue that promises use.
// Microtasks run until there are none, so one that keeps queueing another starves the loop.
func (l *Loop) QueueMicrotask(fn func()) { l.queueTask("Loop.QueueMicrotask", &l.microtasks, fn) }

func (l *Loop) queueTask(method string, ring *queue.Ring[inbox.Task], fn func()) {
	l.check(method)
	mustBeFunc(method, fn == nil)
	ring.Push(l.newTask(fn))
}

// runTicks follows every callback. It runs the microtasks too, and sends output that should not wait.
func (l *Loop) runTicks() {
	for l.flushSoon || l.ungreeted.Len()|l.ticks.Len()|l.microtasks.Len()|l.afterTicks.Len() != 0 {
		for l.ungreeted.Len() > 0 {
			l.ungreeted.Pop().greet()
		}
		for l.ticks.Len() > 0 {
			l.call(seam.Tick, l.ticks.Pop())
		}
		for l.microtasks.Len() > 0 {
			l.call(seam.Microtask, l.microtasks.Pop())
		}
		switch {
		case l.ticks.Len() > 0:
		case l.afterTicks.Len() > 0:
			l.call(seam.AfterDrain, l.afterTicks.Pop())
		case l.flushSoon && l.ungreeted.Len() == 0:
			l.flush()
			l.shedHeaviest()
		}
	}
}
