package exchange

import (
	"slices"
	"unsafe"
)

// A queue is the part of a body that has been written and not yet passed on. Most bodies are only bytes.
// Long strings and ranges of files are not copied in: they are parts, each with its place among the bytes.
type queue struct {
	bytes []byte
	parts []part
	from  int   // how many of bytes have been passed on
	first int   // how many of parts have
	size  int64 // of all that is left
	held  int   // the memory that the parts hold
	spent int   // and what the first one no longer needs, but cannot free before its end
}

// A part is a string or a range of a file.
type part struct {
	at   int // how many of the queue's bytes come before it
	text string
	file *fileRange
}

func (q *queue) empty() bool { return q.from == len(q.bytes) && q.first == len(q.parts) }

// buffered returns how much of the queue is in memory.
func (q *queue) buffered() int { return len(q.bytes) - q.from + q.held }

func (q *queue) memory() int { return cap(q.bytes) + q.held + q.spent }

func (q *queue) add(buffers *pool, p []byte) {
	if len(q.bytes)+len(p) > cap(q.bytes) {
		q.compact()
		q.bytes = buffers.grow(q.bytes, len(p))
	}
	q.bytes, q.size = append(q.bytes, p...), q.size+int64(len(p))
}

func (q *queue) addString(s string) {
	if s == "" {
		return
	}
	q.compact()
	q.parts = append(q.parts, part{at: len(q.bytes), text: s})
	q.size, q.held = q.size+int64(len(s)), q.held+len(s)
}

func (q *queue) addFile(file *fileRange) {
	q.compact()
	q.parts = append(q.parts, part{at: len(q.bytes), file: file})
	q.size += file.left
}

// compact forgets what has been passed on, once that is most of the queue. So a queue that is never quite empty
// does not grow, and nothing is moved more than once on average.
func (q *queue) compact() {
	if q.first > len(q.parts)/2 {
		q.parts, q.first = slices.Delete(q.parts, 0, q.first), 0
	}
	if q.from > len(q.bytes)/2 {
		for i := range q.parts {
			q.parts[i].at -= q.from
		}
		q.bytes, q.from = slices.Delete(q.bytes, 0, q.from), 0
	}
}

// share turns the bytes into a string, which a connection need not copy. Their buffer is never used again.
func (q *queue) share() {
	if len(q.parts) == 0 {
		text := unsafe.String(&q.bytes[q.from], len(q.bytes)-q.from)
		*q = queue{parts: []part{{text: text}}, size: q.size, held: len(text), spent: cap(q.bytes) - len(text)}
	}
}

// plain returns the bytes that come before any part, and whether they are all that the queue has.
func (q *queue) plain() (bytes []byte, isAll bool) {
	if q.first == len(q.parts) {
		return q.bytes[q.from:], true
	}
	return q.bytes[q.from:q.parts[q.first].at], false
}

// frontPart returns the part that comes next, or nil if that is bytes or nothing.
func (q *queue) frontPart() *part {
	if q.first == len(q.parts) || q.parts[q.first].at != q.from {
		return nil
	}
	return &q.parts[q.first]
}

// frontFile returns the range that comes next, or nil if something else does.
func (q *queue) frontFile() *fileRange {
	if p := q.frontPart(); p != nil {
		return p.file
	}
	return nil
}

// waitsForDisk reports whether what comes next is being read from the disk.
func (q *queue) waitsForDisk() bool {
	file := q.frontFile()
	return file != nil && file.reader != nil && file.reader.Waiting()
}

// takeFile removes the range that comes next, and returns it.
func (q *queue) takeFile() *fileRange {
	file := q.frontFile()
	q.size -= file.left
	q.dropFrontPart()
	return file
}

func (q *queue) dropFrontPart() {
	q.parts[q.first] = part{}
	q.first, q.spent = q.first+1, 0
}

// front returns what comes next, as bytes or as text. It returns neither if the queue is empty, or if a file has to
// come from the disk first. In that case x is advanced when it has.
func (q *queue) front(x *Exchange) (bytes []byte, text string, err error) {
	for file := q.frontFile(); file != nil && file.left == 0; file = q.frontFile() {
		q.takeFile().finish(x, nil)
	}
	switch p := q.frontPart(); {
	case p == nil:
		bytes, _ = q.plain()
	case p.file == nil:
		text = p.text
	default:
		before := p.file.memory()
		bytes, err = p.file.peek(x)
		q.held += p.file.memory() - before
	}
	return bytes, text, err
}

// endsWithFront reports whether no part follows what front returns, not even an empty one.
func (q *queue) endsWithFront() bool {
	return q.first == len(q.parts) || q.frontPart() != nil && q.first == len(q.parts)-1
}

// discard removes n of the bytes that front or plain has returned.
func (q *queue) discard(x *Exchange, n int) {
	if n == 0 {
		return
	}
	q.size -= int64(n)
	switch p := q.frontPart(); {
	case p == nil:
		q.from += n
	case p.file == nil:
		p.text, q.held, q.spent = p.text[n:], q.held-n, q.spent+n
		if p.text == "" {
			q.dropFrontPart()
		}
	default:
		p.file.discard(n)
		if file := p.file; file.left == 0 {
			q.held -= file.memory()
			q.dropFrontPart()
			file.finish(x, nil)
		}
	}
	if q.empty() {
		q.drop(x, nil)
	}
}

// drop empties the queue. The files that are left in it are told cause.
func (q *queue) drop(x *Exchange, cause error) {
	for ; q.first < len(q.parts); q.dropFrontPart() {
		if file := q.parts[q.first].file; file != nil {
			file.finish(x, cause)
		}
	}
	q.bytes, q.parts = x.server.pool.shrink(q.bytes), q.parts[:0]
	q.from, q.first, q.size, q.held = 0, 0, 0, 0
}
