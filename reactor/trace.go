package reactor

import (
	"reflect"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// Attribute tells the inspector and the watchdog that the running callback is about to do the work of
// owner, a function or a handler, so that they name owner and not the layer that calls it. A router calls
// it with the route's function. A callback that serves several is named after the one that took longest.
//
// Without an inspector, outside a callback, or with a nil owner, it does nothing.
func Attribute[T any](l *Loop, owner T) {
	if l.tracers != nil {
		attribute(l, owner)
	}
}

// attribute is apart so that Attribute is inlined.
//
//go:noinline
func attribute[T any](l *Loop, owner T) { l.traceOwner(reflect.ValueOf(owner)) }

func (l *Loop) traceOwner(owner reflect.Value) {
	for _, t := range l.tracers {
		switch {
		case !owner.IsValid():
		case owner.Kind() != reflect.Func:
			t.Attribute(0, owner.Type())
		case !owner.IsNil():
			t.Attribute(owner.Pointer(), nil)
		}
	}
}

func (l *insides) Tracers() []seam.Tracer { return l.tracers }

func (l *Loop) beginPhase(p seam.Phase) {
	for _, t := range l.tracers {
		t.Phase(p)
	}
}

func (l *Loop) traceEnter(kind seam.Kind, queued time.Duration, subject reflect.Value) {
	callback := seam.Callback{Kind: kind, Queued: queued}
	if kind >= seam.OnOpen {
		callback.Handler = subject.Type()
	} else {
		callback.PC = subject.Pointer()
	}
	for _, t := range l.tracers {
		t.Enter(callback)
	}
}

func (l *Loop) traceLeave() {
	for _, t := range l.tracers {
		t.Leave()
	}
}

func (l *Loop) counts() seam.Counts {
	return seam.Counts{
		Ticks:      l.ticks.len,
		Microtasks: l.microtasks.len,
		Immediates: l.referenced.immediates,
		Closes:     l.closes.len(),
		Pending:    l.pending.len,
		Posts:      l.posts.len() + l.inbox.len(),
		Timers:     l.referenced.timers,
		Conns:      l.referenced.conns,
		Listeners:  l.referenced.listeners,
		Watchers:   l.referenced.watchers,
		IdleHooks:  l.idleHooks.live,
		Jobs:       l.jobs.Len(),
		Holds:      int(l.stats.holds.Load()),
	}
}
