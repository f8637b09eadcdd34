package reactor

import (
	"cmp"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// stepCheck is how often steps that keep others waiting are looked at. One that has lasted so
	// long while a processor is idle is waiting in a callback of its config, and gives up its place.
	stepCheck = time.Millisecond
	// longestStepCheck is how long a step keeps its place if no processor is idle.
	longestStepCheck = 20 * time.Millisecond
)

// handshakeQueue runs the steps of handshakes on all processors but one, which is the loop's. Its workers
// take the next step themselves, so the rate does not depend on how long the loop's turns are.
type handshakeQueue struct {
	limit      int
	processors int // 0 means GOMAXPROCS
	inFlight   int

	mu           sync.Mutex
	begun, fresh fifo[*handshake] // waiting for a later step, and for their first
	workers      []*stepWorker    // that have a place
	supervised   bool
}

// A stepWorker is a goroutine that runs steps until none is waiting, or it has lost its place.
type stepWorker struct {
	since  time.Duration // when its step began
	ousted bool
}

func (q *handshakeQueue) procs() int { return cmp.Or(q.processors, runtime.GOMAXPROCS(0)) }

func (l *Loop) queueStep(h *handshake, begun bool) {
	q := &l.handshakes
	q.mu.Lock()
	if begun {
		q.begun.push(h)
	} else {
		q.fresh.push(h)
	}
	q.mu.Unlock()
	l.startSteps()
}

// next finishes what is begun before it begins more, so that under overload some handshakes succeed.
func (q *handshakeQueue) next() *handshake {
	switch {
	case q.begun.len > 0:
		return q.begun.pop()
	case q.fresh.len > 0:
		return q.fresh.pop()
	}
	return nil
}

func (q *handshakeQueue) waiting() bool { return q.begun.len+q.fresh.len > 0 }

// startSteps fills the free places. Any goroutine may call it.
func (l *Loop) startSteps() {
	q := &l.handshakes
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.waiting() && len(q.workers) < max(q.procs()-1, 1) {
		w, first := &stepWorker{since: l.now()}, q.next()
		q.workers = append(q.workers, w)
		l.spawn(func() { l.runSteps(w, first) })
	}
	if q.waiting() && !q.supervised {
		q.supervised = true
		l.spawn(l.superviseSteps)
	}
}

func (l *Loop) runSteps(w *stepWorker, h *handshake) {
	q := &l.handshakes
	defer func() { // also if a callback ends the goroutine
		q.mu.Lock()
		defer q.mu.Unlock()
		q.oust(w)
	}()
	var share processorShare
	for h != nil {
		h.step()
		// On a lone processor, a loop that is asleep gets to hear of its timers only when nothing else can run.
		handBack := q.procs() == 1 && l.stats.clock.sleeping()
		if q.procs() == 1 && !handBack {
			share.yield()
		}
		q.mu.Lock()
		if h = nil; !w.ousted && !handBack {
			h, w.since = q.next(), l.now()
		}
		if h == nil {
			q.oust(w)
		}
		q.mu.Unlock()
	}
}

func (q *handshakeQueue) oust(w *stepWorker) {
	w.ousted = true
	for i, other := range q.workers {
		if other == w {
			q.workers = append(q.workers[:i], q.workers[i+1:]...)
			return
		}
	}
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

// superviseSteps keeps callbacks that block from holding up the queue, for as long as there is one.
func (l *Loop) superviseSteps() {
	q := &l.handshakes
	for more := true; more; {
		time.Sleep(stepCheck)
		idle := l.idleProcessors()
		q.mu.Lock()
		placed := len(q.workers)
		for i := placed - 1; i >= 0; i-- {
			w := q.workers[i]
			if lasted := l.now() - w.since; lasted >= longestStepCheck || lasted >= stepCheck && idle > 0 {
				idle--
				q.oust(w)
			}
		}
		more = q.waiting()
		q.supervised = more
		freed := len(q.workers) < placed
		q.mu.Unlock()
		// A place that was handed back is left for the loop, if that is about to wake and fill it.
		if waking := l.stats.clock.sleeping() && l.inbox.waiting.Load(); freed || !waking {
			l.startSteps()
		}
	}
}

// idleProcessors returns how many of the steps' processors have nothing to run.
func (l *Loop) idleProcessors() int {
	q := &l.handshakes
	places := max(q.procs()-1, 1)
	if q.processors != 0 {
		return places // simulated time passes only when all are
	}
	samples := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	others := int(samples[0].Value.Uint64()+samples[1].Value.Uint64()) - 1
	if !l.stats.clock.sleeping() {
		others--
	}
	return places - others
}
