package http1

import (
	"net"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
)

// An exchange is one request and its reply. The request's bytes stay in the loop's
// read buffer while the handler runs, and are copied only if the exchange lasts longer.
type exchange struct {
	loop   *reactor.Loop
	conn   *conn
	handle *Response // nil before user code has seen the exchange, and after it is released
	next   *exchange // in the connection's queue

	head    httpwire.RequestHead
	raw     []byte // the head's bytes, once it is complete
	body    []byte // a whole body
	store   []byte // where raw and a short body are copied to
	inbound *inbound
	reply   reply

	hooks *hooks
	owner delegate
	cause error     // the first thing that went wrong, for Config.OnDone
	began time.Time // set only for Config.OnDone

	waiting    int    // this exchange's part of conn.waiting
	charged    int    // its part of the connection's account
	lent       int    // what its delegate holds for it
	generation uint32 // how often it has been reused

	ownsBody     bool // body has an array of its own, which is never reused
	handleKept   bool // user code may use the handle after the reply, so it serves no other
	isHead       bool // the method is HEAD
	alone        bool // shares the connection with no other request in flight
	mayHijack    bool // its handler may yet want the input that follows
	refusedEarly bool // turned away while its body may well be on its way
	running      bool // the handler has not yet returned
}

// hooks are the callbacks of a reply that outlives its handler.
type hooks struct {
	onDrain    func()
	onAbort    func(error)
	onShutdown func()
	takeOver   func(*conn) // passes the connection on, after the head
}

func (x *exchange) ensureHooks() *hooks {
	if x.hooks == nil {
		x.hooks, x.handleKept = new(hooks), true
	}
	return x.hooks
}

// A delegate is a part of this package that finishes a reply after the handler has
// returned. It clears x.owner before it ends the reply, and lets go of x and its handle.
type delegate interface {
	// drained is like the callback of OnDrain.
	drained()
	// aborted is like the callback of OnAbort, but comes at once, perhaps inside a Write.
	// It also comes if the user ends the reply, after which x may serve another client.
	aborted(cause error)
}

// delegate is Defer without an allocation. The user's own callbacks stay in place.
func (x *exchange) delegate(d delegate) { x.reply.deferred, x.owner = true, d }

// newExchange starts an exchange on c.
func (c *conn) newExchange() *exchange {
	if x := c.srv.spare; x != nil {
		c.srv.spare, x.conn = nil, c
		return x
	}
	return c.pooledExchange()
}

func (c *conn) pooledExchange() *exchange {
	x := c.srv.pool.get()
	x.loop, x.conn, x.reply.status = c.srv.loop, c, http.StatusOK
	if c.srv.cfg.OnDone != nil {
		x.began = time.Now()
	}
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
	x.handle, c.handle = c.handle, nil
	x.handle.x = x
}

// release cuts user code off from x.
func (x *exchange) release() {
	if x.handle == nil {
		return
	}
	if !x.handleKept {
		x.conn.handle = x.handle
	}
	x.handle.x, x.handle = nil, nil
	if owner := x.owner; owner != nil {
		x.owner = nil
		owner.aborted(net.ErrClosed)
	}
}

// copyRequest moves the request out of the read buffer, if it is still there.
func (x *exchange) copyRequest() {
	if len(x.store) > 0 || x.raw == nil {
		return
	}
	size := len(x.raw)
	x.store = append(x.store, x.raw...)
	if x.body != nil && !x.ownsBody {
		x.store = append(x.store, x.body...)
		x.body = x.store[size:]
	}
	x.raw = x.store[:size:size]
}

// noteCause keeps the first thing that went wrong.
func (x *exchange) noteCause(err error) {
	if x.cause == nil {
		x.cause = err
	}
}

// abandon releases x and, if its handler was still replying, tells it why.
func (x *exchange) abandon(cause error) {
	replying, owner := x.handle != nil && !x.reply.ended(), x.owner
	x.owner = nil
	x.release()
	if replying && x.hooks != nil && x.hooks.onAbort != nil {
		onAbort := x.hooks.onAbort
		x.loop.NextTick(func() { onAbort(cause) })
	}
	if owner != nil {
		owner.aborted(cause)
	}
}

// fail ends the reply with an error status or, if it is too late for one, cuts it off.
func (x *exchange) fail(why *refusal) {
	x.noteCause(why)
	r := &x.reply
	if r.started() {
		r.life = cutOff
		return
	}
	x.dropFiles(why)
	body := []byte(why.reason + "\n")
	*r = reply{status: why.status, life: ready, deferred: r.deferred, body: body, written: int64(len(body))}
	if why.status == http.StatusServiceUnavailable {
		r.addHeader("Retry-After", "1")
	}
	x.hooks = nil
}

// contain is deferred around user code, so that a panic costs only this reply.
func (x *exchange) contain() {
	if v := recover(); v != nil {
		x.panicked(v)
	}
}

func (x *exchange) panicked(v any) {
	err := &reactor.PanicError{Value: v, Stack: debug.Stack()}
	x.loop.ReportError(err)
	if x.handle != nil && !x.reply.ended() {
		x.noteCause(err)
		x.abandon(errCutOff)
		x.fail(errHandler)
		x.conn.advance()
	}
}

func (x *exchange) runHandler() {
	defer func() {
		if x.running { // Only then is recover worth its cost.
			if v := recover(); v != nil {
				x.panicked(v)
			}
			x.running = false
		}
	}()
	s := x.conn.srv
	reactor.Attribute(s.loop, s.handler)
	x.running = true
	s.handler(x.handle, (*Request)(x.handle))
	x.running = false
}

// call runs one of the handler's callbacks, unless its reply is over.
func (x *exchange) call(fn func()) {
	defer x.contain()
	if x.handle != nil && !x.reply.ended() {
		fn()
	}
}

// callSoon is call, from a turn of its own.
func (x *exchange) callSoon(fn func()) {
	loop, generation := x.loop, x.generation
	loop.SetImmediate(func() {
		if x.generation == generation {
			reactor.Attribute(loop, fn)
			x.call(fn)
		}
	})
}
