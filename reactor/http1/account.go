package http1

// recount brings up to date what the connection knows of x's size. It follows
// every change to an exchange that outlasts its handler's first call.
func (x *exchange) recount() {
	r := &x.reply
	waiting := len(x.raw) + len(r.header) + len(r.body)
	x.conn.waiting += waiting - x.waiting
	x.waiting = waiting
}

// uncount takes x out of the connection's totals.
func (x *exchange) uncount() {
	x.conn.waiting -= x.waiting
	x.waiting, x.charged = 0, 0
}
