package reactor

import (
	"reflect"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// Attribute tells the inspector and the watchdog that the running callback is about to do the work of
// owner, a function or a handler. They then show owner's name, instead of the code that calls it.
// A router calls it with the route's handler.
//
// A request or message that passes through several handlers is counted under the last one
// (see [AttributeRequest]). Elsewhere, each owner is counted for its own part of the callback.
//
// It does nothing without an inspector or a watchdog, outside a callback, or if owner is nil.
func Attribute[T any](l *Loop, owner T) {
	if l.tracers != nil {
		attribute(l, owner, false)
	}
}

// AttributeRequest is [Attribute] for code that implements a protocol, and is about to give a new request
// or message to its first handler, owner. The inspector counts each such request once, under owner or
// under the last handler that Attribute names after it. This module's own protocols call it already.
func AttributeRequest[T any](l *Loop, owner T) {
	if l.tracers != nil {
		attribute(l, owner, true)
	}
}

// attribute is a separate function so that its callers are small enough to be inlined.
//
//go:noinline
func attribute[T any](l *Loop, owner T, newRequest bool) {
	l.traceOwner(reflect.ValueOf(owner), newRequest)
}

func (l *Loop) traceOwner(owner reflect.Value, newRequest bool) {
	for _, t := range l.tracers {
		switch {
		case !owner.IsValid():
		case owner.Kind() != reflect.Func:
			t.Attribute(seam.Owner{Handler: owner.Type(), NewRequest: newRequest})
		case !owner.IsNil():
			t.Attribute(seam.Owner{PC: owner.Pointer(), NewRequest: newRequest})
		}
	}
}

func (l *insides) Tracers() []seam.Tracer { return l.tracers }

func (l *Loop) beginPhase(p seam.Phase) {
	if l.traced {
		l.tracePhase(p)
	}
}

func (l *Loop) tracePhase(p seam.Phase) {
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
		Ticks:      l.ticks.Len(),
		Microtasks: l.microtasks.Len(),
		Immediates: l.referenced.immediates,
		Closes:     l.closes.Len(),
		Pending:    l.pending.Len(),
		Posts:      l.inbox.Len(),
		Timers:     l.referenced.timers,
		Conns:      l.referenced.conns,
		Listeners:  l.referenced.listeners,
		Watchers:   l.referenced.watchers,
		IdleHooks:  l.idleHooks.live,
		Jobs:       l.jobs.Len(),
		Holds:      int(l.stats.holds.Load()),
	}
}
