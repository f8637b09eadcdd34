package http1

const (
	// maxPooled bounds the exchanges that a server keeps for later requests.
	maxPooled = 512
	// smallBuffer is the largest buffer that stays with a pooled exchange.
	smallBuffer = 4 << 10
	// maxSpareBuffer is the largest buffer that the server keeps at all.
	maxSpareBuffer = 128 << 10
)

// A pool keeps what one request has finished with for the next.
type pool struct {
	exchanges []*exchange
	large     []byte // for a reply's body
}

// get returns an empty exchange. It is cleared only now, so the calls that ended
// its last use could still look at it as they returned.
func (p *pool) get() *exchange {
	last := len(p.exchanges) - 1
	if last < 0 {
		return new(exchange)
	}
	x := p.exchanges[last]
	p.exchanges[last], p.exchanges = nil, p.exchanges[:last]
	store, header, body, generation := x.store[:0], x.reply.header[:0], x.reply.body[:0], x.generation
	*x = exchange{}
	x.store, x.reply.header, x.reply.body, x.generation = store, header, body, generation+1
	return x
}

// put takes an exchange that has ended. One that had a body in pieces is left to
// the garbage collector, since the rest of that may still have to be skipped.
func (p *pool) put(x *exchange) {
	if x.inbound != nil || len(p.exchanges) == maxPooled || max(cap(x.store), cap(x.reply.header), cap(x.reply.body)) > smallBuffer {
		return
	}
	x.raw, x.body, x.hooks, x.owner = nil, nil, nil, nil
	p.exchanges = append(p.exchanges, x)
}

// grow moves a reply's body to the large buffer, if it needs room for n more
// bytes and that is free.
func (p *pool) grow(body []byte, n int) []byte {
	if size := len(body) + n; size > smallBuffer && size > cap(body) && size <= cap(p.large) {
		body, p.large = append(p.large[:0], body...), nil
	}
	return body
}

// shrink empties a body that has been sent, and takes its buffer if that is large.
func (p *pool) shrink(body []byte) []byte {
	if cap(body) <= smallBuffer {
		return body[:0]
	}
	if cap(body) <= maxSpareBuffer && cap(body) > cap(p.large) {
		p.large = body
	}
	return nil
}
