package http1

// wrote follows each write to a reply that is deferred or streaming.
func (x *exchange) wrote() {
	r := &x.reply
	if r.started() {
		x.checkFull()
		x.conn.touch()
		return
	}
	x.recount()
	if x.checkFull(); r.gathered() >= replyBuffer {
		r.flush()
		x.conn.advance()
	}
}

// full reports whether the reply's writer should wait. Replies behind the first
// share one allowance, so that a pipeline cannot multiply it.
func (x *exchange) full() bool {
	c := x.conn
	if x.reply.gathered() >= replyBuffer {
		return true
	}
	if c.first == x {
		return c.rc.Full()
	}
	return c.waiting >= maxHeld
}

// checkFull is full, and makes sure that a drain follows.
func (x *exchange) checkFull() bool {
	full := x.full()
	x.reply.wantDrain = x.reply.wantDrain || full
	return full
}

// offerDrain calls OnDrain, if the reply has been full and is no longer.
func (x *exchange) offerDrain() {
	r := &x.reply
	if !r.wantDrain || !r.deferred || x.full() {
		return
	}
	if x.owner != nil {
		r.wantDrain = false
		x.callSoon(x.owner.drained)
	}
	if x.hooks != nil && x.hooks.onDrain != nil {
		r.wantDrain = false
		x.callSoon(x.hooks.onDrain)
	}
}

// overflows reports whether n more bytes would take the replies that wait their turn
// past MaxQueued. However low that is, there is room for those that heed Full.
func (x *exchange) overflows(n int) bool {
	c := x.conn
	total := c.waiting + n
	return total > 2*maxHeld && (c.first != x || c.rc.Full()) && total > c.rc.Config().MaxQueued
}
