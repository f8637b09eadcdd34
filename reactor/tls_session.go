package reactor

import (
	"errors"
	"fmt"
	"io"

	"github.com/evloop/evloop/reactor/internal/buffer"
	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/tlsengine"
)

const (
	// sealAhead is how much is encrypted before the socket has taken it,
	// so that a large write does not hold up the loop all at once.
	sealAhead = 128 << 10
	// smallRecord is the size up to which the buffer that crypto/tls keeps for a record is
	// part of a session's fixed cost, and not memory that the peer has made us hold.
	smallRecord = 4 << 10
)

var errNoCloseNotify = fmt.Errorf("tls: the peer closed without close_notify: %w", io.ErrUnexpectedEOF)

// A session is TLS as a layer.
type session struct {
	conn      *Conn
	engine    *tlsengine.Engine
	handshake *handshake   // nil once it is over
	wire      buffer.Queue // what the socket is to send
	records   buffer.Input // the start of a record
	charged   int          // its memory outside the pool, as counted in the account

	closeNotify int // the size of ours, once it is on the wire
	established bool
	failed      bool // only an alert is left to send
	truncated   bool // the input ended without close_notify
}

// tlsBuffers are shared by a loop's sessions.
type tlsBuffers struct {
	// One read, the incomplete record before it, and the spare room that Decrypt asks for.
	opened [readSize + 3*tlsengine.MaxPlaintext]byte
	joined [tlsengine.MaxPlaintext]byte
}

func (s *session) listening() bool { return !s.handshake.stepping }
func (s *session) held() int       { return s.wire.Cap() + s.records.Cap() + s.charged }

// trailer is our close_notify, for which many peers do not wait.
func (s *session) trailer() int { return s.closeNotify }

func (s *session) resume() {
	if h := s.handshake; h != nil && !h.stepping {
		h.receive(nil)
	}
}

func (s *session) hurry() {
	if h := s.handshake; h != nil && !h.counted {
		h.timeout.arm(min(silenceAtShutdown, h.timeout.entry.Deadline()-s.conn.loop.now()))
	}
}

func (s *session) stop() error {
	s.stopHandshake()
	s.dropInput()
	if s.truncated {
		return errNoCloseNotify
	}
	return nil
}

func (s *session) dropInput() {
	s.records.Discard(&s.conn.loop.account.Pool, s.records.Len())
	s.charge(0)
}

// charge sets how much memory outside the pool the account counts for the session.
func (s *session) charge(size int) {
	if size != s.charged {
		s.conn.loop.account.Charge(size - s.charged)
		s.charged = size
	}
}

// Write takes records from the engine. It accepts them all, since crypto/tls cannot retry a write.
func (s *session) Write(p []byte) (int, error) {
	l := s.conn.loop
	s.wire.Write(&l.account.Pool, p)
	l.stats.queued.Add(int64(len(p)))
	return len(p), nil
}

// seal encrypts, and ends with close_notify if that is due. Small writes are joined, so that records are full.
func (s *session) seal() {
	c := s.conn
	if !s.established || s.failed {
		return
	}
	for c.out.Front.Len() > 0 && s.wire.Len() < sealAhead {
		plain := c.out.Front.Peek(c.loop.tlsBuffers.joined[:])
		if err := s.engine.Encrypt(plain); err != nil {
			c.abort(c.opError("write", err))
			return
		}
		c.dequeue(&c.out.Front, len(plain))
	}
	if c.out.Shut == flow.Ending && c.out.Len() == 0 && s.closeNotify == 0 {
		before := s.wire.Len()
		_ = s.engine.CloseNotify() // it can only fail to write, and the wire accepts everything
		s.closeNotify = s.wire.Len() - before
	}
}

func (s *session) receive(data []byte) {
	c := s.conn
	switch {
	case s.handshake != nil:
		s.handshake.receive(data)
		return
	case s.failed:
		return
	}
	plain, err := s.decrypt(data)
	if c.state >= flushing {
		s.charge(0) // it is on its way out, and must not be shed for this
	} else if largest := s.engine.LargestRecord(); largest > smallRecord {
		s.charge(largest)
	}
	if len(plain) > 0 {
		c.offer(plain)
	}
	switch {
	case err == nil || c.state >= closed:
	case errors.Is(err, io.EOF):
		c.endInput(flow.EOF)
	default:
		s.fail(c.opError("read", err))
	}
}

// decrypt opens every whole record, so that none can wait unseen while the socket is silent.
func (s *session) decrypt(data []byte) (plain []byte, err error) {
	c, l := s.conn, s.conn.loop
	defer func() { // a session ticket calls the user's ClientSessionCache
		if recovered := recover(); recovered != nil {
			c.crashed(recovered)
		}
	}()
	held := s.records.Len() > 0
	if held {
		s.records.Append(&l.account.Pool, data)
		data = s.records.Bytes()
	}
	before := s.wire.Len()
	n, consumed, err := s.engine.Decrypt(l.tlsBuffers.opened[:], data)
	if held {
		s.records.Discard(&l.account.Pool, consumed)
	} else {
		s.records.Append(&l.account.Pool, data[consumed:])
	}
	// Reading can write, as when the peer asks for a key update.
	switch replied := s.wire.Len() - before; {
	case replied == 0:
	case c.out.Shut == flow.Ended || c.state == broken:
		c.dequeue(&s.wire, replied)
	case c.room() < 0:
		_ = c.overflow()
	default:
		_ = c.enqueued(0) // OnClose tells
	}
	return l.tlsBuffers.opened[:n], err
}

// fail sends the alert which says what was wrong, and closes.
func (s *session) fail(cause error) {
	c := s.conn
	s.failed = true
	c.noteCause(cause)
	c.dropUnsealed(cause)
	if c.in.Len() > 0 || c.state == broken {
		c.sendNow()
		s.cutInput(cause)
		return
	}
	if c.state < flushing {
		c.beginClose(orderly)
	}
	c.flushLater()
}

// cutInput ends the connection after the input that was decrypted before cause.
func (s *session) cutInput(cause error) {
	c := s.conn
	if c.state == open {
		c.breakDown(cause)
	}
	c.endInput(flow.Lost)
}

// receiveEOF deals with a FIN that no close_notify preceded. Between records, many peers
// mean no harm by it, so the handler gets OnEOF and can reply; OnClose still tells.
func (s *session) receiveEOF() {
	c := s.conn
	switch {
	case s.handshake != nil:
		c.finish(c.opError("handshake", io.ErrUnexpectedEOF), false)
	case s.failed || c.state >= flushing:
		c.endInput(flow.EOF)
	case s.records.Len() > 0:
		s.cutInput(c.opError("read", io.ErrUnexpectedEOF))
	default:
		s.truncated = true
		c.endInput(flow.EOF)
	}
}
