package e2e

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// An http2Peer is a client that works frame by frame, so that it can stall, and never repeats a request.
// What it writes is sent when it next reads, and any error of writing appears there.
type http2Peer struct {
	net.Conn
	out     *bufio.Writer
	frames  *http2.Framer
	block   bytes.Buffer
	encoder *hpack.Encoder

	scheme    string
	nextID    uint32
	goingAway bool
}

func dialHTTP2(scheme, addr string, cert rig.Certificate, settings ...http2.Setting) (*http2Peer, error) {
	c, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	if scheme == "https" {
		c = tls.Client(c, &tls.Config{RootCAs: cert.Client.RootCAs, ServerName: "localhost", NextProtos: []string{"h2"}})
	}
	p := &http2Peer{Conn: c, out: bufio.NewWriter(c), scheme: scheme, nextID: 1}
	p.frames, p.encoder = http2.NewFramer(p.out, bufio.NewReader(c)), hpack.NewEncoder(&p.block)
	p.frames.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_, _ = p.out.WriteString(http2.ClientPreface)
	_ = p.frames.WriteSettings(settings...)
	return p, p.SetDeadline(time.Now().Add(4 * rig.Patience))
}

// open begins a request with a body of at most one frame, and returns its stream. extra are names and values.
func (p *http2Peer) open(method, path string, body []byte, end bool, extra ...string) (id uint32) {
	id = p.nextID
	p.nextID += 2
	p.block.Reset()
	fields := append([]string{":method", method, ":scheme", p.scheme, ":authority", "localhost", ":path", path}, extra...)
	for i := 0; i < len(fields); i += 2 {
		_ = p.encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]})
	}
	_ = p.frames.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: p.block.Bytes(), EndHeaders: true, EndStream: end && body == nil})
	if body != nil {
		_ = p.frames.WriteData(id, end, body)
	}
	return id
}

// read returns the next frame, which it has answered if it is a ping or settings.
func (p *http2Peer) read() (http2.Frame, error) {
	writeErr := p.out.Flush()
	frame, err := p.frames.ReadFrame()
	if err != nil {
		return nil, errors.Join(err, writeErr)
	}
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		if !f.IsAck() {
			_ = p.frames.WriteSettingsAck()
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = p.frames.WritePing(true, f.Data)
		}
	case *http2.GoAwayFrame:
		p.goingAway = true
	}
	return frame, nil
}

// sync returns when the server has read all that was sent before. It skips what the server says meanwhile.
func (p *http2Peer) sync() error {
	_ = p.frames.WritePing(false, [8]byte{})
	for {
		frame, err := p.read()
		if err != nil {
			return err
		}
		if ping, ok := frame.(*http2.PingFrame); ok && ping.IsAck() {
			return p.out.Flush()
		}
	}
}

var errHTTP2Busy = errors.New("the status is 503")

// replies waits until n streams have ended, and returns their small bodies. Any status but 200 is an error.
func (p *http2Peer) replies(n int) (bodies map[uint32]string, refusal error) {
	bodies = map[uint32]string{}
	for n > 0 {
		frame, err := p.read()
		if err != nil {
			return nil, err
		}
		switch f := frame.(type) {
		case *http2.RSTStreamFrame:
			return nil, fmt.Errorf("stream %d was reset with %v", f.StreamID, f.ErrCode)
		case *http2.MetaHeadersFrame:
			switch status := f.PseudoValue("status"); status {
			case "200":
			case "503":
				refusal = errHTTP2Busy
			default:
				return nil, fmt.Errorf("stream %d has status %s", f.StreamID, status)
			}
		case *http2.DataFrame:
			bodies[f.StreamID] += string(f.Data())
			if f.Length > 0 {
				_ = p.frames.WriteWindowUpdate(0, f.Length)
			}
			if f.StreamEnded() {
				n--
			}
		}
	}
	return bodies, refusal
}

// greet makes one request for the greeting.
func (p *http2Peer) greet(extra ...string) error {
	id := p.open("GET", "/", nil, true, extra...)
	bodies, err := p.replies(1)
	if err == nil && bodies[id] != "Hello, World!" {
		return fmt.Errorf("the greeting was %q", bodies[id])
	}
	return err
}

// http2Crowd returns n connections that the server has heard from.
func http2Crowd(t *testing.T, n int, scheme, addr string, cert rig.Certificate, settings ...http2.Setting) []*http2Peer {
	crowd := make([]*http2Peer, n)
	for i := range crowd {
		p, err := dialHTTP2(scheme, addr, cert, settings...)
		require.NoError(t, err)
		t.Cleanup(func() { _ = p.Close() })
		require.NoError(t, p.sync())
		crowd[i] = p
	}
	return crowd
}
