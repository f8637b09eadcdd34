package websocket

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A setup says how a rig differs from an echo server with the defaults.
type setup struct {
	Config
	listen    reactor.ConnConfig
	options   []reactor.Option
	faults    *reactortest.Faults
	route     func(s *rig, w *http1.Response, r *http1.Request)
	onOpen    func(c *Conn)
	onMessage func(c *Conn, kind Kind, msg []byte)
	onDrain   func(c *Conn)
}

// A rig is a server on virtual time. Its fields may be read after synctest.Wait.
type rig struct {
	setup
	t          *testing.T
	loop       *reactor.Loop
	addr       string
	sessions   []*session // those that opened
	upgradeErr error      // the latest
	reported   []error    // what reached the loop's error handler; a test must take it
	stopped    chan struct{}
	runErr     error
}

func simulate(t *testing.T, with setup, test func(t *testing.T, s *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		if with.faults != nil {
			reactortest.Inject(t, *with.faults)
		}
		if with.route == nil {
			with.route = (*rig).upgrade
		}
		s := &rig{setup: with, t: t, stopped: make(chan struct{})}
		s.loop = reactortest.New(t, append(with.options, reactor.WithErrorHandler(func(err error) { s.reported = append(s.reported, err) }))...)
		server := http1.NewServer(s.loop, func(w *http1.Response, r *http1.Request) { s.route(s, w, r) }, nil)
		ln, err := s.loop.Listen("tcp", "127.0.0.1:0", server.NewHandler, &reactor.ListenConfig{ConnConfig: with.listen})
		require.NoError(t, err)
		s.addr = ln.Addr().String()
		go func() {
			defer close(s.stopped)
			s.runErr = s.loop.Run(context.Background())
		}()
		t.Cleanup(func() {
			s.loop.Shutdown(0)
			<-s.stopped
			assert.Empty(t, s.reported)
			for _, h := range s.sessions {
				assert.True(t, h.over, "OnOpen had no OnClose")
			}
		})
		test(t, s)
	})
}

func (s *rig) upgrade(w *http1.Response, r *http1.Request) {
	s.upgradeErr = Upgrade(w, r, &session{rig: s, closed: make(chan struct{})}, &s.Config)
}

// onLoop runs fn on the loop, and waits for all that follows from it.
func (s *rig) onLoop(fn func()) {
	synctest.Wait()
	require.NoError(s.t, s.loop.Post(fn))
	synctest.Wait()
}

// A session is the server's side of one client.
type session struct {
	BaseHandler
	rig             *rig
	conn            *Conn
	messages, pongs []string
	drains          int
	broken          error
	status          Status
	err             error
	over            bool
	closed          chan struct{}
}

func (h *session) OnOpen(c *Conn) {
	h.conn, h.rig.sessions = c, append(h.rig.sessions, h)
	if h.rig.onOpen != nil {
		h.rig.onOpen(c)
	}
}

func (h *session) OnMessage(c *Conn, kind Kind, msg []byte) {
	h.messages = append(h.messages, string(msg))
	if h.rig.onMessage != nil {
		h.rig.onMessage(c, kind, msg)
	} else {
		_ = c.Send(kind, msg)
	}
}

func (h *session) OnPong(_ *Conn, payload []byte) { h.pongs = append(h.pongs, string(payload)) }

func (h *session) OnDrain(c *Conn) {
	if h.drains++; h.rig.onDrain != nil {
		h.rig.onDrain(c)
	}
}

func (h *session) OnBroken(_ *Conn, err error) { h.broken = err }

func (h *session) OnClose(_ *Conn, status Status, err error) {
	h.status, h.err, h.over = status, err, true
	close(h.closed)
}

// requireClosed waits for OnClose, and checks what it was told.
func (h *session) requireClosed(status Status, err error) {
	t := h.rig.t
	t.Helper()
	select {
	case <-h.closed:
	case <-time.After(time.Hour):
		require.FailNow(t, "OnClose did not come")
	}
	require.ErrorIs(t, h.err, err)
	require.Equal(t, status, h.status)
}

func (h *session) isOver() (over bool) {
	h.rig.onLoop(func() { over = h.over })
	return over
}

var abnormal = Status{Code: Abnormal}

type client struct {
	net.Conn
	t          *testing.T
	in         *bufio.Reader
	extensions string // as agreed
	inflated   []byte // all that the server has compressed
}

func newClient(t *testing.T, conn net.Conn) *client {
	return &client{Conn: conn, t: t, in: bufio.NewReader(conn)}
}

func (c *client) CloseWrite() error { return c.Conn.(*reactortest.Conn).CloseWrite() }

func (c *client) Reset() error { return c.Conn.(*reactortest.Conn).Reset() }

func (s *rig) dial() *client {
	conn, err := reactortest.Dial(s.t, "tcp", s.addr)
	require.NoError(s.t, err)
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(24*time.Hour)))
	return newClient(s.t, conn)
}

// open returns both sides of a new WebSocket.
func (s *rig) open(headerLines ...string) (*client, *session) {
	c := s.dial()
	c.write(handshakeWith(headerLines...))
	c.extensions = c.expectUpgrade().Get(extensionsHeader)
	synctest.Wait()
	return c, s.sessions[len(s.sessions)-1]
}

func (c *client) write(p []byte) {
	c.t.Helper()
	_, err := c.Write(p)
	require.NoError(c.t, err)
}

func (c *client) send(frames ...wireFrame) {
	c.t.Helper()
	c.write(stream(frames...))
}

// flood writes p until the server has taken nothing for a second, and returns how often it went whole.
func (c *client) flood(p []byte, most int) (times int) {
	c.t.Helper()
	for ; times < most; times++ {
		require.NoError(c.t, c.SetWriteDeadline(time.Now().Add(time.Second)))
		if _, err := c.Write(p); err != nil {
			require.ErrorIs(c.t, err, os.ErrDeadlineExceeded)
			break
		}
	}
	return times
}

func (c *client) response() (status int, header http.Header, body string) {
	c.t.Helper()
	res, err := http.ReadResponse(c.in, nil)
	require.NoError(c.t, err)
	defer res.Body.Close()
	all, err := io.ReadAll(res.Body)
	require.NoError(c.t, err)
	return res.StatusCode, res.Header, string(all)
}

func (c *client) expectUpgrade() http.Header {
	c.t.Helper()
	status, header, body := c.response()
	require.Equal(c.t, http.StatusSwitchingProtocols, status, body)
	require.Equal(c.t, handshakeAcceptKey, header.Get("Sec-WebSocket-Accept"))
	return header
}

func (c *client) next() wireFrame {
	c.t.Helper()
	f, err := readFrame(c.in)
	require.NoError(c.t, err)
	return f
}

func (c *client) expect(frames ...wireFrame) {
	c.t.Helper()
	for _, want := range frames {
		got := c.next()
		require.True(c.t, want == got, "want %#x %.60q, got %#x %.60q", want.first, want.payload, got.first, got.payload)
	}
}

// expectEnd checks that the server closes in order, with nothing more to say.
func (c *client) expectEnd() {
	c.t.Helper()
	rest, err := io.ReadAll(c.in)
	require.NoError(c.t, err)
	require.Empty(c.t, rest)
	require.NoError(c.t, c.Close())
}
