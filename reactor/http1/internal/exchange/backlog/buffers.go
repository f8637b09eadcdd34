package backlog

import "github.com/evloop/evloop/reactor"

const (
	// smallBuffer is the largest buffer that a queue keeps when it is empty.
	smallBuffer = 4 << 10
	// maxSpareBuffer is the largest buffer that is kept at all.
	maxSpareBuffer = 128 << 10
)

// Buffers is what the queues of one loop share.
type Buffers struct {
	Loop  *reactor.Loop
	large []byte // one buffer that the queues take turns with
}

// grow moves a body to the large buffer, if it needs room for n more bytes and that buffer is free.
func (p *Buffers) grow(body []byte, n int) []byte {
	if size := len(body) + n; size > smallBuffer && size > cap(body) && size <= cap(p.large) {
		body, p.large = append(p.large[:0], body...), nil
	}
	return body
}

// shrink empties a body that has been sent, and takes its buffer if that is large.
func (p *Buffers) shrink(body []byte) []byte {
	if cap(body) <= smallBuffer {
		return body[:0]
	}
	if cap(body) <= maxSpareBuffer && cap(body) > cap(p.large) {
		p.large = body
	}
	return nil
}
