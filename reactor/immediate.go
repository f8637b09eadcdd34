package reactor

import (
	"github.com/evloop/evloop/reactor/internal/inbox"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// An Immediate is a callback that waits for the check phase.
type Immediate struct {
	loop *Loop
	task inbox.Task // its Fn is nil once it has started or been stopped
}

// SetImmediate runs fn in the next check phase, which follows the poll. It keeps the loop alive and
// the poll from sleeping. One that is set during the check phase waits a turn, so I/O is never starved.
func (l *Loop) SetImmediate(fn func()) *Immediate {
	l.check("Loop.SetImmediate")
	mustBeFunc("Loop.SetImmediate", fn == nil)
	i := &Immediate{loop: l, task: l.newTask(fn)}
	l.immediates.Push(i)
	l.referenced.immediates++
	return i
}

// Stop keeps the callback from running, and reports whether it was still waiting.
func (i *Immediate) Stop() bool {
	i.loop.check("Immediate.Stop")
	return i.take().Fn != nil
}

func (i *Immediate) take() inbox.Task {
	t := i.task
	if t.Fn != nil {
		i.task.Fn = nil
		i.loop.referenced.immediates--
	}
	return t
}

func (l *Loop) runImmediates() {
	l.beginPhase(seam.Check)
	for range l.immediates.Len() {
		t := l.immediates.Pop().take()
		if t.Fn != nil {
			l.run(seam.Immediate, t)
		}
	}
}
