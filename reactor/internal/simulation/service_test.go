package simulation_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/frame"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/websocket"
)

// A protocol is how a service's clients wrap their messages. The service sends each message back.
type protocol string

const (
	lines     protocol = "lines"
	httpPosts protocol = "HTTP"
	http2     protocol = "HTTP/2"
	webSocket protocol = "WebSocket"
)

// A service is a server whose handlers pause, yield and defer, for longer than any of its timeouts.
type service struct {
	loop *reactor.Loop
	dice dice
	seen map[byte]int // messages, by their first byte, which names the client
}

// peerTimeout is every timeout that the service has. A prompt client never keeps it waiting so long.
const peerTimeout = 10 * time.Second

// longestDawdle is how long a handler may take over one message.
const longestDawdle = 4 * peerTimeout

// dawdle handles a message in one of the ways that a handler may. A flood's cost the loop time instead.
func (s *service) dawdle(msg []byte, reply func([]byte), pause, resume, yield func()) {
	s.seen[msg[0]]++
	switch choice := s.dice.IntN(4); {
	case msg[0] == floodMark:
		time.Sleep(floodCost)
	case choice == 0 && msg[0] != probeMark:
		msg = bytes.Clone(msg)
		pause()
		s.loop.SetTimeout(s.dice.duration(longestDawdle), func() {
			reply(msg)
			resume()
		})
		return
	case choice == 1:
		yield()
	}
	reply(msg)
}

func (s *service) newHandler(p protocol) func() reactor.Handler {
	if p == lines {
		return func() reactor.Handler { return frame.Lines{}.Handler(lineService{service: s}) }
	}
	return http1.NewServer(s.loop, s.serveHTTP, &http1.Config{
		HeaderTimeout: peerTimeout, BodyTimeout: peerTimeout, WriteTimeout: peerTimeout, IdleTimeout: peerTimeout,
		StreamBody: func(r *http1.Request) bool { return r.Path() == "/streamed" },
	}).NewHandler
}

type lineService struct {
	frame.BaseHandler
	*service
}

func (s lineService) OnOpen(c *reactor.Conn) { c.SetIdleTimeout(peerTimeout) }

func (s lineService) OnMessage(c *reactor.Conn, line []byte) {
	s.dawdle(line, func(line []byte) { _, _ = c.WriteString(string(line) + "\n") }, c.PauseRead, c.ResumeRead, c.Yield)
}

// OnTimeout does not end in order, as the default may, since a client could take that for the end of its replies.
func (s lineService) OnTimeout(c *reactor.Conn) { c.Abort(os.ErrDeadlineExceeded) }

func (s *service) serveHTTP(w *http1.Response, r *http1.Request) {
	answer := func(body []byte) {
		s.dawdle(body, func(body []byte) { _, _ = w.Write(body); w.End() }, w.Defer, func() {}, r.Conn().Yield)
	}
	switch r.Path() {
	case "/ws":
		_ = websocket.Upgrade(w, r, socketService{service: s}, &websocket.Config{KeepAlive: peerTimeout})
	case "/streamed":
		var body []byte
		r.OnBody(func(piece []byte, last bool) {
			if body = append(body, piece...); last {
				answer(body)
			} else if s.dice.oneIn(8) {
				r.PauseBody()
				s.loop.SetTimeout(s.dice.duration(longestDawdle), r.ResumeBody)
			}
		})
	default:
		answer(r.Body())
	}
}

type socketService struct {
	websocket.BaseHandler
	*service
}

func (s socketService) OnMessage(c *websocket.Conn, kind websocket.Kind, msg []byte) {
	s.dawdle(msg, func(msg []byte) { _ = c.Send(kind, msg) }, c.PauseRead, c.ResumeRead, c.Yield)
}

// A talker speaks a protocol as a client. One goroutine may send while another receives.
type talker struct {
	protocol
	conn    net.Conn
	in      *bufio.Reader
	sending sync.Mutex
	streams *multiplexer // for HTTP/2
}

func newTalker(p protocol, conn net.Conn) (*talker, error) {
	t := &talker{protocol: p, conn: conn, in: bufio.NewReader(conn)}
	if p == http2 {
		t.streams = newMultiplexer()
		return t, t.send(preface())
	}
	if p != webSocket {
		return t, nil
	}
	err := t.send([]byte("GET /ws HTTP/1.1\r\nHost: test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"))
	if err == nil {
		_, err = http.ReadResponse(t.in, nil) //nolint:bodyclose // a 101 has none
	}
	return t, err
}

func (t *talker) send(wire []byte) error {
	t.sending.Lock()
	defer t.sending.Unlock()
	_, err := t.conn.Write(wire)
	return err
}

func (t *talker) wrap(msg []byte, streamed bool) []byte {
	switch p := t.protocol; {
	case p == http2 && streamed:
		return t.streams.request("/streamed", msg, true)
	case p == http2:
		return t.streams.request("/", msg, true)
	case p == lines:
		return append(slices.Clip(msg), '\n')
	case p == httpPosts && streamed:
		return fmt.Appendf(nil, "POST /streamed HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", len(msg), msg)
	case p == httpPosts:
		return fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", len(msg), msg)
	}
	return maskedFrame(0x82, msg)
}

// maskedFrame has a mask of zeros, which changes nothing.
func maskedFrame(first byte, payload []byte) []byte {
	head := []byte{first, 0x80 | byte(len(payload))}
	switch {
	case len(payload) > math.MaxUint16:
		head = binary.BigEndian.AppendUint64([]byte{first, 0x80 | 127}, uint64(len(payload)))
	case len(payload) > 125:
		head = binary.BigEndian.AppendUint16([]byte{first, 0x80 | 126}, uint16(len(payload)))
	}
	return append(append(head, 0, 0, 0, 0), payload...)
}

// A refusal is a protocol's way to say that it gives up on the client.
type refusal int

func (r refusal) Error() string { return fmt.Sprint("refused with ", int(r)) }

// receive returns the next reply. It gives io.EOF only for an end that the protocol calls orderly.
func (t *talker) receive() ([]byte, error) {
	switch t.protocol {
	case lines:
		line, err := t.in.ReadBytes('\n')
		return bytes.TrimSuffix(line, []byte("\n")), err
	case http2:
		return t.streams.receive(t.in)
	case httpPosts:
		reply, err := http.ReadResponse(t.in, nil)
		if err != nil {
			return nil, err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return nil, refusal(reply.StatusCode)
		}
		return io.ReadAll(reply.Body)
	}
	for {
		opcode, payload, err := t.receiveFrame()
		switch {
		case errors.Is(err, io.EOF):
			return nil, io.ErrUnexpectedEOF
		case err != nil || opcode == 2:
			return payload, err
		case opcode == 8:
			return nil, refusal(binary.BigEndian.Uint16(payload))
		case opcode == 9 && t.sending.TryLock(): // or else a message is on its way, which is as good
			_, _ = t.conn.Write(maskedFrame(0x8a, payload))
			t.sending.Unlock()
		}
	}
}

func (t *talker) receiveFrame() (opcode byte, payload []byte, err error) {
	var head [10]byte
	if _, err := io.ReadFull(t.in, head[:2]); err != nil {
		return 0, nil, err
	}
	size := uint64(head[1])
	if extra := map[uint64]int{126: 2, 127: 8}[size]; extra > 0 {
		if _, err := io.ReadFull(t.in, head[10-extra:]); err != nil {
			return 0, nil, err
		}
		size = binary.BigEndian.Uint64(head[2:])
	}
	payload = make([]byte, size)
	_, err = io.ReadFull(t.in, payload)
	return head[0] & 0x0f, payload, err
}
