package http1

import (
	"cmp"
	"io"
	"net"
	"slices"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
)

// A waiter is a pending promise, with the means to settle it.
type waiter[T any] struct {
	promise *promise.Promise[T]
	resolve func(T)
	reject  func(error)
}

func newWaiter[T any](loop *reactor.Loop) *waiter[T] {
	w := new(waiter[T])
	w.promise, w.resolve, w.reject = promise.New[T](loop)
	return w
}

// fail rejects the promise. That is not reported as unhandled, since a task that was cancelled no longer waits.
func (w *waiter[T]) fail(err error) {
	w.reject(err)
	w.promise.Catch(func(error) (none T, _ error) { return none, nil })
}

// A pieceReader turns the callbacks of a request's body into promises. It is kept among the request's values.
type pieceReader struct {
	request *Request
	handler int               // which of the request's handlers began it
	reads   []*waiter[[]byte] // those that are waited for, oldest first
	unread  []byte
	err     error // what follows unread
}

type pieceReaderKey struct{}

// NextPiece returns a promise of the next piece of the body, which is the caller's to keep and is never empty.
// At the end of the body the promise is rejected with [io.EOF], and if the reply ends or becomes impossible first,
// with the reason. Between calls the client is held back. Like [Request.OnBody], it defers the reply.
//
// A promise that is given up, as by [promise.Timeout], takes no piece, so the next call still gets it.
//
// The body comes as it arrives if the handler is wrapped in [Streaming]. Otherwise it comes as one piece.
func (r *Request) NextPiece() *promise.Promise[[]byte] {
	x := r.handle().Late("http1.Request.NextPiece")
	reader, begun := x.Value(pieceReaderKey{}).(*pieceReader)
	if begun && !x.Streamed() && reader.handler != x.Handlers() {
		begun = false // A whole body is there for each handler, as it is for Body.
	}
	switch {
	case !begun && x.Ended():
		return promise.Rejected[[]byte](x.Loop(), net.ErrClosed)
	case !begun:
		reader = &pieceReader{request: r, handler: x.Handlers()}
		x.SetValue(pieceReaderKey{}, reader)
		reader.begin()
	}
	read := newWaiter[[]byte](x.Loop())
	read.promise.OnDemand(func(wanted bool) { reader.setWanted(read, wanted) })
	reader.setWanted(read, true)
	return read.promise
}

func (p *pieceReader) begin() {
	r, w := p.request, (*Response)(p.request)
	stop := func(cause error) {
		p.err = cmp.Or(p.err, cause)
		p.deliver()
	}
	w.OnAbort(stop)
	w.OnDone(func(Outcome) { stop(net.ErrClosed) })
	r.OnBody(func(piece []byte, last bool) {
		p.unread = piece
		if last {
			p.err = io.EOF
		}
		p.deliver()
		// The task usually asks again before the next piece comes, so the client is held back only when it has not.
		if len(p.unread) > 0 {
			r.PauseBody()
		}
	})
}

func (p *pieceReader) setWanted(read *waiter[[]byte], wanted bool) {
	p.reads = slices.DeleteFunc(p.reads, func(other *waiter[[]byte]) bool { return other == read })
	if !wanted {
		return
	}
	p.reads = append(p.reads, read)
	p.deliver()
	if len(p.reads) > 0 {
		p.request.ResumeBody()
	}
}

// deliver settles the reads for which there is a piece or an end.
func (p *pieceReader) deliver() {
	for len(p.reads) > 0 && (len(p.unread) > 0 || p.err != nil) {
		read, piece := p.reads[0], p.unread
		p.reads, p.unread = slices.Delete(p.reads, 0, 1), nil
		if len(piece) > 0 {
			read.resolve(piece)
		} else {
			read.fail(p.err)
		}
	}
}

// A drainWaiter has the promise of a reply that is full. It is kept among the request's values.
type drainWaiter struct{ next *waiter[struct{}] }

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
	drained, ok := x.Value(drainWaiterKey{}).(*drainWaiter)
	if !ok {
		drained = new(drainWaiter)
		x.SetValue(drainWaiterKey{}, drained)
		w.OnDrain(func() { drained.settle(nil) })
		w.OnDone(func(Outcome) { drained.settle(net.ErrClosed) })
	}
	if drained.next == nil {
		drained.next = newWaiter[struct{}](x.Loop())
	}
	return drained.next.promise
}

func (d *drainWaiter) settle(err error) {
	next := d.next
	d.next = nil
	switch {
	case next == nil:
	case err != nil:
		next.fail(err)
	default:
		next.resolve(struct{}{})
	}
}
