package h1

import (
	"math"
	"net/http"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

var errInFlight = &message.Refusal{
	Status: http.StatusTooManyRequests, Reason: "too many requests are in flight on this connection",
}

// newStream starts a request on c.
func (c *Conn) newStream() (s *served) {
	if last := len(c.srv.spare) - 1; last >= 0 {
		s, c.srv.spare = c.srv.spare[last], c.srv.spare[:last]
		s.servedState = servedState{}
	} else {
		s = new(served)
	}
	s.conn = c
	if c.srv.Timed {
		s.began = time.Now()
	}
	return s
}

func (c *Conn) readHead(data []byte) int {
	s := c.reading
	if s == nil {
		s = c.newStream()
	}
	p := &s.parser
	n, fault := p.Parse(data, httpwire.Limits{Target: c.srv.MaxTarget, Head: c.srv.MaxHeader}, &c.srv.host)
	if n == 0 || fault != nil {
		return c.readNoHead(s, data, fault)
	}
	c.doneReading()
	h := c.srv.headOf(p, data)
	if h.Length != 0 || h.Upgrades || !h.Is(http.MethodGet) {
		// Only safe methods may run side by side (RFC 9112, section 9.3.2). With bodies and upgrades alone too,
		// 100 and 101 never have a reply to wait for.
		s.isHead = h.Is(http.MethodHead)
		s.alone = h.Length != 0 || h.Upgrades || !s.isHead
	}
	c.nextAlone = s.alone && c.first != nil
	if c.nextAlone {
		return c.step(data)
	}
	c.accept(s)
	s.closes = p.Last
	if h.Length != 0 {
		c.reading, s.decoder = s, httpwire.NewDecoder(h.Length, math.MaxInt64)
		s.to.OnHead(h, false)
		return n
	}
	if c.stopping() {
		c.closeIfLast(s, data[n:])
	}
	s.to.OnHead(h, true)
	c.expectNoMore()
	return n
}

// readNoHead is the rest of readHead for a head that is incomplete, or has a fault.
func (c *Conn) readNoHead(s *served, data []byte, fault *httpwire.Error) int {
	s.isHead = s.parser.Is(data, http.MethodHead)
	if fault == nil {
		c.reading = s
		return 0
	}
	c.refuse(s, s.parser.Salvage(data), fault.Refusal())
	return len(data)
}

// headOf describes a request whose head p has parsed from data.
func (s *Server) headOf(p *httpwire.RequestHead, data []byte) *message.Head {
	h := &s.head
	h.Method, h.Target, h.Host, h.Fields = p.Method.Of(data), p.Target.Of(data), nil, p.Fields(data)
	h.PathFrom, h.PathTo, h.Escaped = p.Path.From-p.Target.From, p.Path.To-p.Target.From, p.Escaped
	h.Length, h.HasLength, h.Expects, h.Upgrades, h.Proto = p.Length, p.HasLength, p.Expects, p.HasUpgrade, message.HTTP11
	if p.Host.To > 0 {
		h.Host = p.Host.Of(data)
	}
	if p.HTTP10 {
		h.Proto = message.HTTP10
	}
	return h
}

// accept puts s at the end of the queue, and gives it an exchange.
func (c *Conn) accept(s *served) {
	if c.first == nil {
		c.first = s
	} else {
		c.last.next = s
	}
	c.last = s
	c.inFlight++
	s.accepted, s.to = true, c.srv.Accept(s)
}

// closeIfLast follows the last byte of a request in a shutdown. rest is the input behind it. The decision cannot wait
// for the reply, or a client that keeps its pipeline full would never be told.
func (c *Conn) closeIfLast(s *served, rest []byte) {
	c.noteRest(rest)
	s.closes = s.closes || c.isLast(s)
}

// expectNoMore has later input discarded, if the request that has just arrived is the last and is still unanswered.
func (c *Conn) expectNoMore() {
	if s := c.last; s != nil && s.closes && !s.parser.HasUpgrade && !s.reserved {
		c.state = max(c.state, ending)
	}
}

func (c *Conn) readBody(s *served, data []byte) int {
	piece, n, fault := s.decoder.Next(data, c.srv.MaxHeader)
	switch {
	case fault != nil:
		c.refuse(s, nil, fault.Refusal())
		return len(data)
	case s.decoder.Done():
		c.doneReading()
		if c.stopping() {
			c.closeIfLast(s, data[n:])
		}
		if s.to != nil {
			s.to.OnEnd(piece, s.decoder.Trailers())
		}
		c.expectNoMore()
	case s.to == nil:
		c.extend(forUnwanted)
	case n > 0:
		s.to.OnBody(piece) // It is empty after a chunk's size, which the exchange may find too large.
	}
	return n
}

func (c *Conn) doneReading() {
	if c.reading != nil {
		c.reading = nil
		c.await(nothing)
	}
}

// refuse has s answered with an error, after the replies before it. Nothing that follows is taken for a request.
// data is what can be trusted of a head that has not been accepted, and may be nil.
func (c *Conn) refuse(s *served, data []byte, why *message.Refusal) {
	s.closes, s.uploading = true, c.reading == s && why == message.ErrMemory
	c.doneReading()
	c.state = max(c.state, ending)
	switch {
	case !s.accepted:
		if data == nil {
			s.parser = httpwire.RequestHead{} // Its offsets are into bytes that we do not have.
		}
		c.accept(s)
		s.to.OnRefuse(c.srv.headOf(&s.parser, data), why)
	case s.to != nil && !s.finished:
		s.to.OnRefuse(nil, why)
	}
	c.advance()
}
