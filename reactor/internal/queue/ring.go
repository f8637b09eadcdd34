// Package queue has the queues in which a loop keeps what it is to run.
// Items are taken one at a time, so a callback that ends its goroutine leaves the rest in place.
package queue

// largestKept is the capacity above which an emptied queue gives its memory back.
const largestKept = 1 << 14

// A Ring is a first-in, first-out queue. The zero value is empty.
type Ring[T any] struct {
	items []T // its length is a power of two
	first int
	len   int
}

// Len returns the number of items.
func (r *Ring[T]) Len() int { return r.len }

// Push adds item at the back.
func (r *Ring[T]) Push(item T) {
	if r.len == len(r.items) {
		r.grow()
	}
	r.items[(r.first+r.len)&(len(r.items)-1)] = item
	r.len++
}

func (r *Ring[T]) grow() {
	items := make([]T, max(2*len(r.items), 16))
	n := copy(items, r.items[r.first:])
	copy(items[n:], r.items[:r.first])
	r.items, r.first = items, 0
}

// Peek returns the item that Pop would.
func (r *Ring[T]) Peek() *T { return &r.items[r.first] }

// Pop removes the item at the front. The ring must not be empty.
func (r *Ring[T]) Pop() T {
	var zero T
	item := r.items[r.first]
	r.items[r.first] = zero
	r.len--
	if r.len > 0 {
		r.first = (r.first + 1) & (len(r.items) - 1)
		return item
	}
	r.first = 0
	if len(r.items) > largestKept {
		r.items = nil
	}
	return item
}
