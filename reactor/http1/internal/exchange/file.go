package exchange

import (
	"os"
	"sync"

	"github.com/evloop/evloop/reactor/internal/disk"
)

// filePiece is how much of a file is read at a time.
const filePiece = 32 << 10

var filePieces = sync.Pool{New: func() any { return new([filePiece]byte) }}

// A fileRange is a part of a file in a reply's body. A stream that has its connection to itself has the kernel send
// it. For any other, and for a filter, it is read piece by piece, so that a failure costs only this reply.
type fileRange struct {
	file   *os.File
	offset int64
	left   int64 // what has not been passed on
	done   func(error)

	reader *disk.Range // nil until the first read
	piece  *[filePiece]byte
	unsent []byte // the part of piece that has not been passed on
}

func (f *fileRange) memory() int {
	if f.reader == nil {
		return 0
	}
	return filePiece + f.reader.Held()
}

// peek returns the next bytes. If they have to come from the disk it returns none, and x is advanced when they have.
func (f *fileRange) peek(x *Exchange) ([]byte, error) {
	if f.reader == nil {
		f.reader, f.piece = disk.Open(x.server.loop, f.file, f.offset, f.left, x.OnReady), filePieces.Get().(*[filePiece]byte)
	}
	if len(f.unsent) > 0 {
		return f.unsent, nil
	}
	n, err := f.reader.Read(f.piece[:])
	f.unsent = f.piece[:n]
	return f.unsent, err
}

func (f *fileRange) discard(n int) { f.unsent, f.left = f.unsent[n:], f.left-int64(n) }

// finish tells the file's owner, later, that it is no longer needed.
func (f *fileRange) finish(x *Exchange, cause error) {
	done := func() {
		if f.done != nil {
			f.done(cause)
		}
	}
	if f.reader == nil {
		x.server.loop.NextTick(done)
		return
	}
	filePieces.Put(f.piece)
	f.reader.Close(done)
}
