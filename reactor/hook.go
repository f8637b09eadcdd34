package reactor

import (
	"slices"

	"github.com/evloop/evloop/reactor/internal/inbox"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// A Hook is a callback that runs each time the loop reaches a certain point, until it is stopped.
// Hooks for the same point run in the order in which they were added.
type Hook struct {
	loop *Loop
	list *hookList
	fn   func() // nil once stopped
}

// OnIdle runs fn in the idle phase of every turn. While there is such a hook the loop
// stays alive and never sleeps, and so uses a whole core.
func (l *Loop) OnIdle(fn func()) *Hook { return l.addHook("Loop.OnIdle", &l.idleHooks, fn) }

// OnPrepare runs fn just before every poll. It does not keep the loop alive.
func (l *Loop) OnPrepare(fn func()) *Hook { return l.addHook("Loop.OnPrepare", &l.prepareHooks, fn) }

// OnShutdown runs fn when a shutdown begins, after the listeners have closed and before
// the connections are told. It does not keep the loop alive.
func (l *Loop) OnShutdown(fn func()) *Hook {
	return l.addHook("Loop.OnShutdown", &l.shutdown.hooks, fn)
}

// OnClose runs fn during [Loop.Close], to free what the loop does not own, such as the descriptor
// of a [Watcher]. It does not keep the loop alive.
func (l *Loop) OnClose(fn func()) *Hook { return l.addHook("Loop.OnClose", &l.closeHooks, fn) }

// Stop removes the hook. Calling it again does nothing.
func (h *Hook) Stop() {
	h.loop.check("Hook.Stop")
	if h.fn != nil {
		h.fn = nil
		h.list.live--
		h.list.compact()
	}
}

type hookList struct {
	hooks []*Hook // stopped ones stay until they are the majority
	live  int
}

func (l *Loop) addHook(method string, list *hookList, fn func()) *Hook {
	l.check(method)
	mustBeFunc(method, fn == nil)
	h := &Hook{loop: l, list: list, fn: fn}
	list.hooks = append(list.hooks, h)
	list.live++
	return h
}

// compact makes a new slice, because a phase may be ranging over the old one.
func (list *hookList) compact() {
	if len(list.hooks) > 2*list.live {
		list.hooks = slices.DeleteFunc(slices.Clone(list.hooks), func(h *Hook) bool { return h.fn == nil })
	}
}

func (l *Loop) runHooks(phase seam.Phase, list *hookList) {
	l.beginPhase(phase)
	l.callHooks(list)
}

func (l *Loop) callHooks(list *hookList) {
	for _, h := range list.hooks {
		if h.fn != nil {
			l.run(seam.Hook, inbox.Task{Fn: h.fn, Queued: seam.Unqueued})
		}
	}
}
