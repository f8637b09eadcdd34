package reactor

import (
	"sync/atomic"

	"github.com/evloop/evloop/reactor/internal/seam"
)

func init() {
	seam.HostOf = func(l interface{ CheckGoroutine(string) }) seam.Host { return (*host)(l.(*Loop)) }
}

// guests is what the loop knows of the tasks of package promise.
type guests struct {
	tasks   seam.Tasks
	running atomic.Uint64 // with checking, the goroutine of the task that is running
}

func (g *guests) interrupted() bool { return g.tasks != nil && g.tasks.Interrupted() }

// host is a Loop with the methods of [seam.Host], which stay out of the exported API this way.
type host Loop

func (h *host) Tasks() *seam.Tasks { return &h.guests.tasks }

func (h *host) Closed() bool { return h.closed }

func (h *host) Goroutine() uint64 {
	if !h.checking && !h.traced {
		return 0
	}
	return goroutineID()
}

func (h *host) Lend(goroutine uint64) {
	if h.checking {
		h.guests.running.Store(goroutine)
	}
	for _, t := range h.tracers {
		t.Lend(goroutine)
	}
}

func (h *host) ExtendMicrotask() bool {
	if h.microtasks.len > 0 || h.traced {
		return false
	}
	h.stats.callbacks.Add(1)
	return true
}
