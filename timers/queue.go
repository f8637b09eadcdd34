package timers

import (
	"iter"
	"time"
)

// maxCatchUp bounds the postponed entries that one call of Next moves, and so its running time.
const maxCatchUp = 256

// An Entry is a place in a Queue, usually a field of the caller's own timer. The zero value
// is ready to be set. While it is queued it must not be copied, or given to another Queue.
type Entry[T any] struct {
	Value T

	key key // the truth; the entry's slot may still hold an earlier one
	pos int // index in the heap plus one; 0 if it is not queued
}

// Queued reports whether e has been set, and has neither fallen due nor been cancelled since.
func (e *Entry[T]) Queued() bool { return e.pos != 0 }

// Deadline returns the deadline that e was last given.
func (e *Entry[T]) Deadline() time.Duration { return e.key.deadline }

// A Queue orders entries by deadline. The zero value is an empty queue.
// It belongs to one goroutine at a time.
type Queue[T any] struct {
	heap heap[T]
	sets uint64 // calls of Set so far
}

// Len returns the number of queued entries.
func (q *Queue[T]) Len() int { return len(q.heap) }

// Set queues e for deadline, or moves it there, behind all entries with the same deadline.
func (q *Queue[T]) Set(e *Entry[T], deadline time.Duration) {
	q.sets++
	old := e.key
	e.key = key{deadline: deadline, order: q.sets}
	switch {
	case !e.Queued():
		q.heap.push(e)
	case deadline < old.deadline && e.key.before(q.heap[e.pos-1].key):
		q.heap.up(e.pos-1, slot[T]{e.key, e})
	}
	// Postponing is the common move, as for an idle timeout, and costs nothing here:
	// the slot catches up if it ever reaches the front.
}

// Cancel takes e out of the queue, and reports whether it was in it.
func (q *Queue[T]) Cancel(e *Entry[T]) bool {
	if !e.Queued() {
		return false
	}
	q.heap.remove(e)
	return true
}

// Next returns the earliest deadline, or false if the queue is empty. After hundreds of entries
// at the front have been postponed it may return an earlier time rather than stall; never a later one.
func (q *Queue[T]) Next() (deadline time.Duration, ok bool) {
	if len(q.heap) == 0 {
		return 0, false
	}
	for i := 0; i < maxCatchUp && q.heap[0].postponed(); i++ {
		q.heap.catchUp()
	}
	return q.heap[0].deadline, true
}

// Due removes and yields, earliest first, the entries whose deadline is at or before now.
// The loop's body may set and cancel entries. The pass ends when it meets one that was set
// after it began, so an entry that keeps setting itself cannot prolong it.
func (q *Queue[T]) Due(now time.Duration) iter.Seq[*Entry[T]] {
	return func(yield func(*Entry[T]) bool) {
		for last := q.sets; len(q.heap) > 0 && q.heap[0].deadline <= now; {
			if q.heap.catchUp() {
				continue
			}
			e := q.heap[0].entry
			if e.key.order > last {
				return
			}
			q.heap.remove(e)
			if !yield(e) {
				return
			}
		}
	}
}
