package reactor

import (
	"sync/atomic"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// guests is what the loop knows of the tasks of package promise.
type guests struct {
	tasks   seam.Tasks
	running atomic.Uint64 // with checking, the goroutine of the task that is running
}

func (g *guests) interrupted() bool { return g.tasks != nil && g.tasks.Interrupted() }

// The methods below implement seam.Host.

func (l *insides) Tasks() *seam.Tasks { return &l.guests.tasks }

func (l *insides) Closed() bool { return l.closed }

func (l *insides) Goroutine() uint64 {
	if !l.checking && !l.traced {
		return 0
	}
	return goroutineID()
}

func (l *insides) Lend(goroutine uint64) {
	if l.checking {
		l.guests.running.Store(goroutine)
	}
	for _, t := range l.tracers {
		t.Lend(goroutine)
	}
}

func (l *insides) ExtendMicrotask() bool {
	if l.microtasks.Len() > 0 || l.traced {
		return false
	}
	l.stats.callbacks.Add(1)
	return true
}
