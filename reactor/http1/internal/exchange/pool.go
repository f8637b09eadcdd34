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
	spare     *inbound
	large     []byte // for a reply's body
	piece     []byte // for a string that a filter is given as bytes
}

// get returns an exchange that still has to be cleared. That is left until now, so that the calls which ended its
// last use could look at it as they returned.
func (p *pool) get(s *Server) *Exchange {
	last := len(p.exchanges) - 1
	if last < 0 {
		return &Exchange{server: s}
	}
	x := p.exchanges[last]
	p.exchanges = p.exchanges[:last]
	return x
}

// put takes an exchange that has ended, unless it holds much memory.
func (p *pool) put(x *Exchange) {
	if len(p.exchanges) < maxPooled && cap(x.store)+cap(x.reply.header)+cap(x.reply.trailers) <= 2*smallBuffer {
		x.stream = nil
		p.exchanges = append(p.exchanges, x)
	}
}

func (p *pool) inbound() *inbound {
	b := p.spare
	if b == nil {
		return new(inbound)
	}
	p.spare = nil
	return b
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
