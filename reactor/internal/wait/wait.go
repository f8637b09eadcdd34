// Package wait lets a goroutine other than the loop's block until something changes or a deadline passes.
// It serves the blocking faces of the loop, such as a net.Conn or the body of a net/http request.
package wait

import (
	"context"
	"os"
	"sync"
	"time"
)

// A Deadline is the time at which waits give up, as with [net.Conn.SetDeadline]. Any goroutine may
// use it, also while others wait. The zero value is no deadline.
type Deadline struct {
	mu    sync.Mutex
	at    time.Time
	given bool
	moved Change
}

// Set replaces the deadline, also for the waits in progress. The zero time means none.
func (d *Deadline) Set(at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at, d.given = at, true
	d.moved.Announce()
}

// Get returns the deadline, and whether Set has been called, if only with the zero time.
func (d *Deadline) Get() (at time.Time, given bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.at, d.given
}

// Passed reports whether there is a deadline, and it is over.
func (d *Deadline) Passed() bool {
	at, _ := d.Get()
	return !at.IsZero() && time.Until(at) <= 0
}

// Wait blocks until it can receive from signal. It fails with [os.ErrDeadlineExceeded] if the
// deadline passes first, and with the cause of ctx if that ends first.
func (d *Deadline) Wait(ctx context.Context, signal <-chan struct{}) error {
	for {
		expired, moved := d.watch()
		select {
		case <-signal:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-expired:
			return os.ErrDeadlineExceeded
		case <-moved:
		}
	}
}

func (d *Deadline) watch() (expired <-chan time.Time, moved <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.at.IsZero() {
		expired = time.After(time.Until(d.at))
	}
	return expired, d.moved.Next()
}

// A Change is a signal for any number of waiting goroutines. The lock that guards the
// state which they wait for must guard it too. The zero value is ready to use.
type Change struct{ next chan struct{} }

// Next returns a channel that the next Announce closes.
func (c *Change) Next() <-chan struct{} {
	if c.next == nil {
		c.next = make(chan struct{})
	}
	return c.next
}

// Announce wakes all who wait. It costs nothing if there are none.
func (c *Change) Announce() {
	if c.next != nil {
		close(c.next)
		c.next = nil
	}
}
