package reactor

import (
	"sync"
	"sync/atomic"
	"time"
)

// Stats are a loop's counters. Each is exact, but they are not all read at the same instant.
type Stats struct {
	// Totals since New.
	Iterations   uint64        // turns begun
	Callbacks    uint64        // calls of the user's functions and handlers
	Opened       uint64        // sockets accepted, connected or adopted
	Refused      uint64        // clients turned away at ListenConfig.MaxConns
	Shed         uint64        // connections closed for WithMemoryLimit
	BytesRead    uint64        // from connections' sockets, so with TLS's overhead
	BytesWritten uint64        // to connections' sockets, likewise
	Busy         time.Duration // time spent running, other than waiting in the poll
	Idle         time.Duration // time spent waiting in the poll

	// What there is now, referenced or not.
	Conns     int // including those that are opening or closing
	Listeners int
	Watchers  int
	Timers    int // the user's timeouts and intervals that are waiting
	Jobs      int // given to Work, waiting or running, and holds of HoldShutdown
	Holds     int
	Queued    int64 // bytes in all output queues; a shared string counts in each
	Held      int64 // bytes of memory held for peers, as WithMemoryLimit counts them
}

// Stats returns the loop's counters. Any goroutine may call it, also while the loop is stuck or closed.
func (l *Loop) Stats() Stats {
	c := &l.stats
	spent := c.clock.read(l.now())
	return Stats{
		Iterations:   c.iterations.Load(),
		Callbacks:    c.callbacks.Load(),
		Opened:       c.opened.Load(),
		Refused:      c.refused.Load(),
		Shed:         c.shed.Load(),
		BytesRead:    c.bytesRead.Load(),
		BytesWritten: c.bytesWritten.Load(),
		Busy:         spent[busy],
		Idle:         spent[idle],
		Conns:        int(c.conns.Load()),
		Listeners:    int(c.listeners.Load()),
		Watchers:     int(c.watchers.Load()),
		Timers:       int(c.timers.Load()),
		Jobs:         int(c.jobs.Load() + c.shutdownHolds.Load()),
		Holds:        int(c.holds.Load()),
		Queued:       c.queued.Load(),
		Held:         l.account.Held(),
	}
}

func (l *Loop) busyTime() time.Duration { return l.stats.clock.read(l.now())[busy] }

type counters struct {
	iterations, callbacks, opened, refused, shed, bytesRead, bytesWritten  atomic.Uint64
	conns, listeners, watchers, timers, jobs, holds, shutdownHolds, queued atomic.Int64

	clock activityClock
}

type activity uint8

const (
	stopped activity = iota
	busy
	idle
	activities
)

// An activityClock adds up the time of each activity, including the one that is going on.
type activityClock struct {
	mu      sync.Mutex
	current activity
	since   time.Duration
	spent   [activities]time.Duration
}

func (c *activityClock) enter(next activity, now time.Duration) {
	c.mu.Lock()
	c.advance(now)
	c.current = next
	c.mu.Unlock()
}

func (c *activityClock) read(now time.Duration) [activities]time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(now)
	return c.spent
}

// sleeping is true until the loop runs again, which may be well after it was woken.
func (c *activityClock) sleeping() bool { return c.now() == idle }

func (c *activityClock) now() activity {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// advance ignores a time that another goroutine has overtaken, so that no total ever falls.
func (c *activityClock) advance(now time.Duration) {
	if now > c.since {
		c.spent[c.current] += now - c.since
		c.since = now
	}
}
