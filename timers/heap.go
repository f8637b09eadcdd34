package timers

import "time"

const (
	// arity 4 halves the depth of a binary heap, and a node's children lie side by side in memory.
	arity = 4
	// minCapacity is the size below which the heap is not worth shrinking.
	minCapacity = 64
)

type key struct {
	deadline time.Duration
	order    uint64
}

func (k key) before(other key) bool {
	return k.deadline < other.deadline || k.deadline == other.deadline && k.order < other.order
}

// A slot repeats its entry's key, so that comparing never follows a pointer.
type slot[T any] struct {
	key
	entry *Entry[T]
}

type heap[T any] []slot[T]

func (h *heap[T]) push(e *Entry[T]) {
	n := len(*h)
	if n == cap(*h) {
		h.resize(max(2*n, minCapacity))
	}
	*h = (*h)[:n+1]
	h.up(n, slot[T]{e.key, e})
}

func (h *heap[T]) remove(e *Entry[T]) {
	s := *h
	i, n := e.pos-1, len(s)-1
	e.pos = 0
	last := s[n]
	s[n] = slot[T]{}
	s = s[:n]
	*h = s

	switch {
	case i == n:
	case i > 0 && last.before(s[(i-1)/arity].key):
		s.up(i, last)
	default:
		s.down(i, last)
	}
	if cap(s) > minCapacity && n < cap(s)/4 {
		h.resize(cap(s) / 2)
	}
}

func (h *heap[T]) resize(capacity int) {
	*h = append(make(heap[T], 0, capacity), *h...)
}

// postponed reports whether the slot's entry has been given a later key since the slot was placed.
func (s *slot[T]) postponed() bool { return s.entry.key.order != s.order }

// catchUp moves the front slot to where it belongs if its entry has been postponed.
func (h heap[T]) catchUp() (moved bool) {
	if !h[0].postponed() {
		return false
	}
	e := h[0].entry
	h.down(0, slot[T]{e.key, e})
	return true
}

// up puts s at i or above it.
func (h heap[T]) up(i int, s slot[T]) {
	for i > 0 {
		parent := (i - 1) / arity
		if !s.before(h[parent].key) {
			break
		}
		h.place(i, h[parent])
		i = parent
	}
	h.place(i, s)
}

// down puts s at i or below it.
func (h heap[T]) down(i int, s slot[T]) {
	for {
		first := arity*i + 1
		if first >= len(h) {
			break
		}
		least := first
		for child := first + 1; child < min(first+arity, len(h)); child++ {
			if h[child].before(h[least].key) {
				least = child
			}
		}
		if !h[least].before(s.key) {
			break
		}
		h.place(i, h[least])
		i = least
	}
	h.place(i, s)
}

func (h heap[T]) place(i int, s slot[T]) {
	h[i] = s
	s.entry.pos = i + 1
}
