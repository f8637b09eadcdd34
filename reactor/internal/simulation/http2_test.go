package simulation_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/net/http2/hpack"
)

// What a client needs of RFC 9113.
const (
	dataFrame, headersFrame, resetFrame, settingsFrame, goAwayFrame, windowFrame = 0, 1, 3, 4, 7, 8

	endStream, endHeaders = 1, 4
	initialWindowSetting  = 4
	largestFrame          = 16 << 10
)

// hoardedPerStream is within a stream's first window, so no client here has to wait for more.
const hoardedPerStream = 200 << 10

// A multiplexer is the state of a talker that sends each message on an HTTP/2 stream of its own.
type multiplexer struct {
	opened, returned uint32 // count streams
	decoder          *hpack.Decoder
	bodies           map[uint32][]byte
	ended            map[uint32]bool
}

func newMultiplexer() *multiplexer {
	return &multiplexer{decoder: hpack.NewDecoder(4096, nil), bodies: map[uint32][]byte{}, ended: map[uint32]bool{}}
}

func appendFrame(wire []byte, kind, flags byte, id uint32, payload []byte) []byte {
	wire = binary.BigEndian.AppendUint32(wire, uint32(len(payload))<<8|uint32(kind))
	return append(binary.BigEndian.AppendUint32(append(wire, flags), id), payload...)
}

func preface() []byte {
	return appendFrame([]byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), settingsFrame, 0, 0, nil)
}

// wideWindows lets the server send all that it likes, so that only the socket holds it back.
func wideWindows() []byte {
	size := binary.BigEndian.AppendUint32(nil, 1<<30)
	wire := appendFrame(nil, settingsFrame, 0, 0, append([]byte{0, initialWindowSetting}, size...))
	return appendFrame(wire, windowFrame, 0, 0, size)
}

// request opens the next stream, and sends body on it.
func (m *multiplexer) request(path string, body []byte, complete bool) []byte {
	var block bytes.Buffer
	encoder, id := hpack.NewEncoder(&block), 2*m.opened+1
	m.opened++
	for _, f := range [][2]string{{":method", "POST"}, {":scheme", "http"}, {":authority", "test"}, {":path", path}} {
		_ = encoder.WriteField(hpack.HeaderField{Name: f[0], Value: f[1], Sensitive: true}) // A buffer takes everything.
	}
	wire := appendFrame(nil, headersFrame, endHeaders, id, block.Bytes())
	for piece := range slices.Chunk(body, largestFrame) {
		wire = appendFrame(wire, dataFrame, 0, id, piece)
	}
	if complete {
		wire = appendFrame(wire, dataFrame, endStream, id, nil)
	}
	return wire
}

// receive returns the replies in the order of their requests, or the first failure of any.
func (m *multiplexer) receive(in io.Reader) ([]byte, error) {
	id := 2*m.returned + 1
	for !m.ended[id] {
		if err := m.readFrame(in); err == io.EOF { //nolint:errorlint // ReadFull returns it as it is.
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	m.returned++
	return m.bodies[id], nil
}

func (m *multiplexer) readFrame(in io.Reader) error {
	var head [9]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return err
	}
	kind, flags, id := head[3], head[4], binary.BigEndian.Uint32(head[5:])
	payload := make([]byte, binary.BigEndian.Uint32(head[:])>>8)
	if _, err := io.ReadFull(in, payload); err != nil {
		return err
	}
	switch kind {
	case dataFrame:
		m.bodies[id] = append(m.bodies[id], payload...)
	case headersFrame:
		fields, err := m.decoder.DecodeFull(payload)
		if err != nil {
			return err
		}
		if status, _ := strconv.Atoi(fields[0].Value); status != http.StatusOK {
			return refusal(status)
		}
	case resetFrame:
		return fmt.Errorf("stream %d was reset with code %x", id, payload)
	case goAwayFrame:
		if code := binary.BigEndian.Uint32(payload[4:]); code != 0 {
			return fmt.Errorf("GOAWAY with code %d: %s", code, payload[8:])
		}
		return nil
	default:
		return nil
	}
	m.ended[id] = flags&endStream != 0
	return nil
}
