// Package activity adds up the time that a loop spends at work and asleep.
package activity

import (
	"sync"
	"time"
)

// A State is what a loop is doing.
type State uint8

// The states.
const (
	Stopped State = iota
	Busy
	Idle // waiting in the poll, until the loop runs again, which may be well after it was woken
)

// A Clock has the time of each State, including the one that is going on.
// Any goroutine may use it. The zero value is Stopped.
type Clock struct {
	mu      sync.Mutex
	current State
	since   time.Duration
	spent   [4]time.Duration // by State; a power of two, which spares a bounds check
}

// Enter says that next begins now.
func (c *Clock) Enter(next State, now time.Duration) {
	c.mu.Lock()
	c.advance(now)
	c.current = next
	c.mu.Unlock()
}

// Read returns the totals up to now.
func (c *Clock) Read(now time.Duration) (busy, idle time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(now)
	return c.spent[Busy], c.spent[Idle]
}

// State returns what was last entered.
func (c *Clock) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// advance ignores a time that another goroutine has overtaken, so that no total ever falls.
func (c *Clock) advance(now time.Duration) {
	if now > c.since {
		c.spent[c.current%4] += now - c.since
		c.since = now
	}
}
