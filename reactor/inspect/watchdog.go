package inspect

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// reportsPerMinute keeps a peer that can cause a stall from filling the log with stacks.
	reportsPerMinute = 10
	keptStalls       = 20
)

type cause uint8

const (
	blocked cause = iota // by one callback
	starved              // by ticks or microtasks that keep coming
)

var causeNames = [...]string{blocked: "blocked", starved: "starvation"}

// A stall is one time that the loop was held past the threshold.
type stall struct {
	cause cause
	site  *site
	began time.Duration
	ended moment
	stack atomic.Pointer[stack] // nil if it was not taken
}

// A watchdog has no goroutine, only a timer. A callback starts the timer if it is not running,
// and it runs on only while it finds the loop held, so a loop that sleeps has none.
type watchdog struct {
	tracer *tracer
	config *Config

	armed   atomic.Bool
	timer   atomic.Pointer[time.Timer]
	current atomic.Pointer[stall] // the latest
	kept    atomic.Pointer[[]*stall]
	totals  [len(causeNames)]atomic.Uint64

	mu              sync.Mutex // guards the log's budget; the loop never takes it
	minuteBegan     time.Duration
	logged, skipped int
}

// arm must follow the publishing of a callback that has begun.
func (w *watchdog) arm() {
	if !w.armed.Load() && w.armed.CompareAndSwap(false, true) {
		w.checkIn(w.config.Threshold)
	}
}

func (w *watchdog) checkIn(d time.Duration) { w.timer.Store(time.AfterFunc(d, w.check)) }

func (w *watchdog) stop() {
	if timer := w.timer.Load(); timer != nil {
		timer.Stop()
	}
}

// released is called by the loop when the callback, or the run of ticks, that began then is over.
func (w *watchdog) released(began time.Duration) {
	if s := w.current.Load(); s != nil && s.began == began && s.ended.load() == none {
		s.ended.store(w.tracer.now())
	}
}

// heldSince returns when the current run of ticks or the current callback began, or none.
func (w *watchdog) heldSince() time.Duration {
	if began := w.tracer.ticksBegan.load(); began != none {
		return began
	}
	return w.tracer.entered.load()
}

func (w *watchdog) check() {
	now := w.tracer.now()
	began := w.heldSince()
	if held := max(now-began, 0); began != none && held < w.config.Threshold {
		w.checkIn(w.config.Threshold - held)
		return
	}
	// A callback that begins from here on arms it again; one that has just begun could not.
	w.armed.Store(false)
	switch w.heldSince() {
	case none:
	case began:
		w.judge(began, now)
	default:
		w.arm()
	}
}

// judge finds out what has held the loop since began.
func (w *watchdog) judge(began, now time.Duration) {
	site, entered := w.tracer.running()
	s := &stall{cause: blocked, site: site, began: began}
	switch {
	case w.tracer.lastTick.load()-began >= max((now-began)/2, 1):
		s.cause = starved // they were still coming in the second half, so no single one is to blame
	case entered == none:
		return // the ticks are over, and the loop is at its own work, such as sending what they wrote
	}
	if w.heldSince() == began && w.admit(s) {
		w.report(s, now)
	}
}

// admit keeps s, unless it is known. A slow tick can still turn out to be the first of many.
func (w *watchdog) admit(s *stall) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.current.Load()
	kept := slices.Clone(w.stalls())
	if last != nil && last.began == s.began {
		if last.cause >= s.cause {
			return false
		}
		kept = kept[:len(kept)-1]
	}
	kept = append(kept[max(len(kept)+1-keptStalls, 0):], s)
	w.kept.Store(&kept)
	w.totals[s.cause].Add(1)
	w.current.Store(s)
	if w.heldSince() != s.began {
		s.ended.store(w.tracer.now()) // the loop went on before it could see s
	}
	return true
}

// stalls returns the latest, oldest first.
func (w *watchdog) stalls() []*stall {
	if kept := w.kept.Load(); kept != nil {
		return *kept
	}
	return nil
}

func (w *watchdog) report(s *stall, now time.Duration) {
	skipped, ok := w.spendBudget(now)
	if !ok {
		return
	}
	message := "evloop: a callback is blocking the loop"
	if s.cause == starved {
		message = "evloop: starvation: ticks or microtasks keep the loop from turning"
	}
	log := w.config.logger().With("loop", w.tracer.id, "callback", s.site.name(), "kind", kindNames[s.site.kind], "held", now-s.began)
	if skipped > 0 {
		log = log.With("skipped", skipped)
	}
	// A stack that was taken after the loop went on would blame the wrong function.
	if taken := stackOf(cmp.Or(w.tracer.task.Load(), w.tracer.goroutine.Load())); taken != nil && w.heldSince() == s.began {
		s.stack.Store(taken)
		if taken.culprit != "" {
			log = log.With("in", taken.culprit)
		}
		log = log.With("stack", taken.text)
	}
	log.Warn(message)
}

// spendBudget reports whether a stall may be logged, and how many were not since the last that was.
func (w *watchdog) spendBudget(now time.Duration) (skipped int, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.logged == 0 || now-w.minuteBegan >= time.Minute {
		w.minuteBegan, w.logged = now, 0
	}
	if w.logged == reportsPerMinute {
		w.skipped++
		return 0, false
	}
	w.logged++
	skipped, w.skipped = w.skipped, 0
	return skipped, true
}
