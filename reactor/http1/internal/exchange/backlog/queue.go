// Package backlog holds the part of a reply's body that has been written, and not yet passed on: bytes, shared
// strings and ranges of files, in their order. It belongs to the loop's goroutine.
package backlog

import (
	"slices"
	"unsafe"
)

// A Queue is one body's backlog, and its zero value is empty. Most bodies are only bytes.
// Long strings and ranges of files are not copied in: they are parts, each with its place among the bytes.
type Queue struct {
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
	file *Range
}

// Len returns how much body is left.
func (q *Queue) Len() int64 { return q.size }

// Empty reports whether nothing is left, not even an empty range.
func (q *Queue) Empty() bool { return q.from == len(q.bytes) && q.first == len(q.parts) }

// Buffered returns how much of the queue is in memory.
func (q *Queue) Buffered() int { return len(q.bytes) - q.from + q.held }

// Memory returns how much memory the queue keeps alive.
func (q *Queue) Memory() int { return cap(q.bytes) + q.held + q.spent }

// Add adds a copy of p.
func (q *Queue) Add(buffers *Buffers, p []byte) {
	if len(q.bytes)+len(p) > cap(q.bytes) {
		q.compact()
		q.bytes = buffers.grow(q.bytes, len(p))
	}
	q.size += int64(len(p))
	q.bytes = append(q.bytes, p...)
}

// AddString adds s without copying it.
func (q *Queue) AddString(s string) {
	if s == "" {
		return
	}
	q.compact()
	q.parts = append(q.parts, part{at: len(q.bytes), text: s})
	q.size, q.held = q.size+int64(len(s)), q.held+len(s)
}

// AddFile adds a range of a file.
func (q *Queue) AddFile(file *Range) {
	q.compact()
	q.parts = append(q.parts, part{at: len(q.bytes), file: file})
	q.size += file.Left
}

// compact forgets what has been passed on, once that is most of the queue. So a queue that is never quite empty
// does not grow, and nothing is moved more than once on average.
func (q *Queue) compact() {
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

// ShareIfLarge turns a buffer that is too large to be used again into a string, which a connection need not copy.
func (q *Queue) ShareIfLarge() {
	if len(q.bytes) > maxSpareBuffer && len(q.parts) == 0 {
		q.share()
	}
}

func (q *Queue) share() {
	text := unsafe.String(&q.bytes[q.from], len(q.bytes)-q.from)
	*q = Queue{parts: []part{{text: text}}, size: q.size, held: len(text), spent: cap(q.bytes) - len(text)}
}

// Plain returns the bytes that come before any part, and whether they are all that the queue has.
func (q *Queue) Plain() (bytes []byte, isAll bool) {
	if q.first == len(q.parts) {
		return q.bytes[q.from:], true
	}
	return q.bytes[q.from:q.parts[q.first].at], false
}

// frontPart returns the part that comes next, or nil if that is bytes or nothing.
func (q *Queue) frontPart() *part {
	if q.first == len(q.parts) || q.parts[q.first].at != q.from {
		return nil
	}
	return &q.parts[q.first]
}

// FrontFile returns the range that comes next, or nil if something else does.
func (q *Queue) FrontFile() *Range {
	if p := q.frontPart(); p != nil {
		return p.file
	}
	return nil
}

// WaitsForDisk reports whether what comes next is being read from the disk.
func (q *Queue) WaitsForDisk() bool {
	file := q.FrontFile()
	return file != nil && file.reader != nil && file.reader.Waiting()
}

// TakeFile removes the range that comes next, and returns it.
func (q *Queue) TakeFile() *Range {
	file := q.FrontFile()
	q.size -= file.Left
	q.dropFrontPart()
	return file
}

func (q *Queue) dropFrontPart() {
	q.parts[q.first] = part{}
	q.first, q.spent = q.first+1, 0
}

// Front returns what comes next, as bytes or as text. It returns neither if the queue is empty, or if a file has to
// come from the disk first. In that case w is told when it has.
func (q *Queue) Front(buffers *Buffers, w Waiter) (bytes []byte, text string, err error) {
	for file := q.FrontFile(); file != nil && file.Left == 0; file = q.FrontFile() {
		q.TakeFile().Finish(buffers.Loop, nil)
	}
	switch p := q.frontPart(); {
	case p == nil:
		bytes, _ = q.Plain()
	case p.file == nil:
		text = p.text
	default:
		before := p.file.memory()
		bytes, err = p.file.peek(buffers.Loop, w)
		q.held += p.file.memory() - before
	}
	return bytes, text, err
}

// EndsWithFront reports whether no part follows what Front returns, not even an empty one.
func (q *Queue) EndsWithFront() bool {
	return q.first == len(q.parts) || q.frontPart() != nil && q.first == len(q.parts)-1
}

// Discard removes n of the bytes that Front or Plain has returned.
func (q *Queue) Discard(buffers *Buffers, n int) {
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
		before := p.file.memory()
		p.file.discard(n)
		q.held += p.file.memory() - before
		if file := p.file; file.Left == 0 {
			q.held -= file.memory()
			q.dropFrontPart()
			file.Finish(buffers.Loop, nil)
		}
	}
	if q.Empty() {
		q.Drop(buffers, nil)
	}
}

// Light reports whether the queue has nothing to free, so that Clear can stand for Drop.
func (q *Queue) Light() bool { return len(q.parts) == 0 && cap(q.bytes) <= smallBuffer }

// Clear empties a queue that is Light.
func (q *Queue) Clear() {
	q.bytes = q.bytes[:0]
	q.from, q.size = 0, 0
}

// Drop empties the queue. The files that are left in it are told cause.
func (q *Queue) Drop(buffers *Buffers, cause error) {
	for ; q.first < len(q.parts); q.dropFrontPart() {
		if file := q.parts[q.first].file; file != nil {
			file.Finish(buffers.Loop, cause)
		}
	}
	q.bytes, q.parts = buffers.shrink(q.bytes), q.parts[:0]
	q.from, q.first, q.size, q.held = 0, 0, 0, 0
}
