package http1

import (
	"io"
	"net"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
)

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
