package inspect

import (
	"cmp"
	"runtime"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	// reportsPerMinute keeps a peer that can cause a stall from filling the log with stacks.
	reportsPerMinute = 10

	// A stall that goes on is looked at again, after a wait that doubles from the first to the last of these.
	firstFollowUp = 2 * time.Second
	lastFollowUp  = time.Minute

	// manyGoroutines is where a dump pauses the process for about as long as a short stall does.
	// From there on, only a stall that lasts until its follow-up is logged with its stack.
	manyGoroutines = 20_000

	// While a page shows a stall, its stack is taken again after lookEvery. If that pauses the
	// process for long, the wait is restPerLook times the pause instead.
	lookEvery   = 500 * time.Millisecond
	restPerLook = 50
)

// A logBudget counts a loop's reports in the present minute.
type logBudget struct {
	minuteBegan     time.Duration
	logged, skipped int
}

func (b *logBudget) renew(now time.Duration) {
	if b.logged == 0 || now-b.minuteBegan >= time.Minute {
		b.minuteBegan, b.logged = now, 0
	}
}

// report logs a new stall if the budget allows. One that lasts is logged whatever the budget,
// but the further that is overdrawn, the longer it has to last.
func (w *watchdog) report(s *stall, now time.Duration) {
	w.mu.Lock()
	w.budget.renew(now)
	overdrawn := w.budget.logged - reportsPerMinute
	if overdrawn >= 0 {
		w.budget.skipped++
	}
	w.mu.Unlock()

	var logged *stack
	if overdrawn < 0 {
		if runtime.NumGoroutine() < manyGoroutines {
			logged = w.takeStack(s)
		}
		w.log(s, logged, now)
	}
	w.followUp(s, logged, firstFollowUp<<min(max(overdrawn, 0), 8))
}

// followUp looks at s again after wait, and logs it unless it is still at the stack that was logged.
func (w *watchdog) followUp(s *stall, logged *stack, wait time.Duration) {
	time.AfterFunc(min(wait, lastFollowUp), func() {
		if w.heldSince() != s.began {
			return
		}
		now := w.tracer.now()
		w.judge(s.began, now)
		if w.current.Load() != s {
			return // it has another cause by now, and has been reported anew
		}
		if taken := w.takeStack(s); taken != nil && (logged == nil || taken.place != logged.place) {
			logged = taken
			w.log(s, taken, now)
		}
		w.followUp(s, logged, min(2*wait, lastFollowUp))
	})
}

// lookAgain keeps the stack of an ongoing stall current for a page that is showing it.
// However many pages ask, they share the stacks that are taken.
func (w *watchdog) lookAgain() {
	s := w.ongoing()
	if s == nil || !w.looking.TryLock() {
		return
	}
	defer w.looking.Unlock()
	if w.tracer.now() >= w.nextLook.load() {
		w.takeStack(s)
	}
}

// takeStack returns nil if the loop has gone on meanwhile, as the stack would then blame the wrong function.
func (w *watchdog) takeStack(s *stall) *stack {
	began := w.tracer.now()
	site, _ := w.tracer.running()
	taken := stackOf(cmp.Or(w.tracer.task.Load(), w.tracer.goroutine.Load()))
	now := w.tracer.now()
	w.nextLook.store(now + max(lookEvery, restPerLook*(now-began)))
	if taken == nil || w.heldSince() != s.began {
		return nil
	}
	s.seen.Store(&sighting{at: now, site: site, stack: taken})
	return taken
}

// log writes a warning, with how many stalls got none at first since the last. taken may be nil.
func (w *watchdog) log(s *stall, taken *stack, now time.Duration) {
	w.mu.Lock()
	w.budget.renew(now)
	w.budget.logged++
	skipped := w.budget.skipped
	w.budget.skipped = 0
	w.mu.Unlock()

	message := "evloop: a callback is blocking the loop"
	if s.cause == starved {
		message = "evloop: starvation: ticks or microtasks keep the loop from turning"
	}
	site := s.seen.Load().site
	log := seam.Inside(w.tracer.loop).Queued(w.config.logger()).With("loop", w.tracer.id, "callback", site.name(), "kind", kindNames[site.kind], "held", now-s.began)
	if skipped > 0 {
		log = log.With("skipped", skipped)
	}
	if taken != nil {
		if taken.culprit != "" {
			log = log.With("in", taken.culprit)
		}
		log = log.With("stack", taken.text)
	}
	log.Warn(message)
}
