package inspect

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const keptStalls = 20

type cause uint8

const (
	blocked cause = iota // by one callback
	starved              // by ticks or microtasks that keep coming
)

var causeNames = [...]string{blocked: "blocked", starved: "starvation"}

// A stall is one time that the loop was held past the threshold.
type stall struct {
	cause cause
	began time.Duration
	ended moment
	seen  atomic.Pointer[sighting] // the latest
}

// A sighting is where a held loop was at one moment.
type sighting struct {
	at    time.Duration
	site  *site
	stack *stack // nil if none was taken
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

	looking  sync.Mutex // held while a stack is taken for the page
	nextLook moment     // when the page may take another

	mu     sync.Mutex // guards admitting a stall, and the budget; the loop never takes it
	budget logBudget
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
	if s := w.ongoing(); s != nil && s.began == began {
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
	s := &stall{cause: blocked, began: began}
	s.seen.Store(&sighting{at: now, site: site})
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

// admit keeps s, unless it is known. A slow tick can still turn out to be
// the first of many, and the last of many can get stuck.
func (w *watchdog) admit(s *stall) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.current.Load()
	kept := slices.Clone(w.stalls())
	if last != nil && last.began == s.began {
		if last.cause == s.cause {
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

// ongoing returns the stall that holds the loop now, or nil.
func (w *watchdog) ongoing() *stall {
	if s := w.current.Load(); s != nil && s.ended.load() == none {
		return s
	}
	return nil
}

// stalls returns the latest, oldest first.
func (w *watchdog) stalls() []*stall {
	if kept := w.kept.Load(); kept != nil {
		return *kept
	}
	return nil
}
