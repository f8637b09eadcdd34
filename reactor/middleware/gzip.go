package middleware

import (
	"compress/flate"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync"
	"sync/atomic"
)

// smallWrite is the size below which writes are gathered, since each run of the compressor adds a few bytes.
const smallWrite = 4 << 10

// The fixed parts of a gzip file (RFC 1952) with no name or date, and an empty last block (RFC 1951).
var (
	gzipHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}
	lastBlock  = []byte{3, 0}
)

// A gzipStream is a gzip.Writer that borrows its compressor for one call at a time. A compressor takes about 1 MiB,
// which is too much to keep for each slow client or quiet stream of events.
type gzipStream struct {
	out     io.Writer
	level   int
	pending []byte
	turn    uint64 // its last use of a compressor; 0 before the first
	sum     uint32
	size    uint32
}

// A compressor that has served nobody else since a stream's last turn still has that stream's recent text to refer to.
type compressor struct {
	deflate *flate.Writer
	out     struct{ io.Writer } // so that it can be changed without a Reset
	turn    uint64
}

var (
	compressors [flate.BestCompression + 2]sync.Pool // by level, from -1
	turns       atomic.Uint64
)

func newGzipStream(out io.Writer, level int) *gzipStream { return &gzipStream{out: out, level: level} }

func (z *gzipStream) Write(p []byte) (int, error) {
	z.sum, z.size = crc32.Update(z.sum, crc32.IEEETable, p), z.size+uint32(len(p))
	if len(z.pending)+len(p) < smallWrite {
		z.pending = append(z.pending, p...)
		return len(p), nil
	}
	return len(p), z.compress(p)
}

// Flush sends all that has been written.
func (z *gzipStream) Flush() error {
	if len(z.pending) == 0 {
		return nil
	}
	return z.compress(nil)
}

func (z *gzipStream) Close() error {
	if z.turn == 0 || len(z.pending) > 0 {
		if err := z.compress(nil); err != nil {
			return err
		}
	}
	trailer := append(make([]byte, 0, len(lastBlock)+8), lastBlock...)
	trailer = binary.LittleEndian.AppendUint32(trailer, z.sum)
	_, err := z.out.Write(binary.LittleEndian.AppendUint32(trailer, z.size))
	return err
}

// compress sends what is pending and then p, as whole blocks.
func (z *gzipStream) compress(p []byte) error {
	if z.turn == 0 {
		if _, err := z.out.Write(gzipHeader); err != nil {
			return err
		}
	}
	pool := &compressors[z.level+1]
	c, found := pool.Get().(*compressor)
	switch {
	case !found:
		c = new(compressor)
		c.deflate, _ = flate.NewWriter(&c.out, z.level) // Compress has checked the level.
	case c.turn != z.turn:
		c.deflate.Reset(&c.out)
	}
	c.out.Writer = z.out
	_, pendingErr := c.deflate.Write(z.pending)
	_, err := c.deflate.Write(p)
	err = errors.Join(pendingErr, err, c.deflate.Flush())

	z.pending, z.turn = nil, turns.Add(1)
	c.out.Writer, c.turn = nil, z.turn
	pool.Put(c)
	return err
}
