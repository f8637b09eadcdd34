package backlog

import (
	"os"
	"sync"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/disk"
)

// filePiece is how much of a file is read at a time. It is one turn of an HTTP/2 stream, so a piece is usually passed
// on whole. Then all streams can use the same memory in turn, which stays in the processor's cache.
const filePiece = 16 << 10

var filePieces = sync.Pool{New: func() any { return new([filePiece]byte) }}

// A Waiter is told when bytes that had to come from the disk are there.
type Waiter interface{ OnReady() }

// A Range is a part of a file in a reply's body. A stream that has its connection to itself has the kernel send
// it. For any other, and for a filter, it is read piece by piece, so that a failure costs only this reply.
type Range struct {
	File   *os.File
	Offset int64
	Left   int64       // what has not been passed on
	Done   func(error) // may be nil

	reader *disk.Range      // nil until the first read
	piece  *[filePiece]byte // nil while unsent is empty
	unsent []byte           // the part of piece that has not been passed on
}

func (f *Range) memory() (size int) {
	if f.piece != nil {
		size = filePiece
	}
	if f.reader != nil {
		size += f.reader.Held()
	}
	return size
}

// peek returns the next bytes. If they have to come from the disk it returns none, and w is told when they have.
func (f *Range) peek(loop *reactor.Loop, w Waiter) ([]byte, error) {
	if f.reader == nil {
		f.reader = disk.Open(loop, f.File, f.Offset, f.Left, w.OnReady)
	}
	if len(f.unsent) > 0 {
		return f.unsent, nil
	}
	f.piece = filePieces.Get().(*[filePiece]byte)
	n, err := f.reader.Read(f.piece[:])
	f.setUnsent(f.piece[:n])
	return f.unsent, err
}

func (f *Range) discard(n int) {
	f.Left -= int64(n)
	f.setUnsent(f.unsent[n:])
}

// setUnsent gives the piece back once nothing is left in it.
func (f *Range) setUnsent(unsent []byte) {
	f.unsent = unsent
	if len(unsent) == 0 && f.piece != nil {
		filePieces.Put(f.piece)
		f.piece, f.unsent = nil, nil
	}
}

// Finish tells the file's owner, later, that it is no longer needed.
func (f *Range) Finish(loop *reactor.Loop, cause error) {
	done := func() {
		if f.Done != nil {
			f.Done(cause)
		}
	}
	if f.reader == nil {
		loop.NextTick(done)
		return
	}
	f.setUnsent(nil)
	f.reader.Close(done)
}
