package websocket

import "weak"

const (
	smallestBuffer = 128
	// trust is how many times the bytes that have arrived we reserve for a frame that promises more.
	trust = 4
	// largestSpare is the most that is used again for a much smaller message.
	largestSpare = 64 << 10
)

// A buffer holds a message while it arrives and while the handler has it. Its memory never serves another
// connection, so a handler that keeps a message too long cannot leak it. Between messages the collector
// may take the memory, so an idle connection holds none and a busy one allocates none.
type buffer struct {
	inUse *[]byte
	spare weak.Pointer[[]byte]
}

func (b *buffer) bytes() []byte {
	if b.inUse == nil {
		return nil
	}
	return *b.inUse
}

// extend adds n bytes to the end, and returns them. promised is the length that the peer says it will reach.
func (b *buffer) extend(n, promised int) []byte {
	if b.inUse == nil {
		if spare := b.spare.Value(); spare != nil && (cap(*spare) <= largestSpare || cap(*spare)/trust <= promised) {
			*spare, b.inUse = (*spare)[:0], spare
		}
	}
	had := b.bytes()
	length := len(had) + n
	if b.inUse == nil || length > cap(had) {
		size := promised
		if length < promised/trust {
			size = length * trust
		}
		b.replace(size)
	}
	*b.inUse = (*b.inUse)[:length]
	return (*b.inUse)[len(had):]
}

// replace moves the content to new memory. That at least doubles, so that many small fragments are not copied over and over.
func (b *buffer) replace(size int) {
	had := b.bytes()
	larger := append(make([]byte, 0, max(size, 2*len(had), smallestBuffer)), had...)
	b.inUse, b.spare = &larger, weak.Make(&larger)
}

// release ends the life of the content.
func (b *buffer) release() { b.inUse = nil }
