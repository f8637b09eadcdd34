package inspect

import (
	"sync/atomic"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/httpstats"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// A moment is a time since the loop's epoch, or none. The loop writes it and anyone may read it.
type moment struct{ plusOne atomic.Int64 }

const none time.Duration = -1

func (m *moment) load() time.Duration   { return time.Duration(m.plusOne.Load() - 1) }
func (m *moment) store(t time.Duration) { m.plusOne.Store(int64(t) + 1) }

// A tracer watches one loop. All that it shares is atomic, so no reader can make the loop wait.
type tracer struct {
	// Fixed once attached.
	id       int
	loop     *reactor.Loop
	probe    seam.Probe
	attached func(*tracer)
	ring     *ring               // nil if nothing is recorded
	http     *httpstats.Recorder // nil for a watchdog alone

	// Written by the loop, read by anyone.
	phase       atomic.Uint32
	site        atomic.Pointer[site] // of the callback that was entered last, or its present owner
	entered     moment               // when the running callback was
	ticksBegan  moment               // when the current run of ticks and microtasks did
	lastTick    moment               // when the latest of them did
	turnBegan   moment               // when the poll last returned, unless the loop is asleep or stopped
	goroutine   atomic.Uint64
	task        atomic.Uint64 // the goroutine that runs in the stead of that one, or 0
	closed      atomic.Bool
	counts      sharedCounts
	spent       [phases]atomic.Int64
	lag         lagHistogram
	sites       siteTable
	watchdog    watchdog
	utilisation utilisation

	// The loop's own.
	timedUntil time.Duration // spent covers the time up to here
	ranInPhase bool
	queued     time.Duration // of the running callback
	parts      parts         // likewise
}

func newTracer(l *reactor.Loop, cfg *Config, attached func(*tracer)) *tracer {
	t := &tracer{loop: l, attached: attached}
	t.watchdog.tracer, t.watchdog.config = t, cfg
	if !cfg.MetricsOnly {
		t.ring = newRing(cfg.Events)
	}
	return t
}

func (t *tracer) now() time.Duration { return time.Since(t.probe.Epoch) }

func (t *tracer) Attach(p seam.Probe) {
	t.probe = p
	t.attached(t)
}

func (t *tracer) HTTPStats() *httpstats.Recorder { return t.http }

func (t *tracer) Detach() {
	t.closed.Store(true)
	t.watchdog.stop()
}

// Phase reads the clock only round the poll and after a phase that ran a callback. The other
// phases take less time than reading it would, and theirs goes to the next phase that is timed.
func (t *tracer) Phase(next seam.Phase) {
	last, timedBefore := seam.Phase(t.phase.Load()), t.timedUntil
	t.endTicks()
	if t.ranInPhase || isEdge(last) || isEdge(next) {
		t.timePhase(last, next)
		if t.ring != nil || isEdge(next) && last != seam.Sleep {
			t.count()
		}
	}
	t.phase.Store(uint32(next))
	if t.ring == nil {
		return
	}
	began := t.timedUntil
	if last == seam.Prepare && next == seam.Poll {
		began = timedBefore // the loop has asked the kernel by the time it announces the poll
	}
	t.ring.add(began, 0, next, t.counts.packed)
}

func isEdge(p seam.Phase) bool { return p == seam.Sleep || p == seam.Poll || p == seam.Stopped }

func (t *tracer) timePhase(last, next seam.Phase) {
	if last == seam.Stopped {
		t.goroutine.Store(goroutineID())
	}
	now := t.now()
	switch {
	case last == seam.Sleep || last == seam.Stopped:
		t.timedUntil = now
	case t.ranInPhase:
		t.charge(last, now)
	default:
		t.charge(seam.Poll, now) // the time went on sending, and on asking the kernel what is ready
	}

	if began := t.turnBegan.load(); began != none && isEdge(next) {
		t.lag.observe(now-began, now)
	}
	switch next {
	case seam.Start, seam.Poll:
		t.turnBegan.store(now)
	case seam.Sleep, seam.Stopped:
		t.turnBegan.store(none)
	}
}

func (t *tracer) charge(p seam.Phase, now time.Duration) {
	t.spent[p].Add(int64(now - t.timedUntil))
	t.timedUntil, t.ranInPhase = now, false
}

func (t *tracer) Enter(c seam.Callback) {
	if s := t.site.Load(); s == nil || !s.is(c.Kind, c.PC, c.Handler) {
		t.site.Store(t.sites.intern(c.Kind, c.PC, c.Handler))
	}
	if c.Queued != seam.Unqueued {
		t.count() // it has left its queue
	}
	now := t.now()
	if !isTick(c.Kind) {
		t.endTicks()
	} else {
		t.lastTick.store(now)
		if t.ticksBegan.load() == none {
			t.ticksBegan.store(now)
		}
	}
	t.ranInPhase, t.queued, t.parts = true, c.Queued, parts{since: now}
	t.entered.store(now)
	t.watchdog.arm()
}

func (t *tracer) Attribute(o seam.Owner) {
	last := t.site.Load()
	if t.entered.load() == none || !o.NewRequest && last.is(last.kind, o.PC, o.Handler) {
		return
	}
	newPart := t.parts.next(o.NewRequest)
	if newPart && t.ring != nil {
		t.parts.end(last, t.now())
	}
	t.site.Store(t.sites.intern(last.kind, o.PC, o.Handler))
}

func (t *tracer) Lend(goroutine uint64) { t.task.Store(goroutine) }

func (t *tracer) Leave() {
	s, entered, phase := t.site.Load(), t.entered.load(), seam.Phase(t.phase.Load())
	t.entered.store(none)
	if !isTick(s.kind) {
		t.watchdog.released(entered)
	}
	if t.ring != nil {
		now := t.now()
		t.parts.end(s, now)
		t.count()
		t.ring.addCallback(entered, now-entered, t.queued, t.parts.slowest.id, phase, t.counts.packed)
	}
	if phase == seam.Prepare {
		t.charge(phase, t.now()) // what follows the last hook is the poll's work
	}
}

func (t *tracer) endTicks() {
	if began := t.ticksBegan.load(); began != none {
		t.ticksBegan.store(none)
		t.watchdog.released(began)
	}
}

// isTick reports whether callbacks of this kind run until there are none left.
func isTick(k seam.Kind) bool { return k == seam.Tick || k == seam.Microtask || k == seam.AfterDrain }

func (t *tracer) count() {
	counts := t.probe.Counts()
	t.counts.publish(&counts)
}

// running returns the callback that is running and when it began, or else the last one and none.
// Any goroutine may call it.
func (t *tracer) running() (*site, time.Duration) {
	for {
		entered, s := t.entered.load(), t.site.Load()
		if t.entered.load() == entered {
			return s, entered
		}
	}
}
