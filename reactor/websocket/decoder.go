package websocket

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
	"unique"
)

// A decoder turns the peer's bytes into messages and control frames.
type decoder struct {
	terms unique.Handle[terms]

	// The message that has arrived in part, and its latest frame.
	held       buffer
	left       int // of the frame's payload
	key        uint32
	op         opcode // opContinuation between messages
	final      bool
	compressed bool
}

func newDecoder(t terms) decoder { return decoder{terms: unique.Make(t)} }

func (d *decoder) limit() int { return d.terms.Value().maxMessage }

// A unit is a whole message or control frame. The zero value is neither.
type unit struct {
	payload    []byte
	op         opcode
	compressed bool
}

// next consumes up to one frame from the start of data, and returns what that completes. It consumes nothing
// if a header or control frame is cut short. A control frame is decoded where it lies, and a message
// in held, which is to be released before the next call.
func (d *decoder) next(data []byte) (u unit, consumed int, err error) {
	if d.left > 0 {
		return d.gather(data, 0)
	}
	h, size, err := d.parseHeader(data)
	if size == 0 {
		return u, 0, err
	}
	if h.op.isControl() {
		end := size + int(h.length)
		if end > len(data) {
			return u, 0, nil
		}
		applyMask(data[size:end], data[size:end], h.key)
		return unit{payload: data[size:end], op: h.op}, end, nil
	}
	if err := d.admit(h); err != nil {
		return u, 0, err
	}
	d.left, d.key, d.final = int(h.length), h.key, h.final
	return d.gather(data, size)
}

// admit decides on a data frame from its header alone.
func (d *decoder) admit(h header) error {
	switch begun := d.op != opContinuation; {
	case begun && h.op != opContinuation:
		return violation("a message begins inside another")
	case !begun && h.op == opContinuation:
		return violation("a continuation frame has no message to continue")
	case !begun:
		d.op, d.compressed = h.op, h.compressed
	}
	room := uint64(d.limit())
	if d.compressed { // what does not compress grows a little
		room = min(room+room/8+uint64(maxControl), math.MaxInt)
	}
	if h.length > room-uint64(len(d.held.bytes())) {
		return d.tooLarge()
	}
	return nil
}

func (d *decoder) tooLarge() error {
	return fmt.Errorf("%w (the limit is %d bytes)", ErrTooLarge, d.limit())
}

// gather adds the payload at data[from:] to the message in progress.
func (d *decoder) gather(data []byte, from int) (u unit, consumed int, err error) {
	piece, had := data[from:][:min(d.left, len(data)-from)], len(d.held.bytes())
	if len(piece) > 0 {
		d.key = applyMask(d.held.extend(len(piece), had+d.left), piece, d.key)
		d.left -= len(piece)
	}
	msg, done := d.held.bytes(), d.left == 0 && d.final
	if d.op == opText && !d.compressed {
		// Bad text fails at its first wrong byte, however much of the frame is still to come.
		end := len(msg)
		if !done {
			end = wholeRunes(msg)
		}
		if !utf8.Valid(msg[wholeRunes(msg[:had]):end]) {
			return u, 0, ErrInvalidUTF8
		}
	}
	if done { // The clip keeps an append from reaching what was there before.
		u, d.op = unit{slices.Clip(msg), d.op, d.compressed}, opContinuation
	}
	return u, from + len(piece), nil
}

// wholeRunes returns the length of p without a last character that further bytes could complete.
func wholeRunes(p []byte) int {
	for i := len(p) - 1; i >= 0 && i > len(p)-utf8.UTFMax; i-- {
		if utf8.RuneStart(p[i]) && !utf8.FullRune(p[i:]) {
			return i
		}
	}
	return len(p)
}
