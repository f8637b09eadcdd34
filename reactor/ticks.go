package reactor

import "github.com/evloop/evloop/reactor/internal/seam"

// NextTick runs fn as soon as the current callback has returned, before any microtask, like Node's
// process.nextTick. Ticks run until there are none, so one that keeps queueing another starves the loop.
func (l *Loop) NextTick(fn func()) { l.queueTask("Loop.NextTick", &l.ticks, fn) }

// QueueMicrotask runs fn after the current callback and its ticks, in the queue that promises use.
// Microtasks run until there are none, so one that keeps queueing another starves the loop.
func (l *Loop) QueueMicrotask(fn func()) { l.queueTask("Loop.QueueMicrotask", &l.microtasks, fn) }

// AfterDrain runs fn once no tick and no microtask is left, and before any other callback.
// This is the moment at which a rejected promise counts as unhandled.
func (l *Loop) AfterDrain(fn func()) { l.queueTask("Loop.AfterDrain", &l.afterTicks, fn) }

func (l *Loop) queueTask(method string, queue *fifo[task], fn func()) {
	l.check(method)
	mustBeFunc(method, fn == nil)
	queue.push(l.newTask(fn))
}

// runTicks follows every callback, and runs the microtasks too.
func (l *Loop) runTicks() {
	for l.ungreeted.len|l.ticks.len|l.microtasks.len|l.afterTicks.len != 0 || l.flushSoon {
		l.runTickQueues()
	}
}

func (l *Loop) runTickQueues() {
	for l.ungreeted.len|l.ticks.len|l.microtasks.len|l.afterTicks.len != 0 {
		for l.ungreeted.len > 0 {
			l.ungreeted.pop().greet()
		}
		for l.ticks.len > 0 {
			l.call(seam.Tick, l.ticks.pop())
		}
		for l.microtasks.len > 0 {
			l.call(seam.Microtask, l.microtasks.pop())
		}
		if l.ticks.len == 0 && l.afterTicks.len > 0 {
			l.call(seam.AfterDrain, l.afterTicks.pop())
		}
	}
	if l.flushSoon {
		l.flush()
		l.shedHeaviest()
	}
}
