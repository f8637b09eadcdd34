package http1

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"math"
	"net"
	"net/http"
	"runtime/debug"
	"sync/atomic"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/httpwire"
)

// AdapterConfig bounds the work that [Adapt] starts. A zero field takes its
// default, and a negative one turns the limit off.
type AdapterConfig struct {
	// MaxRunning is how many requests the http.Handler serves at once. Default 1,024.
	MaxRunning int

	// MaxWaiting is how many more may wait for their turn. Default 16,384; 503.
	MaxWaiting int
}

// Adapt returns a Handler that runs h off the loop, on a goroutine for each
// request, so that h may block. Servers on several loops can share the result,
// and then share its limits. A nil cfg means the defaults.
//
// The ResponseWriter is an [http.Flusher], and its Write waits for a slow client.
// The request's context ends when the client has gone. Its Body is streamed if
// [Config.StreamBody] says so. There is no Hijack, and no 1xx but 100 Continue.
// A reply to HEAD is complete at the first Flush, or after 32 KiB of body; the
// context then ends, and Write returns [http.ErrBodyNotAllowed].
func Adapt(h http.Handler, cfg *AdapterConfig) Handler {
	var limits AdapterConfig
	if cfg != nil {
		limits = *cfg
	}
	resolve(&limits.MaxRunning, 1<<10, math.MaxInt32)
	resolve(&limits.MaxWaiting, 16<<10, math.MaxInt32)
	a := &adapter{
		handler:  h,
		running:  make(chan struct{}, limits.MaxRunning),
		capacity: int64(limits.MaxRunning) + int64(limits.MaxWaiting),
	}
	return a.serve
}

type adapter struct {
	handler  http.Handler
	running  chan struct{}
	capacity int64
	admitted atomic.Int64 // running or waiting
}

// A bridge carries one request between the loop and its goroutine.
type bridge struct {
	loop   *reactor.Loop
	w      *Response // used only on the loop
	ctx    context.Context
	cancel context.CancelCauseFunc

	head          []byte
	body          []byte
	trailers      httpwire.Fields
	stream        *bodyStream // nil if the body is whole
	local, remote net.Addr
	tls           *tls.ConnectionState
}

func (a *adapter) serve(w *Response, r *Request) {
	x := w.open()
	if x == nil {
		return
	}
	if a.admitted.Add(1) > a.capacity {
		a.admitted.Add(-1)
		w.SetStatus(http.StatusServiceUnavailable)
		w.SetHeader("Retry-After", "1")
		_, _ = w.WriteString("too many requests are waiting\n")
		w.End()
		return
	}
	// A pipeline would otherwise fill every place with replies that only wait their turn.
	x.alone = true
	w.Defer()
	go a.run(newBridge(x))
}

func newBridge(x *exchange) *bridge {
	rc := x.conn.rc
	b := &bridge{
		loop: rc.Loop(), w: x.handle,
		head: bytes.Clone(x.raw[x.head.Method.From:]), body: (*Request)(x.handle).Body(),
		local: rc.LocalAddr(), remote: rc.RemoteAddr(),
	}
	if state, ok := rc.TLSState(); ok {
		b.tls = &state
	}
	b.ctx, b.cancel = context.WithCancelCause(context.Background())
	b.w.OnAbort(b.cancel)
	if in := x.inbound; in != nil && in.streamed {
		b.stream = newBodyStream(b, x.head.Expects)
	} else if in != nil {
		b.trailers = in.decoder.Trailers()
	}
	return b
}

func (a *adapter) run(b *bridge) {
	defer b.cancel(nil)
	last := (*Response).Abort // unless the handler returns
	defer func() {
		a.admitted.Add(-1)
		b.post(func() { last(b.w) })
	}()
	select {
	case a.running <- struct{}{}:
		defer func() { <-a.running }()
	case <-b.ctx.Done():
		return
	}
	defer b.reportPanic()
	last = b.serve(a.handler)
}

// serve runs the handler, and returns what is left for the loop to do.
func (b *bridge) serve(h http.Handler) func(*Response) {
	w := &responseWriter{bridge: b, header: make(http.Header)}
	req, err := b.request()
	if err != nil {
		http.Error(w, "the target or a header is malformed", http.StatusBadRequest)
		return w.finish()
	}
	defer func() {
		if req.MultipartForm != nil {
			_ = req.MultipartForm.RemoveAll() // The reply does not depend on it.
		}
	}()
	h.ServeHTTP(w, req)
	return w.finish()
}

// standInServer tells handlers that they may panic with http.ErrAbortHandler.
// Without one, httputil.ReverseProxy passes a broken reply on as complete.
var standInServer = new(http.Server)

// request has net/http read the head again, so that every field of the result
// is as its handlers expect.
func (b *bridge) request() (*http.Request, error) {
	req, err := http.ReadRequest(bufio.NewReaderSize(bytes.NewReader(b.head), len(b.head)))
	if err != nil {
		return nil, err
	}
	ctx := context.WithValue(b.ctx, http.LocalAddrContextKey, b.local)
	req = req.WithContext(context.WithValue(ctx, http.ServerContextKey, standInServer))
	req.TLS = b.tls
	if b.remote != nil {
		req.RemoteAddr = b.remote.String()
	}
	switch {
	case b.stream != nil:
		b.stream.request, req.Body = req, b.stream
	case req.ContentLength != 0:
		req.Body = io.NopCloser(bytes.NewReader(b.body))
		addTrailers(req, b.trailers)
	}
	return req, nil
}

func addTrailers(req *http.Request, trailers httpwire.Fields) {
	for name, value := range trailers.All() {
		if req.Trailer == nil {
			req.Trailer = make(http.Header)
		}
		req.Trailer.Add(name, value)
	}
}

func (b *bridge) reportPanic() {
	if v := recover(); v != nil && v != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
		err := &reactor.PanicError{Value: v, Stack: debug.Stack()}
		b.post(func() { b.loop.ReportError(err) })
	}
}

// post runs fn on the loop. If that has closed, the context ends instead.
func (b *bridge) post(fn func()) {
	if err := b.loop.Post(fn); err != nil {
		b.cancel(err)
	}
}

// await waits for a signal from the loop, or for the request to end.
func (b *bridge) await(signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-b.ctx.Done():
		return context.Cause(b.ctx)
	}
}

// notify never blocks: a signal has room for one notice, and they merge.
func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
