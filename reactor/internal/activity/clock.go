// Package activity adds up the time that a loop spends at work and asleep.
package activity

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Clock has the time that a loop has run, and how much of that it has slept. The loop starts and stops its
// stopwatches, and any goroutine may read them. The zero value is stopped.
type Clock struct {
	Run   Stopwatch
	Sleep Stopwatch // runs until the loop works again, which may be well after it was woken

	mu         sync.Mutex    // of the readers alone
	busy, idle time.Duration // the most that Read has returned
}

// Read returns the totals up to now. The loop may overtake a reader, so Read sees to it that no total ever falls.
func (c *Clock) Read(now time.Duration) (busy, idle time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	slept := c.Sleep.total(now)
	c.busy, c.idle = max(c.busy, c.Run.total(now)-slept), max(c.idle, slept)
	return c.busy, c.idle
}

// A Stopwatch adds up periods in one word, so that it needs no lock. The lowest bit says whether it is running.
// The other bits hold the sum of the times at which it was stopped, less those at which it was started.
type Stopwatch struct{ word atomic.Int64 }

// Running reports whether it has been started, and not stopped since.
func (s *Stopwatch) Running() bool { return s.word.Load()&1 != 0 }

// Start begins a period, unless it is running.
func (s *Stopwatch) Start(now time.Duration) {
	if !s.Running() {
		s.word.Add(1 - 2*int64(now))
	}
}

// Stop ends the period, if it is running.
func (s *Stopwatch) Stop(now time.Duration) {
	if s.Running() {
		s.word.Add(2*int64(now) - 1)
	}
}

func (s *Stopwatch) total(now time.Duration) time.Duration {
	word := time.Duration(s.word.Load())
	return word>>1 + word&1*now
}
