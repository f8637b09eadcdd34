package reactor

import (
	"sync/atomic"
	"time"

	"github.com/evloop/evloop/reactor/internal/activity"
)

// Stats are a loop's counters. Each is exact, but they are not all read at the same instant.
type Stats struct {
	// Totals since New.
	Iterations   uint64        // turns begun
	Callbacks    uint64        // calls of the user's functions and handlers
	Opened       uint64        // sockets accepted, connected or adopted
	Refused      uint64        // clients turned away at ListenConfig.MaxConns
	Shed         uint64        // connections dropped to stay within WithMemoryLimit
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
	busy, idle := c.clock.Read(l.now())
	return Stats{
		Iterations:   c.iterations.Load(),
		Callbacks:    c.callbacks.Load(),
		Opened:       c.opened.Load(),
		Refused:      c.refused.Load(),
		Shed:         c.shed.Load(),
		BytesRead:    c.bytesRead.Load(),
		BytesWritten: c.bytesWritten.Load(),
		Busy:         busy,
		Idle:         idle,
		Conns:        int(c.conns.Load()),
		Listeners:    int(c.listeners.Load()),
		Watchers:     int(c.watchers.Load()),
		Timers:       int(c.timers.Load()),
		Jobs:         l.jobs.Len() + int(c.shutdownHolds.Load()),
		Holds:        int(c.holds.Load()),
		Queued:       c.queued.Load(),
		Held:         l.account.Held(),
	}
}

func (l *Loop) busyTime() time.Duration {
	busy, _ := l.stats.clock.Read(l.now())
	return busy
}

type counters struct {
	iterations, callbacks, opened, refused, shed, bytesRead, bytesWritten atomic.Uint64
	conns, listeners, watchers, timers, holds, shutdownHolds, queued      atomic.Int64

	clock activity.Clock
}
