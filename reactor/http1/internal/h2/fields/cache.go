package fields

import "slices"

const (
	// cachedBlocks is how many blocks each direction of a connection remembers.
	cachedBlocks = 4
	// smallBlock is the memory up to which a remembered block is part of a connection's fixed cost.
	smallBlock = 2 << 10
)

// An Account counts the memory that a peer makes us hold. A negative number gives some back.
type Account interface{ Charge(bytes int) }

// largeBlocks is what a cache knows of the blocks that are not small. Those are the dearest to work on, so they are
// remembered too, but only once the peer seems to repeat them, and on an account.
type largeBlocks struct {
	fieldsSize int32 // of the latest
	charged    int32
}

// admits reports whether to remember a block that takes size bytes, and whose field lines are fieldsSize long.
func (l *largeBlocks) admits(size, fieldsSize int) bool {
	const largest = 1 << 20
	if size <= smallBlock {
		return true
	}
	before := l.fieldsSize
	l.fieldsSize = int32(min(fieldsSize, largest))
	return size <= largest && l.fieldsSize == before
}

// A store is the memory of one place in a cache.
type store struct {
	bytes   []byte
	charged int
}

// reserve returns the memory of s, empty and with room for size bytes.
func (l *largeBlocks) reserve(a Account, s *store, size int) []byte {
	before := s.charged
	if before > 0 && size <= smallBlock {
		*s = store{}
	}
	s.bytes = slices.Grow(s.bytes[:0], size)
	if size > smallBlock {
		s.charged = cap(s.bytes)
	}
	l.charge(a, s.charged-before)
	return s.bytes
}

// release follows the loss of the whole cache.
func (l *largeBlocks) release(a Account) { l.charge(a, -int(l.charged)) }

func (l *largeBlocks) charge(a Account, change int) {
	if change != 0 {
		l.charged += int32(change)
		a.Charge(change)
	}
}

// nextPlace returns the place in a cache to fill next. It may have a store that can be used again.
func nextPlace[T any](cache *[]T, oldest *uint8) *T {
	n := len(*cache)
	switch {
	case n == cachedBlocks:
		n, *oldest = int(*oldest), (*oldest+1)%cachedBlocks
	case n < cap(*cache):
		*cache = (*cache)[:n+1]
	default:
		*cache = append(*cache, *new(T))
	}
	return &(*cache)[n]
}
