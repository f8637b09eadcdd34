// Package steps runs the steps of TLS handshakes off the loop, on as many goroutines as there are processors to spare.
package steps

import (
	"cmp"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor/internal/queue"
)

const (
	// checkEvery is how often running steps are looked at while others wait. A step that has lasted so long
	// while a processor is idle is blocked in a callback of its config, so another worker is started beside it.
	checkEvery = time.Millisecond
	// longestStep is how long a step may keep the others waiting if no processor is idle.
	longestStep = 20 * time.Millisecond
)

// A Host is what a Queue needs of its loop. Any goroutine may call its functions.
type Host struct {
	Now      func() time.Duration
	Spawn    func(func())
	Asleep   func() bool
	HasPosts func() bool
	// Processors stands in for GOMAXPROCS, unless it is 0.
	Processors int
}

// A Queue runs steps on all processors but one, which is the loop's. Its workers take the next step
// themselves, so the rate does not depend on how long the loop's turns are. Any goroutine may use it.
type Queue struct {
	Host Host // set before any other use

	mu           sync.Mutex
	later, first queue.Ring[func()] // steps of handshakes that have begun, and of new ones
	workers      []*worker          // those that count against the limit
	supervised   bool
}

// A worker is a goroutine that runs steps until none is waiting, or it has been rebefore.
type worker struct {
	since  time.Duration // when its step began
	ousted bool
}

func (q *Queue) procs() int { return cmp.Or(q.Host.Processors, runtime.GOMAXPROCS(0)) }

// Add queues a step. begun says that it is not the first of its handshake.
// When the loop has the step's outcome, it must call Start.
func (q *Queue) Add(step func(), begun bool) {
	q.mu.Lock()
	if begun {
		q.later.Push(step)
	} else {
		q.first.Push(step)
	}
	q.mu.Unlock()
	q.Start()
}

// next finishes what is begun before it begins more, so that under overload some handshakes succeed.
func (q *Queue) next() func() {
	switch {
	case q.later.Len() > 0:
		return q.later.Pop()
	case q.first.Len() > 0:
		return q.first.Pop()
	}
	return nil
}

func (q *Queue) waiting() bool { return q.later.Len()+q.first.Len() > 0 }

// Start starts workers for the steps that are waiting, up to the limit.
func (q *Queue) Start() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.waiting() && len(q.workers) < max(q.procs()-1, 1) {
		w, first := &worker{since: q.Host.Now()}, q.next()
		q.workers = append(q.workers, w)
		q.Host.Spawn(func() { q.run(w, first) })
	}
	if q.waiting() && !q.supervised {
		q.supervised = true
		q.Host.Spawn(q.supervise)
	}
}

func (q *Queue) run(w *worker, step func()) {
	defer func() { // also if a callback ends the goroutine
		q.mu.Lock()
		defer q.mu.Unlock()
		q.oust(w)
	}()
	var share processorShare
	for step != nil {
		step()
		// On a lone processor, a sleeping loop hears of its timers only when nothing else can run. So the worker stops.
		handBack := q.procs() == 1 && q.Host.Asleep()
		if q.procs() == 1 && !handBack {
			share.yield()
		}
		q.mu.Lock()
		step = nil
		if !w.ousted && !handBack {
			step, w.since = q.next(), q.Host.Now()
		}
		if step == nil {
			q.oust(w)
		}
		q.mu.Unlock()
	}
}

// oust stops counting w against the limit. It takes no further step.
func (q *Queue) oust(w *worker) {
	w.ousted = true
	q.workers = slices.DeleteFunc(q.workers, func(other *worker) bool { return other == w })
}

// A processorShare divides a lone processor evenly between the steps and a busy loop.
type processorShare struct{ until time.Time }

func (s *processorShare) yield() {
	if left := time.Now(); !left.Before(s.until) {
		runtime.Gosched()
		back := time.Now()
		s.until = back.Add(back.Sub(left))
	}
}

// supervise keeps callbacks that block from holding up the queue, for as long as there is one.
func (q *Queue) supervise() {
	for more := true; more; {
		time.Sleep(checkEvery)
		idle := q.idleProcessors()
		q.mu.Lock()
		before := len(q.workers)
		for i := before - 1; i >= 0; i-- {
			w := q.workers[i]
			if lasted := q.Host.Now() - w.since; lasted >= longestStep || lasted >= checkEvery && idle > 0 {
				idle--
				q.oust(w)
			}
		}
		more = q.waiting()
		q.supervised = more
		freed := len(q.workers) < before
		q.mu.Unlock()
		// A worker may have stopped so that the loop can run. If the loop is about to wake, let it start the next worker.
		if waking := q.Host.Asleep() && q.Host.HasPosts(); freed || !waking {
			q.Start()
		}
	}
}

// idleProcessors returns how many of the steps' processors have nothing to run.
func (q *Queue) idleProcessors() int {
	places := max(q.procs()-1, 1)
	if q.Host.Processors != 0 {
		return places // simulated time passes only when all are
	}
	samples := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	others := int(samples[0].Value.Uint64()+samples[1].Value.Uint64()) - 1
	if !q.Host.Asleep() {
		others--
	}
	return places - others
}
