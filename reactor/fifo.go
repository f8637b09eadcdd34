package reactor

// largestIdleFifo is the capacity above which an emptied fifo gives its memory back.
const largestIdleFifo = 1 << 14

// A fifo is a ring. Items are taken one at a time, so that a callback
// which ends its goroutine leaves the rest in place.
type fifo[T any] struct {
	ring  []T // its length is a power of two
	first int
	len   int
}

func (f *fifo[T]) push(item T) {
	if f.len == len(f.ring) {
		f.grow()
	}
	f.ring[(f.first+f.len)&(len(f.ring)-1)] = item
	f.len++
}

func (f *fifo[T]) grow() {
	ring := make([]T, max(2*len(f.ring), 16))
	n := copy(ring, f.ring[f.first:])
	copy(ring[n:], f.ring[:f.first])
	f.ring, f.first = ring, 0
}

// peek returns the item that pop would.
func (f *fifo[T]) peek() *T { return &f.ring[f.first] }

func (f *fifo[T]) pop() T {
	var zero T
	item := f.ring[f.first]
	f.ring[f.first] = zero
	f.first = (f.first + 1) & (len(f.ring) - 1)
	if f.len--; f.len == 0 {
		f.first = 0
		if len(f.ring) > largestIdleFifo {
			f.ring = nil
		}
	}
	return item
}
