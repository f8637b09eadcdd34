package inspect

import (
	"sync/atomic"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// sharedCounts lets other goroutines see the counts, which only the loop may take.
type sharedCounts struct {
	ticks, microtasks, immediates, closes, pending, posts      atomic.Int64
	timers, conns, listeners, watchers, idleHooks, jobs, holds atomic.Int64

	// The loop's own: what was published last.
	last   seam.Counts
	packed gauges
}

func (s *sharedCounts) publish(c *seam.Counts) {
	if *c == s.last {
		return
	}
	update(&s.ticks, c.Ticks)
	update(&s.microtasks, c.Microtasks)
	update(&s.immediates, c.Immediates)
	update(&s.closes, c.Closes)
	update(&s.pending, c.Pending)
	update(&s.posts, c.Posts)
	update(&s.timers, c.Timers)
	update(&s.conns, c.Conns)
	update(&s.listeners, c.Listeners)
	update(&s.watchers, c.Watchers)
	update(&s.idleHooks, c.IdleHooks)
	update(&s.jobs, c.Jobs)
	update(&s.holds, c.Holds)
	s.last, s.packed = *c, packGauges(c)
}

// update spares the store, which costs far more than the load.
func update(shared *atomic.Int64, n int) {
	if shared.Load() != int64(n) {
		shared.Store(int64(n))
	}
}

func (s *sharedCounts) read() map[string]int64 {
	return map[string]int64{
		"ticks": s.ticks.Load(), "microtasks": s.microtasks.Load(), "immediates": s.immediates.Load(),
		"closes": s.closes.Load(), "pending": s.pending.Load(), "posts": s.posts.Load(),
		"timers": s.timers.Load(), "conns": s.conns.Load(), "listeners": s.listeners.Load(),
		"watchers": s.watchers.Load(), "idleHooks": s.idleHooks.Load(), "jobs": s.jobs.Load(), "holds": s.holds.Load(),
	}
}

// gauges returns what was published last. Any goroutine may call it.
func (s *sharedCounts) gauges() gauges {
	load := func(n *atomic.Int64) int { return int(n.Load()) }
	return packGauges(&seam.Counts{
		Ticks: load(&s.ticks), Microtasks: load(&s.microtasks), Immediates: load(&s.immediates), Closes: load(&s.closes),
		Timers: load(&s.timers), Conns: load(&s.conns), Listeners: load(&s.listeners), Watchers: load(&s.watchers), Jobs: load(&s.jobs),
	})
}

// gauges are the counts that the replay shows, packed for the ring. One that does not fit stays at its highest value.
type gauges struct{ queues, outside uint64 }

const (
	queueBits, queueMax     = 16, 1<<16 - 1
	outsideBits, outsideMax = 21, 1<<21 - 1
)

func packGauges(c *seam.Counts) (g gauges) {
	for i, n := range [...]int{c.Ticks, c.Microtasks, c.Immediates, c.Closes} {
		g.queues |= uint64(min(n, queueMax)) << (i * queueBits)
	}
	for i, n := range [...]int{c.Timers, c.Conns + c.Listeners + c.Watchers, c.Jobs} {
		g.outside |= uint64(min(n, outsideMax)) << (i * outsideBits)
	}
	return g
}

// unpack returns ticks, microtasks, immediates, closes, timers, sockets and jobs.
func (g gauges) unpack() (counts [7]uint64) {
	for i := range 4 {
		counts[i] = g.queues >> (i * queueBits) & queueMax
	}
	for i := range 3 {
		counts[4+i] = g.outside >> (i * outsideBits) & outsideMax
	}
	return counts
}
