package exchange

const (
	// maxPooled bounds the exchanges that a server keeps for later requests.
	maxPooled = 512
	// maxPooledBytes is the most that a pooled exchange keeps in its buffers for heads.
	maxPooledBytes = 8 << 10
)

// A pool keeps what one request has finished with for the next.
type pool struct {
	exchanges []*Exchange
	spare     *inbound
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
	if len(p.exchanges) < maxPooled && cap(x.store)+cap(x.reply.header)+cap(x.reply.trailers) <= maxPooledBytes {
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

// scratch returns a copy of text that lasts until the next call.
func (p *pool) scratch(text string) []byte {
	p.piece = append(p.piece[:0], text...)
	return p.piece
}
