package http1

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A rig is a server on virtual time. Its fields may be read after synctest.Wait.
type rig struct {
	t        *testing.T
	loop     *reactor.Loop
	addr     string
	reported []error     // what reached the loop's error handler; a test must take it
	held     []*Response // the deferred replies to /hold
	aborts   []error     // what their OnAbort was told
	served   []string    // the targets that reached routes
	stopped  chan struct{}
	runErr   error
}

// simulate runs test in a bubble, with a loop that is not yet serving.
func simulate(t *testing.T, test func(t *testing.T, s *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t)) })
}

func newRig(t *testing.T, options ...reactor.Option) *rig {
	s := &rig{t: t, stopped: make(chan struct{})}
	s.loop = reactortest.New(t, append(options, reactor.WithErrorHandler(func(err error) { s.reported = append(s.reported, err) }))...)
	return s
}

func (s *rig) serve(h Handler, cfg *Config) *rig { return s.serveOn(h, cfg, nil) }

func (s *rig) serveOn(h Handler, cfg *Config, listen *reactor.ListenConfig) *rig {
	return s.run(NewServer(s.loop, h, cfg).NewHandler, listen)
}

func (s *rig) run(newHandler func() reactor.Handler, listen *reactor.ListenConfig) *rig {
	ln, err := s.loop.Listen("tcp", "127.0.0.1:0", newHandler, listen)
	require.NoError(s.t, err)
	s.addr = ln.Addr().String()
	go func() {
		defer close(s.stopped)
		s.runErr = s.loop.Run(context.Background())
	}()
	s.t.Cleanup(func() {
		s.loop.Shutdown(0)
		<-s.stopped
		assert.Empty(s.t, s.reported)
	})
	return s
}

// routes answers /hold never, /ms/N after that long, /panic badly, and the rest
// with their path and body.
func (s *rig) routes(w *Response, r *Request) {
	path := r.Path()
	s.served = append(s.served, r.Target())
	switch wait, delayed := strings.CutPrefix(path, "/ms/"); {
	case path == "/hold":
		w.Defer()
		w.OnAbort(func(err error) { s.aborts = append(s.aborts, err) })
		s.held = append(s.held, w)
	case path == "/panic":
		panic("boom")
	case delayed:
		ms, _ := strconv.Atoi(wait)
		w.Defer()
		s.loop.SetTimeout(time.Duration(ms)*time.Millisecond, func() { say(w, r.Path()+string(r.Body())) })
	default:
		_, _ = w.WriteString(path + string(r.Body()))
	}
}

func say(w *Response, body string) {
	_, _ = w.WriteString(body)
	w.End()
}

// onLoop runs fn on the loop, and waits for all that follows from it.
func (s *rig) onLoop(fn func()) {
	synctest.Wait()
	require.NoError(s.t, s.loop.Post(fn))
	synctest.Wait()
}

// takePanic checks that exactly one panic was reported, and returns its value as text.
func (s *rig) takePanic() string {
	s.t.Helper()
	synctest.Wait()
	require.Len(s.t, s.reported, 1)
	var p *reactor.PanicError
	require.ErrorAs(s.t, s.reported[0], &p)
	s.reported = nil
	return fmt.Sprint(p.Value)
}

func (s *rig) openConns() int {
	synctest.Wait()
	return s.loop.Stats().Conns
}

// pass lets virtual time go by.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func get(target string, headers ...string) string {
	return requestText(http.MethodGet, target, headers...)
}

func post(target, body string, headers ...string) string {
	return requestText(http.MethodPost, target, append(headers, "Content-Length: "+strconv.Itoa(len(body)))...) + body
}

func requestText(method, target string, headers ...string) string {
	return strings.Join(append([]string{method + " " + target + " HTTP/1.1", "Host: a"}, headers...), "\r\n") + "\r\n\r\n"
}

// A client reads replies with net/http's parser.
type client struct {
	*reactortest.Conn
	t  *testing.T
	in *bufio.Reader
}

