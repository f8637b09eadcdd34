package adapter

import (
	"context"
	"net/http"
	"runtime/debug"
	"sync/atomic"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/internal/wait"
)

// A bridge carries one request between the loop and its goroutine. It is the delegate of the exchange.
type bridge struct {
	loop   *reactor.Loop
	claim  *claim
	window writeWindow

	writeDeadline wait.Deadline

	// alive ends when no reply is possible any more. ctx, which the handler sees, also ends when the body is cut short.
	alive, ctx   context.Context
	kill, cancel context.CancelCauseFunc

	request incoming
	preset  message.Fields // the reply's headers that were set on the loop
	body    *requestBody   // nil if there is none
	exempt  atomic.Bool    // the handler has asked to be left out of the inspector's numbers

	// Used only on the loop.
	x               *exchange.Exchange
	workDone        func()
	releaseShutdown func()
	readBuffers     int // capacity, as are the next two
	writeBuffer     int
	orphaned        int // charged to the loop, as the connection has gone
}

func newBridge(x *exchange.Exchange, claim *claim) *bridge {
	b := &bridge{
		loop: x.Loop(), claim: claim, request: incomingOf(x), preset: x.TakeHeader(),
		x: x, workDone: x.Work(), releaseShutdown: x.Loop().HoldShutdown(),
	}
	b.alive, b.kill = context.WithCancelCause(x.Values())
	b.ctx, b.cancel = b.alive, b.kill
	b.window.open(x.Conn().Config())
	x.Delegate(b)
	if x.HasBody() {
		b.ctx, b.cancel = context.WithCancelCause(b.alive)
		b.body = newRequestBody(b, x)
	}
	b.recount()
	return b
}

// recount charges the connection for the buffers on the handler's side.
func (b *bridge) recount() {
	b.x.Lend(2*b.request.head.Size() + b.readBuffers + b.writeBuffer) // The handler has its own copy of the head.
}

func (b *bridge) Drained() { b.window.free() }

func (b *bridge) Aborted(cause error) {
	if b.body != nil {
		if held := b.body.held(); b.loop.Charge(held) {
			b.orphaned = held
		}
	}
	b.kill(cause)
}

// serve runs the handler, and returns what is left for the loop to do.
func (b *bridge) serve(h http.Handler) func(*exchange.Exchange) {
	w := &responseWriter{bridge: b, header: make(http.Header)}
	for name, value := range b.preset.All() {
		w.header.Add(name, value)
	}
	req, err := b.request.build(b.ctx, &b.exempt)
	if err != nil {
		http.Error(w, "the target or a header is malformed", http.StatusBadRequest)
		return w.finish()
	}
	if b.body != nil {
		b.body.request, req.Body = req, b.body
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

// panicked returns what the loop does about a handler's panic.
func (b *bridge) panicked(v any) func(*exchange.Exchange) {
	if v == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
		return func(x *exchange.Exchange) { x.HangUp(http.ErrAbortHandler) }
	}
	err := &reactor.PanicError{Value: v, Stack: debug.Stack()}
	_ = b.loop.Post(func() { b.loop.ReportError(err) }) // A closed loop has nobody to tell.
	return func(x *exchange.Exchange) {
		x.NoteCause(err)
		x.Fail(message.ErrHandler)
	}
}

// end follows the handler's return, and has the loop do last.
func (b *bridge) end(last func(*exchange.Exchange)) {
	b.claim.release()
	b.kill(nil)
	err := b.loop.Post(func() {
		if x := b.exchange(); x != nil {
			x.Undelegate()
			last(x)
		}
		b.workDone()
		b.loop.Charge(-b.orphaned)
		b.releaseShutdown()
	})
	if err != nil {
		b.releaseShutdown()
	}
}

// post runs fn on the loop, unless the reply is over by then.
func (b *bridge) post(fn func(*exchange.Exchange)) {
	err := b.loop.Post(func() {
		if x := b.exchange(); x != nil {
			fn(x)
		}
	})
	if err != nil {
		b.kill(err)
	}
}

// exchange runs on the loop. It returns the exchange, or nil if the reply is over or is another handler's.
func (b *bridge) exchange() *exchange.Exchange {
	if b.exempt.Load() {
		b.x.Exempt()
	}
	if b.x.Owner() != b {
		return nil
	}
	return b.x.Handle().Open()
}

// notify never blocks: a signal has room for one notice, and they merge.
func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
