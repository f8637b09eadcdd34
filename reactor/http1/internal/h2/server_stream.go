package h2

import (
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// servedState is what a stream has only in the server's role.
type servedState struct {
	server   *serverConn
	exchange stream.Exchange
	began    time.Duration
	stall    time.Duration // as given to AllowStall
	batch    uint32        // the connection's, when the head came
}

// begin hands over the request's head.
func (s *h2stream) begin(h *message.Head, end bool, refusal *message.Refusal) {
	s.endHeard, s.inflow.expected = end, h.Length
	if refusal != nil {
		s.refuse(h, refusal)
		return
	}
	if !end {
		s.conn.fed = s.id
	}
	s.exchange.OnHead(h, end)
}

// refuse has the exchange answer with why. h is nil if it has had the head.
func (s *h2stream) refuse(h *message.Head, why *message.Refusal) {
	s.dropInflow()
	s.inflow.discards = true
	s.exchange.OnRefuse(h, why)
}

// Conn implements [stream.Served].
func (s *h2stream) Conn() *reactor.Conn { return s.conn.rc }

// Peer implements [stream.Served].
func (s *h2stream) Peer() *stream.Peer {
	c := s.server
	if c.peer == nil {
		c.peer = stream.PeerOf(c.rc)
	}
	return c.peer
}

// Began implements [stream.Served].
func (s *h2stream) Began() time.Time { return s.conn.born.Add(s.began) }

// Announced implements [stream.Served].
func (s *h2stream) Announced() int64 {
	if s.inflow.expected < 0 {
		return 0
	}
	return s.inflow.expected + int64(s.inflow.backlog.Len())
}

// Unsent implements [stream.Served]. It takes all that was dropped before the stream's last frame for the stream's.
func (s *h2stream) Unsent() int64 {
	c := s.conn
	dropped := c.rc.Unsent() - int64(c.rc.Queued())
	return min(max(dropped-(c.written-s.takenUpTo), 0), s.taken)
}

// Reserve implements [stream.Served]. Streams do not wait for one another, so it does nothing.
func (s *h2stream) Reserve() {}

// AllowStall implements [stream.Served].
func (s *h2stream) AllowStall(d time.Duration) {
	if s.receiver == nil {
		return
	}
	c := s.server
	c.changeStall(s, d)
	c.wakeBy(c.deadline(s, c.now()))
}

// Abort implements [stream.Served]. What the connection has queued for the stream is little, and stays.
func (s *h2stream) Abort(cause error) {
	if s.receiver != nil {
		s.sendReset(frame.Cancel)
		s.close(stream.ClientGone(cause))
	}
}
