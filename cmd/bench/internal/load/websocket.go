//go:build linux

package load

import (
	"bufio"
	"bytes"
	"compress/flate"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// The first byte of a frame that is a whole message, and the bit that says it is compressed.
const (
	textFrame   = 0x81
	binaryFrame = 0x82
	pingFrame   = 0x89
	pongFrame   = 0x8a
	compressed  = 0x40
)

// upgrade is the WebSocket handshake.
type upgrade struct {
	path     string
	compress bool // offer it as a browser does, and require it
}

func (u upgrade) open(c net.Conn) (io.ReadWriter, error) {
	offer := ""
	if u.compress {
		offer = "Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits\r\n"
	}
	_, err := fmt.Fprintf(c, "GET %s HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ZXZsb29wIGJlbmNobWFyaw==\r\n%s\r\n", u.path, offer)
	if err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return nil, fmt.Errorf("the upgrade was answered with %q", response.Status)
	}
	if u.compress && !strings.Contains(response.Header.Get("Sec-WebSocket-Extensions"), "permessage-deflate") {
		return nil, errors.New("the server declined compression")
	}
	return c, nil
}

// serverFrame frames a payload of less than 64 KiB.
func serverFrame(first byte, payload []byte) []byte {
	if len(payload) < 126 {
		return slices.Concat([]byte{first, byte(len(payload))}, payload)
	}
	return slices.Concat(binary.BigEndian.AppendUint16([]byte{first, 126}, uint16(len(payload))), payload)
}

// clientFrame is serverFrame with a mask.
func clientFrame(first byte, payload []byte) []byte {
	mask, frame := make([]byte, 4), serverFrame(first, payload)
	rand.Read(mask)
	header, body := frame[:len(frame)-len(payload)], frame[len(frame)-len(payload):]
	header[1] |= 0x80
	for i := range body {
		body[i] ^= mask[i%len(mask)]
	}
	return slices.Concat(header, mask, body)
}

type webSocket struct {
	exact
	upgrade upgrade
}

func (ws *webSocket) open(c net.Conn) (io.ReadWriter, error) { return ws.upgrade.open(c) }

// exchanging sends frames with 64 random bytes, and expects each payload back in a frame of its own.
func exchanging(u upgrade, request, reply byte) Protocol {
	ws := &webSocket{upgrade: u}
	for i := range variants {
		payload := make([]byte, 64)
		rand.Read(payload)
		ws.requests[i], ws.replies[i] = clientFrame(request, payload), serverFrame(reply, payload)
	}
	return ws
}

// WebSocket upgrades a request for path, then sends binary messages of 64
// bytes and expects each back as one frame.
func WebSocket(path string) Protocol {
	return exchanging(upgrade{path: path}, binaryFrame, binaryFrame)
}

// quotes returns 1 KiB of JSON that compresses about as well as a real feed does.
func quotes(serial int) []byte {
	text := []byte("[")
	for i := serial; len(text) < 950; i += 7919 {
		text = fmt.Appendf(text, `{"symbol":"S%03d","bid":%d.%02d,"volume":%d},`, i%997, i%503, i%97, i*31%100_003)
	}
	return fmt.Appendf(nil, "%-1023s]", text[:len(text)-1])
}

// syncMarker ends a flushed DEFLATE stream, and WebSocket leaves it out.
const syncMarker = "\x00\x00\xff\xff"

// deflate writes to memory at a valid level, so nothing can fail.
func deflate(text []byte) []byte {
	var out bytes.Buffer
	w, _ := flate.NewWriter(&out, flate.BestSpeed)
	_, _ = w.Write(text)
	_ = w.Flush()
	return bytes.TrimSuffix(out.Bytes(), []byte(syncMarker))
}

// compressedText returns the length of the frame that input starts with, or 0 if it is not whole.
// The frame must be text, compressed without regard to earlier messages, and inflate to want.
func compressedText(input, want []byte) (int, error) {
	if len(input) < 4 {
		return 0, nil
	}
	start, size := 2, int(input[1])
	if size == 126 {
		start, size = 4, int(binary.BigEndian.Uint16(input[2:]))
	}
	if input[0] != textFrame|compressed || input[1] > 126 {
		return 0, fmt.Errorf("wrong reply: want a short compressed text, got a frame that starts with %.4x", input)
	}
	if len(input) < start+size {
		return 0, nil
	}
	const lastBlock = "\x01" + syncMarker
	got, err := io.ReadAll(flate.NewReader(bytes.NewReader(slices.Concat(input[start:][:size], []byte(syncMarker+lastBlock)))))
	if err != nil || !bytes.Equal(got, want) {
		return 0, errors.Join(fmt.Errorf("wrong reply: it inflates to %.40q", got), err)
	}
	return start + size, nil
}

type textEcho struct {
	plain
	upgrade     upgrade
	text, frame []byte
}

// WebSocketText sends 1 KiB of JSON and expects it back, both compressed or both not.
func WebSocketText(path string, compress bool) Protocol {
	e := textEcho{upgrade: upgrade{path, compress}, text: quotes(0)}
	if e.frame = clientFrame(textFrame, e.text); compress {
		e.frame = clientFrame(textFrame|compressed, deflate(e.text))
	}
	return e
}

func (e textEcho) open(c net.Conn) (io.ReadWriter, error) { return e.upgrade.open(c) }

func (e textEcho) request(int) []byte { return e.frame }

func (e textEcho) reply(_ int, input []byte) (int, error) {
	if e.upgrade.compress {
		return compressedText(input, e.text)
	}
	return expect(serverFrame(textFrame, e.text), input)
}

// An Audience is a pool of WebSocket clients that accept compression.
type Audience struct {
	*Pool
	messages int
}

// OpenAudience connects n members, each of which has had a ping answered.
func OpenAudience(addr netip.AddrPort, n int) (*Audience, error) {
	pool, err := Open(addr, exchanging(upgrade{"/", true}, pingFrame, pongFrame), n)
	return &Audience{Pool: pool}, err
}

// Broadcast has one member send 1 KiB of JSON, waits until every member has had it once, compressed,
// and repeats that for d. It returns the number of deliveries.
func (a *Audience) Broadcast(d time.Duration) (deliveries int, err error) {
	heard := make([]bool, len(a.clients))
	for end := time.Now().Add(d); err == nil && (deliveries == 0 || time.Now().Before(end)); deliveries += len(heard) {
		clear(heard)
		err = a.broadcastOne(heard)
	}
	return deliveries, err
}

func (a *Audience) broadcastOne(heard []bool) error {
	a.messages++
	a.progress = time.Now()
	text, missing := quotes(a.messages), len(heard)
	var checked []byte // a frame that is known to be right, which spares inflating its copies
	consume := func(c *client, input []byte) (int, error) {
		if !bytes.Equal(input, checked) {
			used, err := compressedText(input, text)
			if used == 0 {
				return 0, err
			}
			checked = bytes.Clone(input[:used])
		}
		if heard[c.id] || len(input) > len(checked) {
			return 0, errors.New("a member had more than the one message")
		}
		heard[c.id] = true
		missing--
		return len(input), nil
	}
	_, err := a.clients[0].stream.Write(clientFrame(textFrame, text))
	for missing > 0 && err == nil {
		err = a.poll(consume)
	}
	return err
}
