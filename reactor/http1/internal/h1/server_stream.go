package h1

import (
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// A served is one request on a server's connection. It implements [stream.Served] and [stream.Sole].
// This file has its state, and server_send.go its reply.
type served struct {
	conn *Conn
	next *served         // in the connection's queue
	to   stream.Exchange // nil once that is to be told nothing more

	decoder httpwire.Decoder // if the request has a body
	began   time.Time        // if the server is Timed
	take    func(c *reactor.Conn, sentAhead string)

	servedState
}

// servedState is the part of a served that each request begins with zeroed.
type servedState struct {
	parser httpwire.RequestHead

	memory, waiting int   // as last given to Hold
	refused         int64 // body that the connection did not take, as it had failed
	framing         framing

	accepted bool // it has been given an exchange
	isHead   bool
	alone    bool // it shares the connection with no other request in flight
	reserved bool // its exchange has asked for that, and may want the input that follows
	paused   bool // its body is to wait
	resumed  bool // its exchange has asked for the body after a pause

	wantReady bool // OnReady is owed
	stalling  bool // the connection's write timeout is its own
	begun     bool // the reply's head has been written
	finished  bool // so has all else that ever will be
	cut       bool // that is not the whole reply
	closes    bool // the connection closes after the reply
	uploading bool // the client may not read the reply before it has sent its whole body
	retired   bool // the connection has finished with it
}

func (s *served) Conn() *reactor.Conn { return s.conn.rc }

func (s *served) Began() time.Time { return s.began }

func (s *served) Peer() *stream.Peer {
	c := s.conn
	if c.peer == nil {
		c.peer = stream.PeerOf(c.rc)
	}
	return c.peer
}

func (s *served) Announced() int64 { return s.decoder.Announced() }

func (s *served) Unsent() int64 {
	if !s.begun {
		return 0
	}
	return s.conn.rc.Unsent() + s.refused
}

func (s *served) Reserve() { s.alone, s.reserved = true, true }

func (s *served) AllowStall(d time.Duration) {
	if c := s.conn; s.to != nil {
		s.stalling = true
		c.rc.SetWriteTimeout(orZero(max(d, c.srv.WriteTimeout)))
	}
}

func (s *served) Ready() bool {
	if c := s.conn; c.first != s || c.rc.Full() && !c.rc.Closed() {
		s.wantReady = true
		return false
	}
	return true
}

// Full makes the replies behind the first share one allowance, so that a pipeline cannot multiply it.
func (s *served) Full() bool {
	c := s.conn
	full := c.first == s && c.rc.Full() || c.first != s && c.waiting >= maxHeld
	s.wantReady = s.wantReady || full
	return full
}

func (s *served) SetReading(on bool) {
	if s.paused == on && s.to != nil {
		s.paused, s.resumed = !on, s.resumed || on
		s.conn.regulate()
	}
}

func (s *served) Hold(memory, waiting int) (allWaiting int) {
	c := s.conn
	c.waiting += waiting - s.waiting
	if memory != s.memory {
		c.rc.Charge(memory - s.memory)
	}
	s.memory, s.waiting = memory, waiting
	return c.waiting
}

func (s *served) Reset(error) {
	if s.to != nil {
		s.to, s.paused, s.cut = nil, false, !s.finished
		s.finish()
	}
}

func (s *served) Abort(cause error) {
	if s.to != nil {
		s.conn.abort(cause)
	}
}

func (s *served) Detach(take func(c *reactor.Conn, sentAhead string)) {
	s.take = take
	s.finish()
}

// close tells the exchange that the stream is over.
func (s *served) close(err error) {
	if to := s.to; to != nil {
		s.to = nil
		to.OnClose(err)
	}
}

// Release keeps s for a later request, unless the connection may still look at it.
// It is cleared only then, so the calls that are under way can read it as they return.
func (s *served) Release() {
	c := s.conn
	if s.memory != 0 {
		s.Hold(0, 0)
	}
	if s.retired && len(c.srv.spare) < maxSpareStreams {
		c.srv.spare = append(c.srv.spare, s)
	}
}
