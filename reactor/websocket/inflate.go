package websocket

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"sync"
	"unicode/utf8"

	"github.com/evloop/evloop/reactor"
)

const (
	// A message that is larger than one of these, as it arrives or as it is inflated, goes on in jobs.
	largestPayloadOnLoop  = 32 << 10
	largestInflatedOnLoop = 128 << 10
	// largestRoomOnLoop is the most that the loop allocates for one.
	largestRoomOnLoop = 512 << 10
	// inflatedPerTurn is how much one connection has inflated on the loop before it lets the others go.
	inflatedPerTurn = 256 << 10
	// messageCost is how many bytes could be inflated in the time that it takes to begin a message.
	messageCost = 256
	// inflaterSize is about what a flate reader holds.
	inflaterSize = 48 << 10
	// mostStreams bounds the DEFLATE streams in one message. Two bytes can end one, and the next costs a copy of the window.
	mostStreams = 1 << 14
)

const (
	// finalBlock is an empty block that ends a stream.
	finalBlock = "\x01" + syncMarker
	// payloadEnd is the marker that the sender left off, and then a final block in case the sender had none.
	payloadEnd = syncMarker + finalBlock
)

// An inflation turns one compressed message back. It is not used by the loop while a job has it.
type inflation struct {
	source bytes.Reader
	reader io.Reader // a flate.Resetter

	op      opcode
	history []byte
	out     []byte // a step fills its capacity
	room    int    // the capacity that out is to have; the loop may read it during a job
	streams int
	ended   bool // the reader has come to the end of a stream, and a message may have several
	done    bool
	err     error
	cancel  context.CancelFunc // of the latest job
}

var spareInflations = sync.Pool{New: func() any {
	in := new(inflation)
	in.reader = flate.NewReader(&in.source)
	return in
}}

// inflate delivers the compressed message that the decoder holds, or pauses until a job has inflated it.
func (c *Conn) inflate(u unit) error {
	z, held, size := c.compression, &c.decoder.held, len(u.payload)
	copy(held.extend(len(payloadEnd), size+len(payloadEnd)), payloadEnd)
	in := spareInflations.Get().(*inflation)
	*in = inflation{reader: in.reader, op: u.op, history: z.history, done: size == 0}
	in.source.Reset(held.bytes())
	in.restart()
	z.inflation = in

	for size <= largestPayloadOnLoop && !in.ended && c.makeRoom(size, largestInflatedOnLoop) {
		in.step()
	}
	if in.over() {
		return c.deliverInflated()
	}
	c.pause(forInflating)
	c.inflateInJobs(size)
	return nil
}

// makeRoom prepares a step, unless the message is over or has reached most bytes. The room grows in steps
// so that the loop's account can follow it, and never goes more than one byte past the limit.
func (c *Conn) makeRoom(payload, most int) bool {
	z := c.compression
	in, had := z.inflation, len(z.inflation.out)
	if had > c.decoder.limit() && in.err == nil {
		in.err = c.decoder.tooLarge()
	}
	if in.over() || had >= most {
		return false
	}
	if had == cap(in.out) {
		in.room = 1 + min(trust*max(had, payload, smallestBuffer), c.decoder.limit(), most-1)
		if in.room > largestRoomOnLoop {
			z.inflated.release() // The job takes the memory, once the account has had its say.
			return true
		}
		z.inflated.extend(in.room-had, in.room)
		in.out = z.inflated.bytes()[:had:in.room]
	}
	return true
}

func (c *Conn) inflateInJobs(payload int) {
	in := c.compression.inflation
	if c.ending != nil || !c.makeRoom(payload, math.MaxInt) {
		c.resume(forInflating)
		return
	}
	c.updateCharge()
	ctx, cancel := context.WithCancel(context.Background())
	in.cancel = cancel
	reactor.Work(ctx, c.Loop(), in.fill, func(_ struct{}, err error) {
		switch {
		case c.compression.inflation != in: // the connection has ended
		case err != nil:
			c.fail(err) // The job may still be running, so in is not used again.
			c.resume(forInflating)
		default:
			c.inflateInJobs(payload)
		}
	})
}

// deliverInflated ends an inflation that no job has.
func (c *Conn) deliverInflated() error {
	z := c.compression
	in := z.inflation
	op, msg, err := in.op, in.out[:len(in.out):len(in.out)], in.err
	in.source.Reset(nil)
	in.history, in.out, z.inflation = nil, nil, nil
	spareInflations.Put(in)
	c.decoder.held.release()
	z.inflated.release()
	switch {
	case c.ending != nil:
		return nil
	case err != nil:
		return err
	case z.peerKeepsContext:
		z.history = slide(z.history, msg)
	}
	c.deliver(op, msg)
	z.inflatedThisRead += len(msg) + messageCost
	if z.inflatedThisRead >= inflatedPerTurn {
		c.rc.Yield()
	}
	return nil
}

// slide appends more to window, and keeps what later data may refer to.
func slide(window, more []byte) []byte {
	more = more[max(0, len(more)-largestWindow):]
	kept := copy(window, window[max(0, len(window)+len(more)-largestWindow):])
	return append(window[:kept], more...)
}

func (in *inflation) over() bool { return in.done || in.err != nil }

// restart begins a stream, which may refer to all that came before it.
func (in *inflation) restart() {
	window := in.out
	if len(in.out) < largestWindow {
		window = in.history
		if len(in.out) > 0 {
			window = slide(bytes.Clone(in.history), in.out)
		}
	}
	_ = in.reader.(flate.Resetter).Reset(&in.source, window) // It never fails.
	in.ended = false
	in.streams++
}

// fill is a job that takes steps until out is full.
func (in *inflation) fill(ctx context.Context) (struct{}, error) {
	if cap(in.out) < in.room && ctx.Err() == nil {
		in.out = append(make([]byte, 0, in.room), in.out...)
	}
	for !in.over() && len(in.out) < cap(in.out) && ctx.Err() == nil {
		if in.ended {
			in.restart()
		}
		in.step()
		runtime.Gosched() // The loop may need this processor.
	}
	return struct{}{}, ctx.Err()
}

// step inflates up to a window's worth.
func (in *inflation) step() {
	n, err := in.reader.Read(in.out[len(in.out):cap(in.out)])
	in.out = in.out[:len(in.out)+n]
	// A stream may end within the payload, with the marker (if the sender's empty block was final), or with our final block.
	left := in.source.Len()
	atBoundary := left >= len(payloadEnd) || left == len(finalBlock) || left == 0
	anotherFollows := left > len(payloadEnd)+1 // One byte is just the start of the empty block that ends a message.
	switch {
	case err == nil:
	case !errors.Is(err, io.EOF) || !atBoundary:
		in.err = violation("a compressed message is corrupt")
	case anotherFollows && in.streams == mostStreams:
		in.err = fmt.Errorf("%w (the limit is %d final blocks)", ErrTooLarge, mostStreams)
	case anotherFollows:
		in.ended = true
	case in.op == opText && !utf8.Valid(in.out):
		in.err = ErrInvalidUTF8
	default:
		in.done = true
	}
}
