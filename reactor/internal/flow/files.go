package flow

import (
	"io"

	"github.com/evloop/evloop/reactor/internal/buffer"
)

// A File is a range of a file that stands in an Output.
type File struct {
	Source io.Reader
	Left   int64

	after buffer.Queue // what was written between this range and the next
	next  *File
}

// A fileQueue exists only while there is a range, which keeps a connection without one small.
type fileQueue struct {
	first, last *File
	unread      int64 // the sum of Left
	behind      int   // the bytes in their queues
}

// WriteFile queues f.
func (o *Output) WriteFile(f *File) {
	if o.files == nil {
		o.files = &fileQueue{first: f}
	} else {
		o.files.last.next = f
	}
	o.files.last = f
	o.files.unread += f.Left
}

// NextFile returns the range that follows Front, or nil.
func (o *Output) NextFile() *File {
	if o.files == nil {
		return nil
	}
	return o.files.first
}

// AdvanceFile notes that n bytes of NextFile have been sent, or added to Front.
func (o *Output) AdvanceFile(n int) {
	o.files.first.Left -= int64(n)
	o.files.unread -= int64(n)
}

// PopFile removes NextFile, and moves what was written after it to Front.
func (o *Output) PopFile() *File {
	q := o.files
	f := q.first
	q.unread -= f.Left
	q.behind -= f.after.Len()
	o.Front.Take(&f.after)
	q.first, f.next = f.next, nil
	if q.first == nil {
		o.files = nil
	}
	return f
}
