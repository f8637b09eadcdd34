package exchange

import (
	"context"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// extra is the part of an exchange that a simple request does not need.
type extra struct {
	onDrain    []func()
	onAbort    []func(error)
	onShutdown []func()
	onDone     []func(Outcome)

	values values
	ctx    context.Context
	cancel context.CancelCauseFunc

	filters   []Filter   // those that have yet to see the head
	filtering *filtering // nil unless a filter has asked for the body
	interims  []interim
	takeOver  func(c *reactor.Conn, sentAhead string)
	headShown bool // the filters have seen the head
	inFilter  bool // one of them is running
	headless  bool // takeOver gets the connection with no head sent

	handlers int // how often PassOn has been called
	workers  int // how many goroutines or tasks are still at work on the request

	aborted error    // why the reply became impossible
	outcome *Outcome // set once the OnDone functions have run
	conn    *reactor.Conn
	watched time.Time // when OnDone was first called, which stands for the start if the server does not time requests
}

// An interim is a 1xx reply that waits for its turn.
type interim struct {
	status int
	fields message.Fields
}

func (x *Exchange) more() *extra {
	if x.extra == nil {
		x.extra = new(extra)
		x.keep()
	}
	return x.extra
}

// gone reports whether x only stands in for an exchange that has gone on to another request.
func (x *Exchange) gone() bool { return x.handle == nil }

// AddOnDrain has fn called whenever a deferred reply stops being full.
func (x *Exchange) AddOnDrain(fn func()) {
	e := x.more()
	e.onDrain = append(e.onDrain, fn)
	x.offerDrain()
}

// AddOnAbort has fn called if the reply becomes impossible before it has ended, or if it already has.
func (x *Exchange) AddOnAbort(fn func(error)) {
	if x.gone() {
		return
	}
	e := x.more()
	e.onAbort = append(e.onAbort, fn)
	if e.aborted != nil {
		x.abort(e.aborted)
	}
}

// abort ends the context, and has the OnAbort functions called soon.
func (x *Exchange) abort(cause error) {
	e := x.more()
	e.aborted = cause
	if len(e.onAbort) > 0 {
		x.server.loop.NextTick(x.tellAborted)
	}
	if e.cancel != nil {
		e.cancel(cause)
	}
}

// tellAborted calls the OnAbort functions that are due.
func (x *Exchange) tellAborted() {
	for e := x.extra; e.aborted != nil && len(e.onAbort) > 0; {
		fn := e.onAbort[0]
		e.onAbort = e.onAbort[1:]
		reactor.AttributeRequest(x.server.loop, fn)
		x.guard(func() { fn(e.aborted) })
	}
}

// AddOnShutdown has fn called when the loop is shutting down and a deferred reply is still open.
func (x *Exchange) AddOnShutdown(fn func()) {
	e := x.more()
	e.onShutdown = append(e.onShutdown, fn)
	if x.server.loop.ShuttingDown() && !x.running {
		x.OnShutdown()
	}
}

// OnShutdown implements [stream.Exchange].
func (x *Exchange) OnShutdown() {
	if e := x.extra; e != nil && x.reply.deferred {
		for _, fn := range e.onShutdown {
			x.callSoon(fn)
		}
		e.onShutdown = nil
	}
}

// AddOnDone has fn called once the exchange has ended, also if it already has.
func (x *Exchange) AddOnDone(fn func(Outcome)) {
	if x.gone() {
		return
	}
	e := x.more()
	if e.outcome != nil {
		x.server.loop.NextTick(func() { fn(*e.outcome) })
		return
	}
	if e.onDone == nil && !x.server.wires.Timed {
		e.watched = time.Now()
	}
	e.onDone = append(e.onDone, fn)
}

// Work says that a goroutine or a task is at work on the request until done is called. Till then the stream counts
// against its connection's limit, even if the client has reset it.
func (x *Exchange) Work() (done func()) {
	e := x.more()
	e.workers++
	return func() {
		e.workers--
		if e.outcome != nil {
			x.releaseStream()
		}
	}
}

// Handlers returns a number that grows each time that the exchange is given to a handler.
func (x *Exchange) Handlers() int { return x.more().handlers }
