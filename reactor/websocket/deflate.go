package websocket

import (
	"bytes"
	"compress/flate"
	"context"
	"runtime"
	"slices"
	"sync"
)

const (
	// smallestDeflated is the least that can gain from being compressed on its own.
	smallestDeflated = 32
	// largestDeflatedOnLoop takes about half a millisecond.
	largestDeflatedOnLoop = 64 << 10
	// deflaterSize is about what a flate.Writer holds.
	deflaterSize = 1 << 20
)

// syncMarker ends flushed data, and is left off a message (RFC 7692, section 7.2.1).
const syncMarker = "\x00\x00\xff\xff"

// A method is a way to compress a message on its own.
type method uint8

const (
	withMatches method = iota // refers back up to 32 KiB
	huffmanOnly               // never refers back, and so fits any window
	methods
)

func (z *compression) methodFor(size int) method {
	if z.window < largestWindow && size > z.window {
		return huffmanOnly
	}
	return withMatches
}

type deflater struct {
	writer *flate.Writer
	out    bytes.Buffer
	stale  bool // what the writer remembers is not what the peer last inflated
}

// spareDeflaters, by method, serve all connections that keep no context.
var spareDeflaters = [methods]sync.Pool{
	withMatches: {New: func() any { return newDeflater(flate.BestSpeed) }},
	huffmanOnly: {New: func() any { return newDeflater(flate.HuffmanOnly) }},
}

func newDeflater(level int) *deflater {
	d := new(deflater)
	d.writer, _ = flate.NewWriter(&d.out, level) // The level is valid.
	return d
}

func borrowDeflater(m method) *deflater { return spareDeflaters[m].Get().(*deflater) }

func (d *deflater) giveBack(m method) {
	d.stale = true
	if d.out.Cap() > 4*largestDeflatedOnLoop {
		d.out = bytes.Buffer{}
	}
	spareDeflaters[m].Put(d)
}

// deflate returns a message's payload, which is valid until the next call. It gives up if ctx ends.
func (d *deflater) deflate(ctx context.Context, msg []byte) ([]byte, error) {
	if d.stale {
		d.writer.Reset(&d.out)
		d.stale = false
	}
	d.out.Reset()
	for piece := range slices.Chunk(msg, largestDeflatedOnLoop) {
		if len(piece) < len(msg) {
			runtime.Gosched() // This is a job, and the loop may need its processor.
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		_, _ = d.writer.Write(piece) // A bytes.Buffer does not fail.
	}
	_ = d.writer.Flush()
	return d.out.Bytes()[:d.out.Len()-len(syncMarker)], nil
}

// sendDeflated compresses msg on the loop if it is small and none is ahead of it.
func (c *Conn) sendDeflated(op opcode, msg []byte) error {
	z := c.compression
	switch {
	case z.backlogSize() > 0 || len(msg) > largestDeflatedOnLoop:
		return c.addToBacklog(waitingMessage{framed: newFramed(op, msg)})
	case len(msg) < smallestDeflated:
		return c.writeFrame(op, msg)
	case z.keepsContext:
		if z.deflater == nil {
			z.deflater = newDeflater(contextLevel)
			c.updateCharge()
		}
		payload, _ := z.deflater.deflate(context.Background(), msg)
		return c.writeFrame(op|compressedBit, payload)
	}
	method := z.methodFor(len(msg))
	d := borrowDeflater(method)
	defer d.giveBack(method)
	if payload, _ := d.deflate(context.Background(), msg); len(payload) < len(msg) {
		return c.writeFrame(op|compressedBit, payload)
	}
	return c.writeFrame(op, msg)
}
