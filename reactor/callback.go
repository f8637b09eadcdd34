package reactor

import (
	"reflect"
	"time"

	"github.com/evloop/evloop/reactor/internal/inbox"
	"github.com/evloop/evloop/reactor/internal/seam"
)

func (l *Loop) newTask(fn func()) inbox.Task { return inbox.Task{Fn: fn, Queued: l.stamp()} }

// stamp tells tracers when something was queued. Without one, nobody pays for the clock.
func (l *Loop) stamp() time.Duration {
	if !l.traced {
		return seam.Unqueued
	}
	return l.now()
}

// run calls t, and then the ticks and microtasks that it queued.
func (l *Loop) run(kind seam.Kind, t inbox.Task) {
	l.call(kind, t)
	l.runTicks()
}

// call runs one of the user's functions, and turns its panic into a report.
func (l *Loop) call(kind seam.Kind, t inbox.Task) {
	l.enter(kind, t.Queued, reflect.ValueOf(t.Fn))
	defer l.leave()
	t.Fn()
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
