package http1

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2/hpack"

	"github.com/evloop/evloop/reactor/http1/internal/h2"
)

// The numbers of RFC 9113, sections 6 and 7.
const (
	dataFrame, headersFrame, resetFrame, settingsFrame, pingFrame, goAwayFrame, windowFrame = 0, 1, 3, 4, 6, 7, 8

	endStreamFlag, ackFlag, endHeadersFlag = 1, 1, 4

	maxStreamsSetting, windowSetting = 3, 4

	internalCode, refusedCode, cancelCode = 2, 7, 8

	firstWindow, largestFrame = 65535, 16384
)

// A rawFrame is a frame of HTTP/2. Its fields are "name: value" lines.
type rawFrame struct {
	kind, flags byte
	id          uint32
	payload     []byte
	fields      []string
}

func (f rawFrame) ends() bool { return f.kind <= headersFrame && f.flags&endStreamFlag != 0 }

func (f rawFrame) number() uint32 { return binary.BigEndian.Uint32(f.payload) }

func (f rawFrame) field(name string) string {
	for _, line := range f.fields {
		if value, ok := strings.CutPrefix(line, name+": "); ok {
			return value
		}
	}
	return ""
}

// String describes a frame of a stream, without the Date that a server adds.
func (f rawFrame) String() (text string) {
	switch f.kind {
	case headersFrame:
		for _, line := range f.fields {
			if !strings.HasPrefix(line, "date: ") {
				text += line + "|"
			}
		}
	case resetFrame:
		return fmt.Sprint("reset ", f.number())
	default:
		text = string(f.payload) + "|"
	}
	if f.ends() {
		text += "end"
	}
	return text
}

// A framer is one end of an HTTP/2 connection, which sends whatever a test tells it to.
type framer struct {
	to      io.Writer
	block   bytes.Buffer
	encoder *hpack.Encoder
	decoder *hpack.Decoder
}

func newFramer(to io.Writer) *framer {
	f := &framer{to: to, decoder: hpack.NewDecoder(4096, nil)}
	f.encoder = hpack.NewEncoder(&f.block)
	return f
}

// write sends a frame. A failure shows as a frame that the other end never gets.
func (f *framer) write(kind, flags byte, id uint32, payload []byte) {
	frame := binary.BigEndian.AppendUint32(nil, uint32(len(payload))<<8|uint32(kind))
	_, _ = f.to.Write(append(binary.BigEndian.AppendUint32(append(frame, flags), id), payload...))
}

func endFlag(end bool) byte {
	if end {
		return endStreamFlag
	}
	return 0
}

func (f *framer) headers(id uint32, end bool, fields ...string) {
	f.block.Reset()
	for _, line := range fields {
		name, value, _ := strings.Cut(line, ": ")
		_ = f.encoder.WriteField(hpack.HeaderField{Name: name, Value: value})
	}
	f.write(headersFrame, endFlag(end)|endHeadersFlag, id, f.block.Bytes())
}

func (f *framer) data(id uint32, end bool, text string) {
	f.write(dataFrame, endFlag(end), id, []byte(text))
}

// numbers sends a frame whose payload is only numbers.
func (f *framer) numbers(kind byte, id uint32, values ...uint32) {
	var payload []byte
	for _, v := range values {
		payload = binary.BigEndian.AppendUint32(payload, v)
	}
	f.write(kind, 0, id, payload)
}

func (f *framer) settings(pairs ...uint32) {
	var payload []byte
	for i := 0; i < len(pairs); i += 2 {
		payload = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(payload, uint16(pairs[i])), pairs[i+1])
	}
	f.write(settingsFrame, 0, 0, payload)
}

// cut takes a frame off data, and answers it if it is SETTINGS or PING. n is 0 if the frame is incomplete.
func (f *framer) cut(t *testing.T, data []byte) (frame rawFrame, n int) {
	const headerSize = 9
	if len(data) < headerSize {
		return frame, 0
	}
	n = headerSize + int(binary.BigEndian.Uint32(data)>>8)
	if len(data) < n {
		return frame, 0
	}
	frame = rawFrame{kind: data[3], flags: data[4], id: binary.BigEndian.Uint32(data[5:]), payload: bytes.Clone(data[headerSize:n])}
	switch {
	case frame.kind == headersFrame:
		fields, err := f.decoder.DecodeFull(frame.payload)
		require.NoError(t, err)
		for _, field := range fields {
			frame.fields = append(frame.fields, field.Name+": "+field.Value)
		}
	case frame.kind == settingsFrame && frame.flags == 0:
		f.write(settingsFrame, ackFlag, 0, nil)
	case frame.kind == pingFrame && frame.flags == 0:
		f.write(pingFrame, ackFlag, 0, frame.payload)
	}
	return frame, n
}

