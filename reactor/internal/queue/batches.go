package queue

import "iter"

// Batches gives out its items a batch at a time, and within a batch the latest first. The zero value is empty.
type Batches[T any] struct {
	waiting []T
	current []T // what is left of the batch in progress
}

// Len returns the number of items.
func (b *Batches[T]) Len() int { return len(b.waiting) + len(b.current) }

// Push adds item to the next batch.
func (b *Batches[T]) Push(item T) { b.waiting = append(b.waiting, item) }

// Next yields the rest of a batch that was interrupted, or else all that has been pushed so far.
func (b *Batches[T]) Next() iter.Seq[T] {
	return func(yield func(T) bool) {
		if len(b.current) == 0 {
			b.current, b.waiting = b.waiting, b.current
		}
		for last := len(b.current) - 1; last >= 0; last-- {
			item := b.current[last]
			clear(b.current[last:])
			b.current = b.current[:last]
			if !yield(item) {
				return
			}
		}
		if cap(b.current) > largestKept {
			b.current = nil
		}
	}
}
