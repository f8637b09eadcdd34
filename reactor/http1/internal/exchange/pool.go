package exchange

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
	exchanges []*Exchange
	spare     *arrival
	large     []byte // for a reply's body
	piece     []byte // for a string that a filter is given as bytes
}

// get returns an empty exchange. It is cleared only now, so that the calls which ended its last use could still
// look at it as they returned.
func (p *pool) get() *Exchange {
	last := len(p.exchanges) - 1
	if last < 0 {
		return new(Exchange)
	}
	x := p.exchanges[last]
	p.exchanges = p.exchanges[:last]
	if x.body.arrival != nil {
		p.spare = x.body.arrival
	}
	store, header, body, parts := x.store[:0], x.reply.header[:0], x.reply.body.bytes[:0], x.reply.body.parts[:0]
	*x = Exchange{}
	x.store, x.reply.header, x.reply.body.bytes, x.reply.body.parts = store, header, body, parts
	return x
}

// put takes an exchange that has ended, unless it holds much memory.
func (p *pool) put(x *Exchange) {
	if len(p.exchanges) < maxPooled && max(cap(x.store), cap(x.reply.header), cap(x.reply.trailers)) <= smallBuffer {
		x.stream, x.handle, x.body.whole = nil, nil, nil
		p.exchanges = append(p.exchanges, x)
	}
}

func (p *pool) arrival() *arrival {
	a := p.spare
	if a == nil {
		return new(arrival)
	}
	p.spare, *a = nil, arrival{}
	return a
}

// grow moves a reply's body to the large buffer, if it needs room for n more bytes and that buffer is free.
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

// scratch returns a copy of text that lasts until the next call.
func (p *pool) scratch(text string) []byte {
	p.piece = append(p.piece[:0], text...)
	return p.piece
}
