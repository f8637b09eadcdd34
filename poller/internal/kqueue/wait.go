//go:build unix

package kqueue

import (
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// longestTimeout is accepted by every kernel. macOS refuses much longer ones.
const longestTimeout = 24 * time.Hour

// An Event reports one ready descriptor.
type Event struct {
	Token uint64
	Ready Filter
	// Failed means that the descriptor has an error, or could not be watched. Ready is then Read|Write.
	Failed bool

	fd int
}

// batch is the result of the wait in progress.
type batch struct {
	events []Event
	room   int
	woken  bool
}

// Poll returns at most room events, one for each descriptor, without sleeping.
// They are valid until the next Poll or Wait.
func (q *Queue) Poll(room int) (events []Event, woken bool, err error) {
	return q.Wait(room, time.Unix(0, 0))
}

// Wait is like Poll, but sleeps until there is an event, a Wake, or the deadline
// has passed. The zero deadline means no deadline.
func (q *Queue) Wait(room int, deadline time.Time) (events []Event, woken bool, err error) {
	if len(q.raw) < room {
		q.raw = make([]Kevent, room)
	}
	q.batch = batch{events: q.batch.events[:0], room: room}
	q.changes = q.changes[:0]
	for done := false; !done && err == nil; {
		done, err = q.exchange(deadline)
	}
	for _, ev := range q.batch.events {
		q.entries[ev.fd].slot = 0
	}
	return q.batch.events, q.batch.woken, err
}

// exchange calls the kernel once, and reports whether the wait is over.
func (q *Queue) exchange(deadline time.Time) (done bool, err error) {
	if !q.batch.hasNews() {
		q.gatherChanges()
	}
	room := q.batch.room - len(q.batch.events)
	if room == 0 {
		return true, nil
	}
	timeout := timeoutUntil(deadline)
	if q.batch.hasNews() {
		timeout = 0
	}

	n, err := q.kernel.Kevent(q.changes, q.raw[:room], timeout)
	if errors.Is(err, unix.EINTR) {
		return false, nil // Not every kernel says that the changes were applied. Repeating them is harmless.
	}
	if errors.Is(err, unix.ETIMEDOUT) {
		n, err = 0, nil
	}
	if err != nil {
		return false, os.NewSyscallError("kevent", err)
	}
	q.changes = q.changes[:0]

	for _, ev := range q.raw[:n] {
		q.receive(ev)
	}
	switch {
	case n > 0 && q.raw[0].Flags&Error != 0:
		return false, nil // A call that has errors to report neither waits nor collects events.
	case n == room && len(q.batch.events) == 0:
		return false, nil // The caller's events may be waiting behind our own.
	}
	return q.batch.hasNews() || timeout == 0 || timeoutUntil(deadline) == 0, nil
}

func (b *batch) hasNews() bool { return len(b.events) > 0 || b.woken }

func timeoutUntil(deadline time.Time) time.Duration {
	if deadline.IsZero() {
		return Forever
	}
	return min(max(time.Until(deadline), 0), longestTimeout)
}

// gatherChanges builds the change list. An error with no room in the event list would fail
// the call and skip the later changes, so those beyond that room are applied one by one, in order.
func (q *Queue) gatherChanges() {
	for _, fd := range q.stale {
		e := &q.entries[fd]
		e.stale = false
		q.changes = e.appendChanges(q.changes, fd)
	}
	q.stale = q.stale[:0]

	applied := 0
	for ; len(q.changes)-applied > q.batch.room-len(q.batch.events); applied++ {
		c := q.changes[applied]
		if errno, failed := errors.AsType[unix.Errno](change(q.kernel, c)); failed {
			c.Flags, c.Errno = Error, errno
			q.receive(c)
		}
	}
	q.changes = slices.Delete(q.changes, 0, applied)
}

// receive adds what one entry of the kernel's event list means to the batch.
func (q *Queue) receive(ev Kevent) {
	if q.waker.consume(ev) {
		q.batch.woken = true
		return
	}
	e := q.lookup(ev.Ident)
	switch {
	case e == nil:
	case ev.Flags&Error != 0 && ev.Errno == unix.ENOENT: // a filter that was to be deleted has gone already
	case ev.Flags&Error != 0:
		if q.refuse(ev.Ident, ev.Filter) {
			q.report(ev.Ident, Read|Write, true)
		}
	case ev.Flags&EOF != 0 && ev.Errno != 0:
		q.report(ev.Ident, Read|Write, true)
	case ev.Flags&EOF != 0 && ev.Filter == Read && e.watchReader:
		q.report(ev.Ident, e.interest, false) // This may be all that a pipe's writer is told.
	case e.interest&ev.Filter != 0:
		q.report(ev.Ident, ev.Filter, false) // On the write filter, EOF is not the end of our input.
	case e.watchReader:
		// Input that nobody wants, on a pipe that runs both ways, would end every wait.
		e.watchReader = false
		q.markStale(ev.Ident)
	}
}

// report merges the two filters of a descriptor into one event.
func (q *Queue) report(fd int, ready Filter, failed bool) {
	b, e := &q.batch, &q.entries[fd]
	if e.slot == 0 {
		if len(b.events) == b.room {
			return // Only refusals can overflow, and they are repeated.
		}
		b.events = append(b.events, Event{Token: e.token, fd: fd})
		e.slot = int32(len(b.events))
	}
	ev := &b.events[e.slot-1]
	ev.Ready |= ready
	ev.Failed = ev.Failed || failed
}
