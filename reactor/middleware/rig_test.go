package middleware

import (
	"compress/gzip"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A rig is a loop on virtual time, and net/http's client for one protocol.
type rig struct {
	*testing.T
	loop      *reactor.Loop
	transport *http.Transport
	http2     bool
	addr      string
	reported  []error // a test must take what it expects
}

func onBothProtocols(t *testing.T, test func(r *rig)) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(newRig(t, http2)) })
		})
	}
}

func newRig(t *testing.T, http2 bool) *rig {
	r := &rig{T: t, http2: http2, transport: &http.Transport{DisableCompression: true, Protocols: new(http.Protocols)}}
	r.loop = reactortest.New(t, reactor.WithErrorHandler(func(err error) { r.reported = append(r.reported, err) }))
	r.transport.Protocols.SetHTTP1(!http2)
	r.transport.Protocols.SetUnencryptedHTTP2(http2)
	r.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return reactortest.Dial(t, "tcp", r.addr) }
	return r
}

func (r *rig) listen(h http1.Handler, cfg *http1.Config) string {
	ln, err := r.loop.Listen("tcp", "127.0.0.1:0", http1.NewServer(r.loop, h, cfg).NewHandler, nil)
	require.NoError(r, err)
	return ln.Addr().String()
}

func (r *rig) serve(h http1.Handler, cfg *http1.Config) {
	r.addr = r.listen(h, cfg)
	stopped := make(chan error)
	go func() { stopped <- r.loop.Run(context.Background()) }()
	r.Cleanup(func() {
		r.transport.CloseIdleConnections()
		r.loop.Shutdown(time.Minute)
		assert.NoError(r, <-stopped, "something was left unfinished")
		assert.Empty(r, r.reported)
	})
}

// request takes headers as "Name: value".
func (r *rig) request(ctx context.Context, method, path string, body io.Reader, headers ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, "http://test"+path, body)
	require.NoError(r, err)
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		req.Header.Add(name, value)
	}
	return req
}

// A reply has its body read, and decoded if it says gzip.
type reply struct {
	status int
	http.Header
	body string
}

func (r *rig) do(req *http.Request) reply {
	r.Helper()
	res, err := r.transport.RoundTrip(req)
	require.NoError(r, err)
	defer res.Body.Close()
	body, err := io.ReadAll(r.decoded(res))
	require.NoError(r, err)
	return reply{res.StatusCode, res.Header, string(body)}
}

func (r *rig) decoded(res *http.Response) io.Reader {
	if res.Header.Get("Content-Encoding") != "gzip" || res.Request.Method == http.MethodHead {
		return res.Body
	}
	unzipped, err := gzip.NewReader(res.Body)
	require.NoError(r, err)
	return unzipped
}

func (r *rig) ask(method, path string, headers ...string) reply {
	r.Helper()
	return r.do(r.request(r.Context(), method, path, nil, headers...))
}

func (r *rig) get(path string, headers ...string) reply {
	r.Helper()
	return r.ask(http.MethodGet, path, headers...)
}

func (r *rig) onLoop(fn func()) {
	require.NoError(r, r.loop.Post(fn))
	synctest.Wait()
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func saying(body string) http1.Handler {
	return func(w *http1.Response, _ *http1.Request) { _, _ = w.WriteString(body) }
}

const acceptGzip = "Accept-Encoding: gzip"

var page = strings.Repeat("All work and no play. ", 100)
