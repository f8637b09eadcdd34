package websocket

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
)

type opcode uint8

const (
	opContinuation opcode = 0x0
	opText         opcode = 0x1
	opBinary       opcode = 0x2
	opClose        opcode = 0x8
	opPing         opcode = 0x9
	opPong         opcode = 0xA
)

func (op opcode) isControl() bool { return op >= opClose }

// The first two bytes of a frame (RFC 6455, section 5.2).
const (
	finalBit      = 0x80
	compressedBit = 0x40 // on a message's first frame, if compression was agreed
	reservedBits  = 0x30
	opcodeBits    = 0x0F

	maskBit    = 0x80
	lengthBits = 0x7F
	length16   = 126 // the length follows in two bytes
	length64   = 127 // or in eight
)

const (
	maxControl = 125 // the payload of a control frame
	maxHeader  = 10  // without the key
	keySize    = 4
)

// A header starts a frame.
type header struct {
	length     uint64
	key        uint32 // the mask, with its first byte lowest
	op         opcode
	final      bool
	compressed bool
}

func violation(rule string) error { return fmt.Errorf("%w: %s", ErrProtocol, rule) }

// parseHeader returns a size of 0 if p ends too soon. A fault in the first two bytes does not wait for the rest.
func (d *decoder) parseHeader(p []byte) (h header, size int, err error) {
	if len(p) < 2 {
		return h, 0, nil
	}
	h = header{length: uint64(p[1] & lengthBits), op: opcode(p[0] & opcodeBits), final: p[0]&finalBit != 0}
	h.compressed = p[0]&compressedBit != 0
	masked, client := p[1]&maskBit != 0, d.terms.Value().client
	switch {
	case p[0]&reservedBits != 0 || h.compressed && (!d.terms.Value().compressed || h.op != opText && h.op != opBinary):
		return h, 0, violation("a reserved bit is set")
	case h.op > opBinary && h.op < opClose || h.op > opPong:
		return h, 0, violation(fmt.Sprintf("opcode %d is reserved", h.op))
	case masked && client:
		return h, 0, violation("a server's frame must not be masked")
	case !masked && !client:
		return h, 0, violation("a client's frame must be masked")
	case h.op.isControl() && !h.final:
		return h, 0, violation("a control frame is fragmented")
	case h.op.isControl() && h.length > maxControl:
		return h, 0, violation("a control frame is over 125 bytes")
	}

	size = headerSize(p[1])
	if len(p) < size {
		return h, 0, nil
	}
	var least uint64
	switch h.length {
	case length16:
		least, h.length = length16, uint64(binary.BigEndian.Uint16(p[2:]))
	case length64:
		least, h.length = math.MaxUint16+1, binary.BigEndian.Uint64(p[2:])
	}
	switch {
	case h.length < least:
		return h, 0, violation("a length is not in its shortest form")
	case h.length > math.MaxInt64:
		return h, 0, violation("a length has its highest bit set")
	}
	if masked {
		h.key = binary.LittleEndian.Uint32(p[size-keySize:])
	}
	return h, size, nil
}

// headerSize tells from a header's second byte how long it is.
func headerSize(second byte) int {
	size := 2
	switch second & lengthBits {
	case length16:
		size = 4
	case length64:
		size = maxHeader
	}
	if second&maskBit != 0 {
		size += keySize
	}
	return size
}

// appendHeader starts a frame that is final and has no mask. op may include compressedBit.
func appendHeader(dst []byte, op opcode, length int) []byte {
	dst = append(dst, finalBit|byte(op))
	switch {
	case length < length16:
		return append(dst, byte(length))
	case length <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, length16), uint16(length))
	}
	return binary.BigEndian.AppendUint64(append(dst, length64), uint64(length))
}

// applyMask masks or unmasks src into dst, which may be src itself, and returns the key for the bytes that follow.
func applyMask(dst, src []byte, key uint32) uint32 {
	le, wide := binary.LittleEndian, uint64(key)<<32|uint64(key)
	dst = dst[:len(src)]
	i := 0
	for ; i <= len(src)-64; i += 64 {
		d, s := (*[64]byte)(dst[i:]), (*[64]byte)(src[i:])
		le.PutUint64(d[0:], le.Uint64(s[0:])^wide)
		le.PutUint64(d[8:], le.Uint64(s[8:])^wide)
		le.PutUint64(d[16:], le.Uint64(s[16:])^wide)
		le.PutUint64(d[24:], le.Uint64(s[24:])^wide)
		le.PutUint64(d[32:], le.Uint64(s[32:])^wide)
		le.PutUint64(d[40:], le.Uint64(s[40:])^wide)
		le.PutUint64(d[48:], le.Uint64(s[48:])^wide)
		le.PutUint64(d[56:], le.Uint64(s[56:])^wide)
	}
	for ; i <= len(src)-8; i += 8 {
		le.PutUint64(dst[i:], le.Uint64(src[i:])^wide)
	}
	for ; i < len(src); i++ {
		dst[i] = src[i] ^ byte(key)
		key = bits.RotateLeft32(key, -8)
	}
	return key
}