// A framePeer is a framer that a test plays by hand, as a client or as a server.
type framePeer struct {
	*framer
	t      *testing.T
	conn   net.Conn
	in     *bufio.Reader
	unread []byte
	frames []rawFrame // of streams, that have arrived and have not been taken
	credit map[uint32]int
	closed bool
}

func newFramePeer(t *testing.T, conn net.Conn, in *bufio.Reader) *framePeer {
	return &framePeer{framer: newFramer(conn), t: t, conn: conn, in: in, credit: map[uint32]int{}}
}

// speakHTTP2 has a backend's connection read the client's preface, and send its own.
func (v *visitor) speakHTTP2(settings ...uint32) *framePeer {
	require.Equal(v.t, h2.Preface, readText(v.t, v.in, len(h2.Preface)))
	p := newFramePeer(v.t, v.Conn, v.in)
	p.settings(settings...)
	return p
}

// speakHTTP2 has a client send its preface.
func (c *client) speakHTTP2(settings ...uint32) *framePeer {
	p := newFramePeer(c.t, c.send(h2.Preface).Conn, c.in)
	p.settings(settings...)
	return p
}

// gather reads all that has arrived.
func (p *framePeer) gather() {
	synctest.Wait()
	_ = p.conn.SetReadDeadline(time.Now().Add(time.Nanosecond)) // It fails only after a close, which the read shows.
	more, err := io.ReadAll(p.in)
	p.unread, p.closed = append(p.unread, more...), !os.IsTimeout(err)
	for f, n := p.cut(p.t, p.unread); n > 0; f, n = p.cut(p.t, p.unread) {
		p.unread = p.unread[n:]
		switch {
		case f.kind == windowFrame:
			p.credit[f.id] += int(f.number())
		case f.kind == settingsFrame:
			p.noteWindow(f.payload)
		case f.id != 0:
			p.frames = append(p.frames, f)
		}
	}
	synctest.Wait()
}

// anyStream is the key in credit of what the other end's settings add to the window of each stream.
const anyStream = 1 << 31

func (p *framePeer) noteWindow(settings []byte) {
	if window, ok := windowIn(settings); ok {
		p.credit[anyStream] = window - firstWindow
	}
}

func windowIn(settings []byte) (int, bool) {
	for ; len(settings) > 0; settings = settings[6:] {
		if binary.BigEndian.Uint16(settings) == windowSetting {
			return int(binary.BigEndian.Uint32(settings[2:])), true
		}
	}
	return 0, false
}

// take returns the frames of streams that have arrived since the last call.
func (p *framePeer) take() (frames []rawFrame) {
	p.gather()
	frames, p.frames = p.frames, nil
	return frames
}

// heard is take as text.
func (p *framePeer) heard() (texts []string) {
	for _, f := range p.take() {
		texts = append(texts, f.String())
	}
	return texts
}

// asked returns the paths of the requests that have begun since the last take.
func (p *framePeer) asked() (paths []string) {
	for _, f := range p.take() {
		if path := f.field(":path"); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// body takes the DATA that arrives, with as much window as it needs, until the stream ends or stalls.
func (p *framePeer) body(id uint32) (text string) {
	for frames := p.take(); len(frames) > 0; frames = p.take() {
		for _, f := range frames {
			if f.kind == dataFrame && f.id == id && len(f.payload) > 0 {
				text += string(f.payload)
				p.numbers(windowFrame, 0, uint32(len(f.payload)))
				p.numbers(windowFrame, id, uint32(len(f.payload)))
			}
		}
	}
	return text
}

// pour sends as much of text as the windows allow, and returns how much that was.
func (p *framePeer) pour(id uint32, text string) (sent int) {
	for {
		p.gather()
		n := min(len(text)-sent, largestFrame, firstWindow+p.credit[0], firstWindow+p.credit[anyStream]+p.credit[id])
		if n <= 0 {
			return sent
		}
		p.data(id, false, text[sent:sent+n])
		p.credit[0] -= n
		p.credit[id] -= n
		sent += n
	}
}

func (p *framePeer) ok(id uint32, body string) {
	p.headers(id, false, ":status: 200")
	p.data(id, true, body)
	synctest.Wait()
}

func (p *framePeer) ask(id uint32, end bool, method, path string, fields ...string) {
	p.headers(id, end, append([]string{":method: " + method, ":scheme: http", ":authority: a", ":path: " + path}, fields...)...)
}

func (p *framePeer) isClosed() bool {
	p.gather()
	return p.closed
}

// h2c returns the backend's URL for HTTP/2.
func (b *backend) h2c() string { return "h2c" + strings.TrimPrefix(b.url, "http") }
