package websocket

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// The client's side of the wire, which shares no code with the server's.

// First bytes of frames.
const (
	text, moreText     = 0x81, 0x01
	blob, moreBlob     = 0x82, 0x02
	last, more         = 0x80, 0x00
	bye, ping, pong    = 0x88, 0x89, 0x8A
	handshakeKey       = "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
	handshakeUnended   = "GET /ws HTTP/1.1\r\nHost: chat.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n" + handshakeKey
	handshakeRequest   = handshakeUnended + "\r\n"
	handshakeAcceptKey = "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="
)

var clientKey = []byte{0x37, 0xfa, 0x21, 0x3d}

// announce returns the header of a masked frame.
func announce(first byte, length uint64) []byte {
	var p []byte
	switch {
	case length <= 125:
		p = []byte{first, 0x80 | byte(length)}
	case length <= 0xFFFF:
		p = binary.BigEndian.AppendUint16([]byte{first, 0xFE}, uint16(length))
	default:
		p = binary.BigEndian.AppendUint64([]byte{first, 0xFF}, length)
	}
	return append(p, clientKey...)
}

func mask(payload string) []byte {
	p := []byte(payload)
	for i := range p {
		p[i] ^= clientKey[i%4]
	}
	return p
}

// A wireFrame is a frame as either side means it.
type wireFrame struct {
	first   byte
	payload string
}

func (f wireFrame) masked() []byte {
	return append(announce(f.first, uint64(len(f.payload))), mask(f.payload)...)
}

func stream(frames ...wireFrame) (p []byte) {
	for _, f := range frames {
		p = append(p, f.masked()...)
	}
	return p
}

func closeFrame(code Code, reason string) wireFrame {
	return wireFrame{bye, string([]byte{byte(code >> 8), byte(code)}) + reason}
}

// readFrame reads a server's frame, which must be unmasked, with its length in the shortest form.
func readFrame(r io.Reader) (wireFrame, error) {
	head := make([]byte, 2, 10)
	if _, err := io.ReadFull(r, head); err != nil {
		return wireFrame{}, err
	}
	length := uint64(head[1])
	if width := map[uint64]int{126: 2, 127: 8}[length]; width > 0 {
		head = head[:2+width]
		if _, err := io.ReadFull(r, head[2:]); err != nil {
			return wireFrame{}, err
		}
		length = binary.BigEndian.Uint64(slices.Concat(make([]byte, 8-width), head[2:]))
	}
	want := announce(head[0], length)
	if want[1] &^= 0x80; !bytes.Equal(head, want[:len(want)-len(clientKey)]) {
		return wireFrame{}, fmt.Errorf("bad header % x", head)
	}
	payload := make([]byte, length)
	_, err := io.ReadFull(r, payload)
	return wireFrame{head[0], string(payload)}, err
}
