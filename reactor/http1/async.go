package http1

import (
	"context"
	"errors"
	"net"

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
//
// Like any handler, fn runs when the whole body has arrived. Wrap the result in [Streaming] to take the body in pieces,
// or if fn is middleware that uploads should stream through.
func Async(fn func(*promise.Task, *Response, *Request) error) Handler {
	return func(w *Response, r *Request) {
		x := w.handle().Use("http1.Async's Handler")
		if x == nil {
			return
		}
		x.PassOn() // The caller may be another task.
		x.Defer()
		reactor.Attribute(x.Loop(), fn)
		handlers, workDone := x.Handlers(), x.Work()
		promise.Async(x.Context(), x.Loop(), func(task *promise.Task) (none struct{}, _ error) {
			returned := false
			defer func() {
				if !returned && !x.Ended() {
					x.Defer() // The panic may be from inside Continue, and the reply must wait for taskFailed.
				}
				workDone()
			}()
			err := fn(task, w, r)
			returned = true
			if err != nil {
				return none, err
			}
			if passedOn := x.Handlers() != handlers || x.Owner() != nil; !passedOn {
				w.End()
			}
			return none, nil
		}).Catch(func(err error) (none struct{}, _ error) {
			taskFailed(x, err)
			return none, nil
		})
	}
}

// taskFailed follows the error or the panic of an Async handler.
func taskFailed(x *exchange.Exchange, err error) {
	// A task that only says that its client has left, or that the loop has closed, has done as it was told.
	obeyed := errors.Is(err, reactor.ErrClosed) ||
		x.Ended() && (errors.Is(err, context.Canceled) || errors.Is(err, net.ErrClosed) || errors.Is(err, context.Cause(x.Context())))
	if !obeyed {
		x.Loop().ReportError(err)
	}
	if !x.Ended() {
		x.NoteCause(err)
		x.Fail(message.ErrHandler)
	}
}
