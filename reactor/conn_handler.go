package reactor

import (
	"reflect"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// Handler returns the handler that gets the connection's next event.
func (c *Conn) Handler() Handler {
	c.loop.check("Conn.Handler")
	return c.handler
}

// SetHandler sends all further events to h. If OnOpen has passed, h gets OnTakeOver instead, once the
// running callback has returned. What is unconsumed is offered to it in the next pending phase,
// without waiting for new input.
func (c *Conn) SetHandler(h Handler) {
	c.loop.check("Conn.SetHandler")
	c.replaceHandler(h, takeOver)
}

// HandOver is like [Conn.SetHandler], but h sees a new connection, as after an upgrade of protocol. A pause
// is lifted. Once the running callback has returned h gets OnOpen, and OnShutdown if that has passed; then
// what is unconsumed, and OnEOF even if that has passed. If the connection closes first, h gets OnClose alone.
func (c *Conn) HandOver(h Handler) {
	c.loop.check("Conn.HandOver")
	c.setPaused(false)
	c.in.RepeatEOF()
	c.replaceHandler(h, reopen)
}

// A greeting is the first event of a handler that has replaced another.
type greeting uint8

const (
	greeted greeting = iota
	takeOver
	reopen
)

func (c *Conn) replaceHandler(h Handler, first greeting) {
	c.handler = orBaseHandler(h)
	c.Splice(nil)
	c.SetEvictable(false)
	c.in.Restart()
	c.inputChanged()
	if c.state != open && c.state != broken {
		return
	}
	if c.greeting == greeted {
		c.loop.ungreeted.Push(c)
	}
	c.greeting = max(c.greeting, first)
}

// greet gives a new handler its first event. It runs between callbacks and ahead of the ticks,
// so no other event can come before it.
func (c *Conn) greet() {
	first := c.greeting
	c.greeting = greeted
	switch {
	case c.state > broken:
	case first == takeOver:
		c.tell(seam.OnTakeOver, Handler.OnTakeOver)
	default:
		c.tell(seam.OnOpen, Handler.OnOpen)
		if c.state == open && c.toldOfShutdown() && c.greeting != reopen {
			c.tell(seam.OnShutdown, Handler.OnShutdown)
		}
	}
}

// notify calls a method of the handler that takes the connection alone, and then the ticks.
func (c *Conn) notify(kind seam.Kind, method func(Handler, *Conn)) {
	c.tell(kind, method)
	c.loop.runTicks()
}

// tell is notify without the ticks.
func (c *Conn) tell(kind seam.Kind, method func(Handler, *Conn)) {
	c.call(kind, seam.Unqueued, reflect.ValueOf(c.handler), func() { method(c.handler, c) })
}

// call runs a callback that belongs to c. If that panics or ends its goroutine, c is aborted.
func (c *Conn) call(kind seam.Kind, queued time.Duration, subject reflect.Value, fn func()) {
	c.loop.enter(kind, queued, subject)
	returned := false
	defer func() {
		if !returned {
			c.crashed(recover())
		}
	}()
	fn()
	returned = true
	c.loop.traceLeave()
}

// crashed follows a callback of c that has not returned.
func (c *Conn) crashed(recovered any) {
	c.loop.traceLeave()
	err := newPanicError(recovered)
	c.abort(err)
	if recovered != nil {
		c.loop.report(err)
	}
}
