package http1

import (
	"unsafe"

	"github.com/evloop/evloop/reactor"
)

// recount tells the connection, and through it the loop's account, what x holds.
// It follows every change in the size of an exchange that outlasts a call of OnData.
func (x *exchange) recount() {
	r := &x.reply
	held := int(unsafe.Sizeof(*x)) + x.lent + cap(x.store) + cap(r.header) + cap(r.body) + cap(r.trailers) + cap(r.interim)
	if x.ownsBody {
		held += cap(x.body)
	}
	if x.inbound != nil {
		held += cap(x.inbound.decoder.Trailers())
	}
	x.count(len(x.raw)+len(r.header)+len(r.body), held)
}

// uncount takes x out of the connection's totals.
func (x *exchange) uncount() { x.count(0, 0) }

func (x *exchange) count(waiting, held int) {
	x.conn.waiting += waiting - x.waiting
	if held != x.charged {
		x.conn.rc.Charge(held - x.charged)
	}
	x.waiting, x.charged = waiting, held
}

// OnMemoryLimit answers 503, unless the client is in the middle of another reply.
func (c *conn) OnMemoryLimit(*reactor.Conn) {
	x := c.first
	if x == nil {
		x = c.reading
	}
	switch {
	case x == nil || x.reply.started() || c.rc.Queued() > 0:
		c.abort(reactor.ErrMemoryLimit)
	case x != c.first:
		c.refuse(x, errMemory)
	default:
		x.abandon(errMemory)
		x.fail(errMemory)
		x.reply.closes = true
		c.advance()
	}
}
