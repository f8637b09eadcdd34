package http1

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"runtime/debug"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A bridge carries one request between the loop and its goroutine.
type bridge struct {
	loop   *reactor.Loop
	seat   *seat
	window writeWindow

	writeDeadline ioDeadline

	// alive ends when no reply is possible any more. ctx, which the handler sees,
	// also ends when the body is cut short.
	alive, ctx   context.Context
	kill, cancel context.CancelCauseFunc

	head          []byte
	preset        message.Fields // the reply's headers that were set on the loop
	body          *requestBody   // nil if there is none
	local, remote net.Addr
	tls           *tls.ConnectionState
	value         any

	// Used only on the loop.
	w               *Response
	releaseShutdown func()
	readBuffers     int // capacity, as are the next two
	writeBuffer     int
	orphaned        int // charged to the loop, as the connection has gone
}

func newBridge(x *exchange, seat *seat) *bridge {
	rc := x.conn.rc
	b := &bridge{
		loop: rc.Loop(), seat: seat, w: x.handle, releaseShutdown: rc.Loop().HoldShutdown(),
		head:  bytes.Clone(x.raw[x.head.Method.From:]),
		local: rc.LocalAddr(), remote: rc.RemoteAddr(), tls: tlsStateOf(rc), value: rc.Value(),
	}
	b.alive, b.kill = context.WithCancelCause(context.Background())
	b.ctx, b.cancel = b.alive, b.kill
	if r := &x.reply; r.life == drafting && len(r.header) > 0 {
		b.preset, r.header = r.header, nil
	}
	b.window.open(rc.Config())
	b.w.Defer()
	x.delegate(b)
	if x.head.Length != 0 {
		b.ctx, b.cancel = context.WithCancelCause(b.alive)
		b.body = newRequestBody(b, x)
	}
	b.recount(x)
	return b
}

// recount charges the connection for the buffers on the handler's side.
func (b *bridge) recount(x *exchange) {
	x.lent = 2*len(b.head) + b.readBuffers + b.writeBuffer // net/http has its own copy of the head.
	x.recount()
}

func (b *bridge) drained() { b.window.free() }

func (b *bridge) aborted(cause error) {
	if b.body != nil {
		if held := b.body.held(); b.loop.Charge(held) {
			b.orphaned = held
		}
	}
	b.kill(cause)
}

// serve runs the handler, and returns what is left for the loop to do.
func (b *bridge) serve(h http.Handler) func(*exchange) {
	w := &responseWriter{bridge: b, header: make(http.Header)}
	for name, value := range b.preset.All() {
		w.header.Add(name, value)
	}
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
	w.request = req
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
	if b.value != nil {
		ctx = context.WithValue(ctx, connValueKey{}, b.value)
	}
	req = req.WithContext(context.WithValue(ctx, http.ServerContextKey, standInServer))
	req.TLS, req.RemoteAddr = b.tls, b.remote.String()
	if b.body != nil {
		b.body.request, req.Body = req, b.body
	}
	return req, nil
}

// panicked returns what the loop does about a handler's panic.
func (b *bridge) panicked(v any) func(*exchange) {
	if v == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
		return func(x *exchange) { x.hangUp(http.ErrAbortHandler) }
	}
	err := &reactor.PanicError{Value: v, Stack: debug.Stack()}
	_ = b.loop.Post(func() { b.loop.ReportError(err) }) // A closed loop has nobody to tell.
	return func(x *exchange) {
		x.noteCause(err)
		x.turnAway(errHandler)
	}
}

// hangUp ends the connection where the reply has got to, even if that is nowhere.
func (x *exchange) hangUp(cause error) {
	if x.noteCause(cause); x.reply.started() {
		x.reply.life = cutOff
	} else {
		x.reply = reply{life: ready, framing: headless, deferred: true, closes: true}
	}
	x.settle()
}

// end follows the handler's return, and has the loop do last.
func (b *bridge) end(last func(*exchange)) {
	b.seat.vacate()
	b.kill(nil)
	err := b.loop.Post(func() {
		if x := b.w.open(); x != nil {
			x.owner = nil
			last(x)
		}
		b.loop.Charge(-b.orphaned)
		b.releaseShutdown()
	})
	if err != nil {
		b.releaseShutdown()
	}
}

// post runs fn on the loop, unless the reply is over by then.
func (b *bridge) post(fn func(*exchange)) {
	err := b.loop.Post(func() {
		if x := b.w.open(); x != nil {
			fn(x)
		}
	})
	if err != nil {
		b.kill(err)
	}
}

// notify never blocks: a signal has room for one notice, and they merge.
func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
