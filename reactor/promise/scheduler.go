package promise

import (
	"container/list"
	"context"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// A scheduler knows the tasks of one loop: which is running, and which to interrupt
// when a context ends or the loop closes.
type scheduler struct {
	loop    *reactor.Loop
	host    seam.Host
	running *Task     // nil if the loop's own goroutine is
	all     list.List // of *Task: those that have waited and not returned
	watches map[<-chan struct{}]*watch
}

// A watch waits for one context on behalf of all its tasks, so that they are interrupted in a fixed order.
type watch struct {
	ctx   context.Context
	stop  func() bool
	tasks list.List // of *Task
}

func schedulerOf(l *reactor.Loop) *scheduler {
	host := seam.Inside(l)
	if s, ok := (*host.Tasks()).(*scheduler); ok {
		return s
	}
	s := &scheduler{loop: l, host: host, watches: map[<-chan struct{}]*watch{}}
	*host.Tasks() = s
	l.OnClose(func() { interruptAll(&s.all) })
	return s
}

// lend runs t until it waits or returns. The caller is the loop, or a task that is starting t.
func (s *scheduler) lend(t *Task) {
	caller := s.running
	s.setRunning(t)
	t.baton <- struct{}{}
	<-t.baton
	s.setRunning(caller)
}

// introduce is called on t's goroutine, which alone can find its number.
func (s *scheduler) introduce(t *Task) {
	t.goroutine = s.host.Goroutine()
	s.setRunning(t)
}

func (s *scheduler) setRunning(t *Task) {
	s.running = t
	if t == nil {
		s.host.Lend(0)
	} else {
		s.host.Lend(t.goroutine)
	}
}

// enlist sees to it that t, which is about to wait, can be interrupted.
func (s *scheduler) enlist(t *Task) {
	if t.inAll != nil {
		return
	}
	t.inAll = s.all.PushBack(t)
	done := t.ctx.Done()
	if done == nil {
		return
	}
	if s.watches[done] == nil {
		s.watches[done] = s.newWatch(t.ctx)
	}
	t.watch = s.watches[done]
	t.inWatch = t.watch.tasks.PushBack(t)
}

func (s *scheduler) newWatch(ctx context.Context) *watch {
	w := &watch{ctx: ctx}
	w.stop = context.AfterFunc(ctx, func() {
		// It fails only if the loop is closing, which interrupts the tasks too.
		_ = s.loop.Post(func() {
			delete(s.watches, ctx.Done())
			interruptAll(&w.tasks)
		})
	})
	return w
}

func (s *scheduler) forget(t *Task) {
	if t.inAll != nil {
		s.all.Remove(t.inAll)
	}
	if w := t.watch; w != nil {
		w.tasks.Remove(t.inWatch)
		if w.tasks.Len() == 0 {
			w.stop()
			delete(s.watches, w.ctx.Done())
		}
	}
}

func interruptAll(tasks *list.List) {
	for e := tasks.Front(); e != nil; e = e.Next() {
		e.Value.(*Task).interrupt()
	}
}

// Interrupted implements [seam.Tasks]. The loop asks only when it has nothing else to live for.
func (s *scheduler) Interrupted() bool {
	for _, w := range s.watches {
		if w.ctx.Err() != nil {
			return true
		}
	}
	return false
}
