package websocket

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"unicode/utf8"

	"github.com/evloop/evloop/reactor"
)

// A Kind says how a message's bytes are meant.
type Kind uint8

// The kinds of message.
const (
	Text   = Kind(opText) // UTF-8; a browser gets a string
	Binary = Kind(opBinary)
)

// String returns "text" or "binary".
func (k Kind) String() string {
	switch k {
	case Text:
		return "text"
	case Binary:
		return "binary"
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// check refuses a message over which the peer would have to close the connection.
func (k Kind) check(msg []byte) error {
	switch {
	case k != Text && k != Binary:
		return violation(k.String() + " is neither Text nor Binary")
	case k == Text && !utf8.Valid(msg):
		return ErrInvalidUTF8
	}
	return nil
}

// Send queues a copy of msg, so the caller may reuse msg at once. It never blocks: watch [Conn.Full].
//
// Text that is not UTF-8 is not sent, and gives [ErrInvalidUTF8]. Once either side has begun to close,
// Send returns [net.ErrClosed]. Past the connection's MaxQueued it aborts the connection, and returns
// [reactor.ErrQueueFull].
func (c *Conn) Send(kind Kind, msg []byte) error {
	if !c.open("websocket.Conn.Send") {
		return net.ErrClosed
	}
	if err := kind.check(msg); err != nil {
		return err
	}
	if c.compression != nil {
		return c.sendDeflated(opcode(kind), msg)
	}
	return c.writeFrame(opcode(kind), msg)
}

// Ping asks the peer to send payload, of at most 125 bytes, back to OnPong. It is for measuring
// the round trip; the keep-alive sends its own. It fails as [Conn.Send] does.
func (c *Conn) Ping(payload []byte) error {
	switch {
	case !c.open("websocket.Conn.Ping"):
		return net.ErrClosed
	case len(payload) > maxControl:
		return violation("a ping is over 125 bytes")
	}
	return c.writeFrame(opPing, payload)
}

// writeFrame fails only if the connection is closed by then, so no frame is left half written.
func (c *Conn) writeFrame(op opcode, payload []byte) error {
	if c.client() {
		return c.writeMasked(op, payload)
	}
	var room [2 + maxControl]byte
	head := appendHeader(room[:0], op, len(payload))
	if len(payload) <= maxControl { // one write costs more than copying these twice
		return c.write(append(head, payload...))
	}
	if err := c.writeHeader(head, len(payload)); err != nil {
		return err
	}
	return c.write(payload)
}

// writeHeader refuses a frame that could never fit in the queue, as the reactor would if it came in one write.
func (c *Conn) writeHeader(head []byte, payload int) error {
	if limit := c.rc.Config().MaxQueued; len(head)+payload > limit && !c.rc.Closed() {
		err := fmt.Errorf("%w (the limit is %d bytes)", reactor.ErrQueueFull, limit)
		c.abort(err)
		return err
	}
	return c.write(head)
}

// writeMasked is writeFrame for a client. The generator is ChaCha8, seeded by the system, so a key cannot be foretold.
func (c *Conn) writeMasked(op opcode, payload []byte) error {
	var room [2 << 10]byte
	key := rand.Uint32()
	head := appendHeader(room[:0], op, len(payload))
	head[1] |= maskBit
	err := c.writeHeader(binary.LittleEndian.AppendUint32(head, key), len(payload))
	for piece := range slices.Chunk(payload, len(room)) {
		if err != nil {
			break
		}
		key = applyMask(room[:], piece, key)
		err = c.write(room[:len(piece)])
	}
	return err
}

// writeWhole lets the socket's queue share the frame.
func (c *Conn) writeWhole(frame wholeFrame) error {
	if z := c.compression; frame.op()&compressedBit != 0 && z.deflater != nil {
		z.deflater.stale = true
	}
	if c.client() {
		return c.writeMasked(frame.op(), frame.payload())
	}
	n, err := c.rc.WriteString(string(frame))
	c.keepAlive.written += int64(n)
	return err
}

func (c *Conn) write(p []byte) error {
	n, err := c.rc.Write(p)
	c.keepAlive.written += int64(n)
	return err
}
