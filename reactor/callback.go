package reactor

import (
	"reflect"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A task is a callback that waits in a queue.
type task struct {
	fn     func()
	queued time.Duration
}

func (l *Loop) newTask(fn func()) task { return task{fn, l.stamp()} }

// stamp tells tracers when something was queued. Without one, nobody pays for the clock.
func (l *Loop) stamp() time.Duration {
	if !l.traced {
		return seam.Unqueued
	}
	return l.now()
}

// run calls t, and then the ticks and microtasks that it queued.
func (l *Loop) run(kind seam.Kind, t task) {
	l.call(kind, t)
	l.runTicks()
}

// call runs one of the user's functions, and turns its panic into a report.
func (l *Loop) call(kind seam.Kind, t task) {
	l.enter(kind, t.queued, reflect.ValueOf(t.fn))
	defer l.leave()
	t.fn()
}

// enter counts a callback and shows it to the tracers. The subject is the function, or else
// the handler whose method it is. A deferred leave must follow.
func (l *Loop) enter(kind seam.Kind, queued time.Duration, subject reflect.Value) {
	l.stats.callbacks.Add(1)
	if l.tracers != nil {
		l.traceEnter(kind, queued, subject)
	}
}

func (l *Loop) leave() {
	l.traceLeave()
	if recovered := recover(); recovered != nil {
		l.report(newPanicError(recovered))
	}
}

// mustBeFunc refuses a nil callback while the caller who passed it is still on the stack.
func mustBeFunc(method string, isNil bool) {
	if isNil {
		panic("reactor: " + method + " was given a nil function")
	}
}
