package h2

import (
	"context"
	"errors"
	"time"
	"unsafe"

	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/h2/strain"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// An h2stream is a [stream.Stream] in either role. A receiver may release it in any callback, and it may then be
// used again, so whoever calls a receiver asks [h2stream.is] before going on.
type h2stream struct {
	conn     *conn
	receiver stream.Receiver // nil once it has closed or been reset
	id       uint32

	inflow inflow

	window     int       // how much DATA the peer will take; a change of its settings can make this negative
	credit     int       // what is left of its turn
	list       *waitList // in which it waits, if any
	prev, next *h2stream
	taken      int64         // the body that it has sent
	takenUpTo  int64         // conn.written after the last of that
	since      time.Duration // when it began to wait for the peer

	memory int // as charged for the receiver

	headSent   bool // the final one
	endSent    bool
	headHeard  bool // the final one
	endHeard   bool
	cut        bool // RST_STREAM has been sent or received, or the connection has gone
	wantsReady bool // OnReady is owed

	servedState
	callState
}

// is reports whether s is still open, as the stream with the given number.
func (s *h2stream) is(id uint32) bool { return s.id == id && s.receiver != nil }

// Reset implements [stream.Stream].
func (s *h2stream) Reset(cause error) {
	if s.receiver != nil {
		s.sendReset(s.resetCode(cause))
		s.leave()
	}
}

// resetCode passes on the codes that mean the same on the next hop. gRPC turns each into a status of its own.
func (s *h2stream) resetCode(cause error) frame.Code {
	reset, passedOn := errors.AsType[resetError](cause)
	switch {
	case passedOn && (reset.code == frame.Cancel || reset.code == frame.EnhanceYourCalm):
		return reset.code
	case s.conn.isLink || errors.Is(cause, context.Canceled):
		return frame.Cancel
	}
	return frame.InternalError
}

// sendReset sends RST_STREAM, unless the peer does not take the stream for open.
func (s *h2stream) sendReset(code frame.Code) {
	unknown := s.conn.isLink && !s.headSent
	if !s.cut && !unknown && (!s.endSent || !s.endHeard) {
		s.conn.sendReset(s.id, code)
	}
	s.cut = true
}

// reject resets a stream on which the peer has broken a rule.
func (s *h2stream) reject(why *frame.Error) {
	c := s.conn
	c.strain.Add(c.heardAt, strain.Wasteful)
	c.sendReset(s.id, why.Code)
	s.cut = true
	c.role.lost(s, brokenRule{why})
}

// close ends the stream, and tells its receiver.
func (s *h2stream) close(err error) {
	if r := s.receiver; r != nil {
		s.leave()
		r.OnClose(err)
	}
}

// leave takes the stream out of its connection.
func (s *h2stream) leave() {
	c := s.conn
	s.receiver, s.cut = nil, true
	s.stopWaiting()
	s.dropInflow()
	c.streams.remove(s.id)
	c.role.left(s)
	if c.streams.live == 0 {
		c.becameIdle()
	}
}

// Hold implements [stream.Stream]. Each stream has an allowance of its own, so that one which stalls leaves the
// others theirs.
func (s *h2stream) Hold(memory, waiting int) (allWaiting int) {
	if memory > 0 {
		memory += int(unsafe.Sizeof(*s))
	}
	if memory != s.memory {
		s.conn.rc.Charge(memory - s.memory)
		s.memory = memory
	}
	return waiting
}

// Release implements [stream.Stream].
func (s *h2stream) Release() {
	c := s.conn
	s.Hold(0, 0)
	c.role.released(s)
	s.conn, s.id = nil, 0
	if len(c.spare) < maxSpareStreams {
		c.spare = append(c.spare, s)
	}
}

// A resetError says that the peer has reset a stream.
type resetError struct{ code frame.Code }

func (e resetError) Error() string { return "the peer reset the stream with " + e.code.String() }

// ResetCode returns the code of RFC 9113, section 7.
func (e resetError) ResetCode() uint32 { return uint32(e.code) }

// A brokenRule says that we have reset a stream because of what the peer sent on it.
type brokenRule struct{ why *frame.Error }

func (e brokenRule) Error() string { return e.why.Error() }
