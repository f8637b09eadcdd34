package buffer

import "unsafe"

const (
	// largestChunk keeps a long queue in pieces that can be freed as they are sent.
	largestChunk = 64 << 10
	// largestJoined is the length up to which a queue is moved to stay in one piece, which is cheaper to send.
	// It is that of a full TLS record, so each record of a longer queue lies in one chunk, and need not be copied together.
	largestJoined = 16 << 10
	// smallestShare is the length from which a string is cheaper to refer to than to copy.
	smallestShare = 2 << 10
)

// A Queue holds bytes on their way out, first in, first out. The zero value is empty.
type Queue struct {
	last *chunk // chunks form a ring, so last.next is the first
	size int
}

// Len returns the number of bytes held.
func (q *Queue) Len() int { return q.size }

// Cap returns the memory that they take up, with shared strings in full. It leaves out
// the little room that a chunk may have in front of a shared string.
func (q *Queue) Cap() int {
	if q.last == nil {
		return 0
	}
	return q.last.next.start + q.size + q.last.room()
}

// Write appends a copy of data.
func (q *Queue) Write(p *Pool, data []byte) {
	if len(data) == 0 {
		return
	}
	if q.last == nil {
		c := p.get(min(len(data), largestChunk))
		c.next, q.last = c, c
	}
	q.size += len(data)
	if c := q.last; c.room() >= len(data) {
		c.data = append(c.data, data...)
		return
	}
	q.spill(p, data)
}

// spill appends data, for which the last chunk is too small. The caller has counted it in q.size.
func (q *Queue) spill(p *Pool, data []byte) {
	if c := q.last; c.next == c && !c.shared && cap(c.data) < largestJoined {
		q.last = nil
		q.link(p.get(min(2*q.size, largestJoined)))
		q.last.data = append(q.last.data, c.bytes()...)
		p.put(c)
	}
	for len(data) > 0 {
		switch c := q.last; {
		case c.shared:
			q.link(p.get(min(len(data), largestChunk)))
		case c.room() == 0:
			// Doubling keeps a run of small writes in few chunks.
			q.link(p.get(min(max(len(data), 2*cap(c.data)), largestChunk)))
		}
		n := min(len(data), q.last.room())
		q.last.data = append(q.last.data, data[:n]...)
		data = data[n:]
	}
}

// WriteString appends s, without copying it if it is large.
func (q *Queue) WriteString(p *Pool, s string) {
	data := unsafe.Slice(unsafe.StringData(s), len(s))
	if len(s) < smallestShare {
		q.Write(p, data)
		return
	}
	q.size += len(s)
	q.link(p.share(data))
}

// Take moves all of other to the end of q.
func (q *Queue) Take(other *Queue) {
	if other.last == nil {
		return
	}
	if q.last != nil {
		q.last.next, other.last.next = other.last.next, q.last.next
	}
	q.last, q.size = other.last, q.size+other.size
	*other = Queue{}
}

func (q *Queue) link(c *chunk) {
	if q.last == nil {
		c.next = c
	} else {
		c.next, q.last.next = q.last.next, c
	}
	q.last = c
}

// Front returns the first piece of a queue that is not empty. It must not be written to.
func (q *Queue) Front() []byte { return q.last.next.bytes() }

// Peek returns the first len(scratch) bytes, or all if there are fewer, in one piece. It copies them into scratch
// only if they lie in several chunks. The queue must not be empty, and the result must not be written to.
func (q *Queue) Peek(scratch []byte) []byte {
	size := min(q.size, len(scratch))
	if front := q.Front(); len(front) >= size {
		return front[:size]
	}
	for c, n := q.last.next, 0; n < size; c = c.next {
		n += copy(scratch[n:size], c.bytes())
	}
	return scratch[:size]
}

// Pieces appends the first pieces to dst, up to its capacity, and returns their total length.
func (q *Queue) Pieces(dst [][]byte) (pieces [][]byte, size int) {
	for c := q.last; size < q.size && len(dst) < cap(dst); {
		c = c.next
		dst = append(dst, c.bytes())
		size += len(c.bytes())
	}
	return dst, size
}

// Discard drops the first n bytes.
func (q *Queue) Discard(p *Pool, n int) {
	q.size -= n
	for n > 0 {
		c := q.last.next
		left := len(c.data) - c.start
		if n < left {
			c.start += n
			return
		}
		n -= left
		if c == q.last {
			q.last = nil
		} else {
			q.last.next = c.next
		}
		p.put(c)
	}
}
