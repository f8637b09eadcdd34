package http1

import (
	"bytes"
	"net/http"
	"runtime/debug"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/httpwire"
)

// maxSpareBuffer is the largest buffer that the server keeps for the next request.
const maxSpareBuffer = 128 << 10

// An exchange is one request and its reply. Each request starts out in the
// server's spare exchange, with its bytes still in the loop's read buffer. One
// that is answered at once leaves the spare for the next; any other keeps it,
// and copies the bytes.
type exchange struct {
	conn   *conn
	handle *Response // nil before user code has seen the exchange, and after it is released
	next   *exchange // in the connection's queue
	held   int       // this exchange's part of conn.held

	head    httpwire.RequestHead
	raw     []byte // the head's bytes, once it is complete
	body    []byte // a whole body
	inbound *inbound
	hooks   *hooks
	reply   reply

	ownsRaw  bool
	ownsBody bool
	isHead   bool // the method is HEAD
	alone    bool // shares the connection with no other request in flight
	tooLarge bool // refused for its body, which may well be on its way
	running  bool // the handler has not yet returned
}

// hooks are the callbacks of a reply that outlives its handler.
type hooks struct {
	onDrain    func()
	onAbort    func(error)
	onShutdown func()
	upgrade    reactor.Handler
}

func (x *exchange) ensureHooks() *hooks {
	if x.hooks == nil {
		x.hooks = new(hooks)
	}
	return x.hooks
}

// newExchange clears the spare exchange for a request on c.
func (c *conn) newExchange() *exchange {
	x := c.srv.spare
	header, body := x.reply.header[:0], x.reply.body[:0]
	*x = exchange{}
	x.conn, x.reply.status, x.reply.header, x.reply.body = c, http.StatusOK, header, body
	return x
}

// lend gives x the handle that user code knows it by. Exchanges pass from client
// to client, but a handle stays with its connection, and is never used again
// once its reply has been deferred. So one that is kept too long does no harm.
func (x *exchange) lend() {
	c := x.conn
	if c.handle == nil {
		c.handle = new(Response)
	}
	x.handle, c.handle.x = c.handle, x
}

// keep lets x outlive the call of OnData that began it.
func (x *exchange) keep() {
	if s := x.conn.srv; s.spare == x {
		s.spare = new(exchange)
		if cap(x.reply.body) <= maxSpareBuffer {
			s.spare.reply.body, x.reply.body = x.reply.body, cloneOrNil(x.reply.body)
		}
	}
}

// ownRequest copies the request out of the read buffer.
func (x *exchange) ownRequest() {
	if !x.ownsRaw {
		x.raw, x.ownsRaw = bytes.Clone(x.raw), true
	}
	if !x.ownsBody {
		x.body, x.ownsBody = cloneOrNil(x.body), true
	}
}

// cloneOrNil differs from bytes.Clone, whose empty result holds on to p's array.
func cloneOrNil(p []byte) []byte { return append([]byte(nil), p...) }

// release cuts user code off from x.
func (x *exchange) release() {
	if x.handle != nil {
		x.handle.x, x.handle = nil, nil
	}
}

// abandon releases x and, if its handler was still replying, tells it why.
func (x *exchange) abandon(cause error) {
	x.release()
	if x.hooks == nil || x.hooks.onAbort == nil || x.reply.ended {
		return
	}
	onAbort := x.hooks.onAbort
	x.hooks.onAbort = nil
	x.conn.srv.loop.NextTick(func() { onAbort(cause) })
}

// fail ends the reply with an error status or, if it is too late for one, cuts it off.
func (x *exchange) fail(why *refusal) {
	r := &x.reply
	if r.started {
		r.ended, r.broken = true, true
		return
	}
	*r = reply{status: why.status, ended: true, deferred: r.deferred, body: []byte(why.reason + "\n")}
	x.hooks = nil
}

// contain is deferred around user code, so that a panic costs only this reply.
func (x *exchange) contain() {
	if v := recover(); v != nil {
		x.conn.srv.loop.ReportError(&reactor.PanicError{Value: v, Stack: debug.Stack()})
		x.panicked()
	}
}

func (x *exchange) panicked() {
	if x.handle == nil || x.reply.ended {
		return
	}
	x.abandon(errCutOff)
	x.fail(errHandler)
	x.conn.advance()
}

func (x *exchange) runHandler() {
	defer x.contain()
	x.conn.srv.handler(x.handle, (*Request)(x.handle))
}

// call runs one of the handler's callbacks, unless its reply is over.
func (x *exchange) call(fn func()) {
	defer x.contain()
	if x.handle != nil && !x.reply.ended {
		fn()
	}
}

// callSoon is call, from a turn of its own. It is for deferred replies, whose
// exchanges are not reused.
func (x *exchange) callSoon(fn func()) {
	x.conn.srv.loop.SetImmediate(func() { x.call(fn) })
}
