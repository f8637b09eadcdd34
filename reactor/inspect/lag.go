package inspect

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/evloop/evloop/reactor"
)

var lagBounds = [...]time.Duration{
	10 * time.Microsecond, 25 * time.Microsecond, 50 * time.Microsecond,
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// peakWindow is longer than the page waits between readings, so that it misses no peak.
const peakWindow = 500 * time.Millisecond

// A lagHistogram counts turns by their lag: the time from the return of one poll to the next poll,
// which is the longest that a socket or a timer can have waited to be noticed.
type lagHistogram struct {
	buckets [len(lagBounds) + 1]atomic.Uint64 // not cumulative; the last has no bound
	sum     atomic.Int64

	// The greatest lags of the latest two windows, by the window's parity.
	peaks [2]struct{ window, lag atomic.Int64 }
}

func (h *lagHistogram) observe(lag, now time.Duration) {
	i := 0
	for i < len(lagBounds) && lag > lagBounds[i] {
		i++
	}
	h.buckets[i].Add(1)
	h.sum.Add(int64(lag))

	window := int64(now / peakWindow)
	if peak := &h.peaks[window&1]; peak.window.Load() != window {
		peak.lag.Store(int64(lag))
		peak.window.Store(window)
	} else if int64(lag) > peak.lag.Load() {
		peak.lag.Store(int64(lag))
	}
}

func (h *lagHistogram) counts() []uint64 {
	counts := make([]uint64, len(h.buckets))
	for i := range counts {
		counts[i] = h.buckets[i].Load()
	}
	return counts
}

// recentPeak returns the greatest lag of this window and the one before.
func (h *lagHistogram) recentPeak(now time.Duration) (lag time.Duration) {
	for i := range h.peaks {
		if peak := &h.peaks[i]; peak.window.Load() >= int64(now/peakWindow)-1 {
			lag = max(lag, time.Duration(peak.lag.Load()))
		}
	}
	return lag
}

// utilisation turns a loop's totals into a recent share. Its readers keep it going, so that
// nothing has to tick; the loop never touches it.
type utilisation struct {
	mu           sync.Mutex
	older, newer reactor.Stats
}

// read returns the share of time spent awake since a reading that is at least a second old.
func (u *utilisation) read(now reactor.Stats) float64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	if now.Busy+now.Idle-u.newer.Busy-u.newer.Idle >= time.Second {
		u.older, u.newer = u.newer, now
	}
	busy, idle := now.Busy-u.older.Busy, now.Idle-u.older.Idle
	if busy <= 0 || idle < 0 {
		return 0
	}
	return float64(busy) / float64(busy+idle)
}
