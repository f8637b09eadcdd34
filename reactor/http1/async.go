package http1

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime/debug"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/promise"
)

// Async returns a Handler that can wait, and still reads from top to bottom. fn runs as a task: on the loop like any
// handler, but able to pause in [promise.Await] while the loop serves others. It can await [Client.Fetch],
// [promise.Sleep], blocking work with [promise.Go], [Request.NextPiece] and [Response.Drained].
//
// The reply ends when fn returns, unless fn has passed the request on with [Response.Continue], or to a proxy, [Files]
// or an adapted handler. If fn returns an error or panics, the reply is given up as by [Response.Abort], and the loop's
// error handler is told. When the client leaves, the task's context ends and Await returns its error, which fn should
// return. That error is not reported.
func Async(fn func(*promise.Task, *Response, *Request) error) Handler {
	return func(w *Response, r *Request) {
		x := w.handle().Use("http1.Async's Handler")
		if x == nil {
			return
		}
		x.Defer()
		reactor.Attribute(x.Loop(), fn)
		handlers, workDone := x.Handlers(), x.Work()
		promise.Async(x.Context(), x.Loop(), func(task *promise.Task) (struct{}, error) {
			err := errTaskExited
			defer func() {
				if v := recover(); v != nil {
					err = &reactor.PanicError{Value: v, Stack: debug.Stack()}
				}
				endTask(x, err, x.Handlers() != handlers || x.Delegated())
				workDone()
			}()
			err = fn(task, w, r)
			return struct{}{}, nil
		})
	}
}

var errTaskExited = errors.New("http1: a handler's task called runtime.Goexit")

// endTask follows the return of an Async handler. passedOn says that another handler has the reply now.
func endTask(x *exchange.Exchange, err error, passedOn bool) {
	// A task that only says that its client has left, or that the loop has closed, has done as it was told.
	obeyed := errors.Is(err, reactor.ErrClosed) ||
		x.Ended() && (errors.Is(err, context.Canceled) || errors.Is(err, net.ErrClosed) || errors.Is(err, context.Cause(x.Context())))
	if err != nil && !obeyed {
		x.Loop().ReportError(err)
	}
	switch {
	case x.Ended():
	case err != nil:
		x.NoteCause(err)
		x.Fail(message.ErrHandler)
	case !passedOn:
		x.End()
	}
}

// A waiter is a promise that somebody may be waiting for.
type waiter[T any] struct {
	promise *promise.Promise[T]
	resolve func(T)
	reject  func(error)
}

func (w *waiter[T]) get(loop *reactor.Loop) *promise.Promise[T] {
	if w.promise == nil {
		w.promise, w.resolve, w.reject = promise.New[T](loop)
		w.promise.Catch(func(error) (none T, _ error) { return none, nil }) // A task that is cancelled no longer waits.
	}
	return w.promise
}

// settle reports whether anybody was waiting.
func (w *waiter[T]) settle(value T, err error) bool {
	waiting := *w
	*w = waiter[T]{}
	switch {
	case waiting.promise == nil:
		return false
	case err != nil:
		waiting.reject(err)
	default:
		waiting.resolve(value)
	}
	return true
}

// A pieceReader turns the callbacks of a request's body into promises. It is kept among the request's values.
type pieceReader struct {
	next   waiter[[]byte]
	unread []byte
	err    error // what follows unread
}

type pieceReaderKey struct{}

// NextPiece returns a promise of the next piece of the body, which is the caller's to keep and is never empty.
// At the end of the body the promise is rejected with [io.EOF], and if the reply ends or becomes impossible first,
// with the reason. Between calls the client is held back. Like [Request.OnBody], it defers the reply.
//
// The body comes as it arrives if the handler is wrapped in [Streaming]. Otherwise it comes as one piece.
func (r *Request) NextPiece() *promise.Promise[[]byte] {
	x := r.handle().Late("http1.Request.NextPiece")
	reader, begun := x.Value(pieceReaderKey{}).(*pieceReader)
	switch {
	case !begun && x.Ended():
		return promise.Rejected[[]byte](x.Loop(), net.ErrClosed)
	case !begun:
		reader = new(pieceReader)
		x.SetValue(pieceReaderKey{}, reader)
		reader.begin(r)
	}
	next := reader.next.get(x.Loop())
	if !reader.deliver() {
		r.ResumeBody()
	}
	return next
}

func (p *pieceReader) begin(r *Request) {
	w := (*Response)(r)
	stop := func(cause error) {
		if p.err == nil {
			p.err = cause
		}
		p.deliver()
	}
	w.OnAbort(stop)
	w.OnDone(func(Outcome) { stop(net.ErrClosed) })
	r.OnBody(func(piece []byte, last bool) {
		p.unread = piece
		if last {
			p.err = io.EOF
		}
		// The task usually asks again before the next piece comes, so the client is held back only when it has not.
		if !p.deliver() {
			r.PauseBody()
		}
	})
}

// deliver settles the promise that is waited for, if there is one and something to settle it with.
func (p *pieceReader) deliver() bool {
	switch {
	case len(p.unread) > 0 && p.next.settle(p.unread, nil):
		p.unread = nil
		return true
	case len(p.unread) == 0 && p.err != nil:
		return p.next.settle(nil, p.err)
	}
	return false
}

type drainWaiterKey struct{}

// Drained returns a promise that is fulfilled when the reply is not [Response.Full], which may be at once.
// Await it between the writes of a stream, so that a slow client slows the writer instead of filling memory.
// If the reply is over, or ends first, the promise is rejected with [net.ErrClosed].
func (w *Response) Drained() *promise.Promise[struct{}] {
	x := w.handle().Late("http1.Response.Drained")
	switch {
	case x.Ended():
		return promise.Rejected[struct{}](x.Loop(), net.ErrClosed)
	case !x.Full():
		return promise.Resolved(x.Loop(), struct{}{})
	}
	drained, ok := x.Value(drainWaiterKey{}).(*waiter[struct{}])
	if !ok {
		drained = new(waiter[struct{}])
		x.SetValue(drainWaiterKey{}, drained)
		w.OnDrain(func() { drained.settle(struct{}{}, nil) })
		w.OnDone(func(Outcome) { drained.settle(struct{}{}, net.ErrClosed) })
	}
	return drained.get(x.Loop())
}
