package http1

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A backend is a server that a test plays by hand, on virtual time.
type backend struct {
	t        *testing.T
	ln       net.Listener
	url      string
	accepted chan *reactortest.Conn
}

func newBackend(t *testing.T) *backend { return backendAt(t, "tcp", "127.0.0.1:0") }

func backendAt(t *testing.T, network, addr string) *backend {
	ln, err := reactortest.Listen(t, network, addr)
	require.NoError(t, err)
	b := &backend{t, ln, "http://" + ln.Addr().String(), make(chan *reactortest.Conn, 100)}
	go func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			b.accepted <- c.(*reactortest.Conn)
		}
	}()
	return b
}

// dialed returns how many connections are waiting to be accepted.
func (b *backend) dialed() int {
	synctest.Wait()
	return len(b.accepted)
}

// accept returns the next connection, which must have been made by now.
func (b *backend) accept() *visitor {
	b.t.Helper()
	require.Positive(b.t, b.dialed(), "nothing has connected")
	c := <-b.accepted
	require.NoError(b.t, c.SetDeadline(time.Now().Add(24*time.Hour)))
	return &visitor{c, b.t, bufio.NewReader(c)}
}

// A visitor is a backend's end of one connection.
type visitor struct {
	*reactortest.Conn
	t  *testing.T
	in *bufio.Reader
}

// head reads a request's head as it was sent.
func (v *visitor) head() (text string) {
	v.t.Helper()
	for !strings.HasSuffix(text, "\r\n\r\n") {
		line, err := v.in.ReadString('\n')
		require.NoError(v.t, err, "after %q", text)
		text += line
	}
	return text
}

// request reads a whole request with net/http's parser.
func (v *visitor) request() (*http.Request, string) {
	v.t.Helper()
	req, err := http.ReadRequest(v.in)
	require.NoError(v.t, err)
	body, err := io.ReadAll(req.Body)
	require.NoError(v.t, err)
	return req, string(body)
}

// answer reads a request for target, and sends the reply.
func (v *visitor) answer(target string, reply ...string) *visitor {
	v.t.Helper()
	req, _ := v.request()
	require.Equal(v.t, target, req.RequestURI)
	return v.send(reply...)
}

func (v *visitor) send(parts ...string) *visitor {
	v.t.Helper()
	_, err := io.WriteString(v, strings.Join(parts, ""))
	require.NoError(v.t, err)
	synctest.Wait()
	return v
}

func (v *visitor) hangUp() {
	require.NoError(v.t, v.Close())
	synctest.Wait()
}

func (v *visitor) crash() {
	require.NoError(v.t, v.Reset())
	synctest.Wait()
}

// state discards what has arrived, and says whether the connection is "open", "closed" or "reset".
func (v *visitor) state() string {
	synctest.Wait()
	require.NoError(v.t, v.SetReadDeadline(time.Now().Add(time.Nanosecond)))
	_, err := io.Copy(io.Discard, v.in)
	require.NoError(v.t, v.SetReadDeadline(time.Now().Add(24*time.Hour)))
	switch {
	case err == nil:
		return "closed"
	case os.IsTimeout(err):
		return "open"
	}
	return "reset"
}

// pour writes until the connection takes no more, and returns how much of text that was.
func pour(t *testing.T, c net.Conn, text string) int {
	require.NoError(t, c.SetWriteDeadline(time.Now().Add(time.Millisecond)))
	n, err := io.WriteString(c, text)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, c.SetWriteDeadline(time.Now().Add(24*time.Hour)))
	return n
}

func replyHead(status int, headers ...string) string {
	return strings.Join(append([]string{"HTTP/1.1 " + strconv.Itoa(status) + " Reason"}, headers...), "\r\n") + "\r\n\r\n"
}

func sizedReply(body string, headers ...string) string {
	return replyHead(http.StatusOK, append(headers, "Content-Length: "+strconv.Itoa(len(body)))...) + body
}

func chunkedReply(headers ...string) string {
	return replyHead(http.StatusOK, append(headers, "Transfer-Encoding: chunked")...)
}

func inChunk(text string) string {
	return strconv.FormatInt(int64(len(text)), 16) + "\r\n" + text + "\r\n"
}

// A caller is a Client on a running loop, with one backend.
type caller struct {
	*backend
	loop     *reactor.Loop
	client   *Client
	reported []error
	release  func()
	stopped  chan error
}

func withCaller(t *testing.T, cfg *ClientConfig, test func(t *testing.T, c *caller), opts ...reactor.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &caller{backend: newBackend(t), stopped: make(chan error, 1)}
		c.loop = reactortest.New(t, append(opts, reactor.WithErrorHandler(func(err error) { c.reported = append(c.reported, err) }))...)
		c.client, c.release = NewClient(c.loop, cfg), c.loop.Hold()
		go func() { c.stopped <- c.loop.Run(context.Background()) }()
		test(t, c)
		synctest.Wait()
		assert.Empty(t, c.reported)
	})
}

func (c *caller) onLoop(fn func()) {
	synctest.Wait()
	require.NoError(c.t, c.loop.Post(fn))
	synctest.Wait()
}

// A result is a call, and what its done has been given.
type result struct {
	*Call
	caller *caller
	t      *testing.T
	dones  int
	reply  *Reply
	err    error
}

func (c *caller) get(path string) *result { return c.do(ClientRequest{URL: path}) }

// do starts a call. A URL that is only a path leads to the backend.
func (c *caller) do(req ClientRequest) *result { return c.doWith(context.Background(), req) }

func (c *caller) doWith(ctx context.Context, req ClientRequest) *result {
	if strings.HasPrefix(req.URL, "/") {
		req.URL = c.url + req.URL
	}
	r := &result{caller: c, t: c.t}
	c.onLoop(func() {
		r.Call = c.client.Do(ctx, req, func(reply *Reply, err error) { r.dones, r.reply, r.err = r.dones+1, reply, err })
		assert.Zero(c.t, r.dones, "done ran inside Do")
	})
	return r
}

func (r *result) pending() {
	r.t.Helper()
	r.caller.onLoop(func() { assert.Zero(r.t, r.dones, "%v", r.err) }) // where a later timeout will write
}

func (r *result) is(status int, body string) *Reply {
	r.t.Helper()
	synctest.Wait()
	require.Equal(r.t, 1, r.dones)
	require.NoError(r.t, r.err)
	require.Equal(r.t, status, r.reply.Status)
	require.Equal(r.t, body, string(r.reply.Body))
	return r.reply
}

func (r *result) ok(body string) *Reply {
	r.t.Helper()
	return r.is(http.StatusOK, body)
}

func (r *result) fails(want error) {
	r.t.Helper()
	synctest.Wait()
	require.Equal(r.t, 1, r.dones)
	require.ErrorIs(r.t, r.err, want)
	require.Nil(r.t, r.reply)
}