func (s *rig) dial() *client {
	c, err := reactortest.Dial(s.t, "tcp", s.addr)
	require.NoError(s.t, err)
	require.NoError(s.t, c.SetDeadline(time.Now().Add(24*time.Hour)))
	return &client{c, s.t, bufio.NewReader(c)}
}

func (c *client) send(parts ...string) *client {
	c.t.Helper()
	_, err := io.WriteString(c, strings.Join(parts, ""))
	require.NoError(c.t, err)
	return c
}

// An answer is a reply whose body may still be arriving.
type answer struct{ *http.Response }

func (c *client) begin(method string) answer {
	c.t.Helper()
	res, err := http.ReadResponse(c.in, &http.Request{Method: method}) //nolint:bodyclose // The connection is closed instead.
	require.NoError(c.t, err)
	return answer{res}
}

func (c *client) expect(status int, body string) answer {
	c.t.Helper()
	res := c.begin(http.MethodGet)
	got, err := io.ReadAll(res.Body)
	require.NoError(c.t, err)
	require.Equal(c.t, status, res.StatusCode, "%.200s", got)
	require.Equal(c.t, body, string(got))
	return res
}

func (c *client) ok(body string) answer {
	c.t.Helper()
	return c.expect(http.StatusOK, body)
}

func (c *client) refused(why *message.Refusal) {
	c.t.Helper()
	assert.True(c.t, c.expect(why.Status, why.Reason+"\n").Close)
	c.closed()
}

// closed checks that an orderly end follows at once.
func (c *client) closed() {
	c.t.Helper()
	start := time.Now()
	require.Empty(c.t, c.rest())
	require.Zero(c.t, time.Since(start))
}

var dateLine = regexp.MustCompile("Date: [^\r]* GMT\r\n")

// rest reads to the end, and leaves out the server's Date lines.
func (c *client) rest() string {
	c.t.Helper()
	all, err := io.ReadAll(c.in)
	require.NoError(c.t, err)
	return dateLine.ReplaceAllString(string(all), "")
}

// silent checks that nothing has been sent, and that the connection is open.
func (c *client) silent() {
	c.t.Helper()
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(time.Nanosecond)))
	_, err := c.in.Peek(1)
	require.ErrorIs(c.t, err, os.ErrDeadlineExceeded)
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(24*time.Hour)))
}

// flood repeats text until the server stops taking it, or limit bytes have gone.
func (c *client) flood(text string, limit int) (sent int) {
	block := []byte(strings.Repeat(text, max(1, 8<<10/len(text))))
	require.NoError(c.t, c.SetWriteDeadline(time.Now().Add(time.Millisecond)))
	for sent < limit {
		n, err := c.Write(block)
		if sent += n; err != nil {
			require.ErrorIs(c.t, err, os.ErrDeadlineExceeded)
			break
		}
	}
	require.NoError(c.t, c.SetWriteDeadline(time.Now().Add(24*time.Hour)))
	return sent
}

func readText(t *testing.T, r io.Reader, n int) string {
	t.Helper()
	p := make([]byte, n)
	_, err := io.ReadFull(r, p)
	require.NoError(t, err)
	return string(p)
}

func streamAll(*Request) bool { return true }

// pattern returns n bytes in which a lost or repeated piece shows.
func pattern(n int) string {
	var b strings.Builder
	for i := 0; b.Len() < n; i++ {
		b.WriteString(strconv.Itoa(i) + " ")
	}
	return b.String()[:n]
}

const (
	getLine     = "GET / HTTP/1.1\r\n"
	getHead     = getLine + "Host: a\r\n"
	postHead    = "POST / HTTP/1.1\r\nHost: a\r\n"
	chunkedHead = postHead + "Transfer-Encoding: chunked\r\n\r\n"
)

// Limits that the manual states.
const (
	goneAfter      = 3 * time.Second
	shutdownMoment = 300 * time.Millisecond
	maxSkipped     = 256 << 10
	maxSpareBuffer = 128 << 10
	readAhead      = 64 << 10
)

var errInFlight = &message.Refusal{Status: http.StatusTooManyRequests, Reason: "too many requests are in flight on this connection"}
