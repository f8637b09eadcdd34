package h2

import (
	"io"
	"math"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2/fields"
	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/h2/strain"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	// goAwayPing is the payload of the ping whose answer shows that the client has seen the first GOAWAY.
	goAwayPing = "farewell"
	// goAwayPatience is how long that answer is waited for, besides two round trips.
	goAwayPatience = time.Second
)

var (
	errStreamOrder = frame.Violation("a client's streams must have odd numbers that rise")
	errSlowBlock   = frame.Excess("a field block did not arrive in time")
	errShed        = frame.Excess("the server is short of memory")
)

// A Server makes the handlers for one loop's HTTP/2 connections.
type Server struct {
	*stream.Server
	workspace workspace
}

// NewServer returns a Server that gives its requests to s.
func NewServer(s *stream.Server) *Server { return &Server{Server: s} }

// NewHandler returns the handler for a connection, new or open, of which nothing has been consumed.
func (srv *Server) NewHandler() reactor.Handler {
	c := &serverConn{srv: srv}
	c.role, c.workspace, c.preface = c, &srv.workspace, uint8(len(Preface))
	c.idleTimeout = srv.IdleTimeout
	c.decoder.Limits = fields.Limits{Target: srv.MaxTarget, Header: srv.MaxHeader}
	return c
}

// A serverConn is a connection in the server's role.
type serverConn struct {
	conn
	srv  *Server
	peer *stream.Peer

	// unreleased counts streams until their Release. Those of them that are answered have ended for the client,
	// which may rightly open others in their place.
	unreleased, answered int
	lastSkipped          uint32 // the highest stream number that the client has left out

	leaving      bool // the first GOAWAY has been sent; conn.last says that the second has
	leavingSince time.Duration
	writeTimeout time.Duration // the longest that any stream allows
}

// OnOpen implements [reactor.Handler].
func (c *serverConn) OnOpen(rc *reactor.Conn) {
	c.begin(rc, "", frame.Setting{ID: frame.MaxConcurrentStreams, Value: uint32(min(c.srv.MaxInFlight, math.MaxInt32))})
	c.setWriteTimeout(c.srv.WriteTimeout)
	c.wakeBy(c.onTime(0))
	if rc.ShuttingDown() {
		c.leave()
	}
	if seam.InputEnded(rc) {
		c.OnEOF(rc, nil)
	}
}

// OnTakeOver implements [reactor.Handler].
func (c *serverConn) OnTakeOver(rc *reactor.Conn) { c.OnOpen(rc) }

// OnData implements [reactor.Handler].
func (c *serverConn) OnData(rc *reactor.Conn, data []byte) (consumed int) {
	consumed = c.conn.OnData(rc, data)
	c.noteEvictable()
	return consumed
}

// noteEvictable lets the listener close a connection that has no request. The GOAWAY tells the client that none
// was lost, so that is safe even before the first.
func (c *serverConn) noteEvictable() {
	c.rc.SetEvictable(c.settled && c.streams.live == 0 && c.blockStart.Stream == 0)
}

// OnEOF takes the client for gone. Without its input there would be no more window, so HTTP/2 has no half-close.
func (c *serverConn) OnEOF(*reactor.Conn, []byte) { c.close(io.EOF) }

// OnShutdown implements [reactor.Handler].
func (c *serverConn) OnShutdown(*reactor.Conn) {
	c.leave()
	c.eachStream(func(s *h2stream) { s.exchange.OnShutdown() })
}

// OnEvict implements [reactor.Handler].
func (c *serverConn) OnEvict(*reactor.Conn) { c.sendGoAway(frame.NoError, "") }

// OnMemoryLimit answers 503 where no reply has begun, unless the client is behind already.
func (c *serverConn) OnMemoryLimit(rc *reactor.Conn) {
	if rc.Queued() == 0 {
		c.eachStream(func(s *h2stream) {
			if !s.headSent && !s.inflow.discards {
				s.refuse(nil, message.ErrMemory)
			}
		})
	}
	c.sendGoAway(errShed.Code, errShed.Reason)
	c.close(reactor.ErrMemoryLimit)
}

// leave begins an orderly end. The first GOAWAY only asks the client to open no more streams. When its answer to
// the ping behind that has come, so has every request that was on its way, and the second GOAWAY names the last.
func (c *serverConn) leave() {
	if c.leaving || c.ended {
		return
	}
	c.leaving, c.leavingSince = true, c.now()
	frames := frame.AppendGoAway(c.out[:0], frame.MaxStream, frame.NoError, "")
	c.sendControl(frame.AppendPing(frames, 0, []byte(goAwayPing)))
	c.wakeBy(c.onTime(c.leavingSince))
}

// acceptNoMore sends the final GOAWAY.
func (c *serverConn) acceptNoMore() {
	if c.last {
		return
	}
	c.leaving, c.last = true, true
	c.sendGoAway(frame.NoError, "")
	if c.streams.live == 0 {
		c.close(nil)
	}
}

func (c *serverConn) onPingAck(payload []byte) {
	if c.leaving && string(payload) == goAwayPing {
		c.acceptNoMore()
	}
}

func (c *serverConn) onSetting(frame.Setting) *frame.Error { return nil }
func (c *serverConn) onSettled(bool)                       {}
func (c *serverConn) onGoAway(uint32, *frame.Error)        {} // The client will close when it has its replies.
func (c *serverConn) onEnded()                             {}

func (c *serverConn) onTime(now time.Duration) (next time.Duration) {
	next = stream.Never
	isDue := func(since, timeout time.Duration) bool {
		due := after(since, timeout)
		if due > now {
			next = min(next, due)
		}
		return due <= now
	}
	for len(c.lingering) > 0 && isDue(c.lingering[0].since, lingerFor) {
		c.endLinger(0)
	}
	if c.blockStart.Stream != 0 && isDue(c.blockSince, c.srv.HeaderTimeout) {
		c.onSlowBlock(now)
		isDue(now, c.srv.HeaderTimeout)
	}
	if !c.settled && isDue(0, c.srv.HeaderTimeout) {
		c.acceptNoMore()
	}
	if !c.leaving && c.streams.live == 0 && isDue(c.idleSince, c.idleTimeout) {
		c.leave()
	}
	if c.leaving && isDue(c.leavingSince, goAwayPatience+2*min(c.roundTrip, goAwayPatience)) {
		c.acceptNoMore()
	}
	return next
}

// onSlowBlock answers a head that has stalled with 408. No other frame can arrive until the block is complete,
// so the connection is kept only for the sake of its other streams, and only for as long again.
func (c *serverConn) onSlowBlock(now time.Duration) {
	id, alone := c.blockStart.Stream, c.streams.live == 0
	if id <= c.lastID || id%2 == 0 || !c.hasRoom() {
		c.fail(errSlowBlock)
		return
	}
	s := c.accept(id)
	c.blockSince = now
	s.refuse(&message.Head{Proto: message.HTTP2}, message.ErrSlowHeader)
	if alone {
		c.acceptNoMore()
	}
}

func (c *serverConn) hasRoom() bool {
	limit := c.srv.MaxInFlight
	return c.unreleased-c.answered < limit && c.answered < limit && !c.last
}

func (c *serverConn) onHead(start frame.Header, block, next []byte) *frame.Error {
	id, end := start.Stream, start.Has(frame.EndStream)
	switch {
	case id%2 == 0 || id <= c.lastSkipped && id > c.lastReset:
		return errStreamOrder
	case id <= c.lastID:
		return c.onStrayBlock(start, block)
	case id-c.lastID > 2:
		c.lastSkipped = id - 2
	}
	if err := c.decode(fields.Request, start, block); err != nil {
		return err
	}
	h := &c.section.Head
	cancelled, malformed := lookAhead(id, h.Length, end, next)
	switch {
	case c.section.Malformed != nil || malformed:
		c.turnAway(id, frame.ProtocolError, strain.Wasteful)
	case cancelled:
		c.lastID = id
		c.strain.Add(c.heardAt, strain.HastyReset-strain.Cheap) // The reset itself adds the rest.
		if frame.ParseHeader(next).Type != frame.Reset {
			c.lastReset = id // The frames before the reset are to be ignored.
		}
	case !c.hasRoom():
		c.turnAway(id, frame.RefusedStream, strain.Cheap)
	default:
		c.accept(id).begin(h, end, c.section.Refusal)
	}
	return nil
}

// lookAhead reads the frames of a new stream that have come right behind its head. It reports whether they reset
// the stream, or disagree with its length, so that such a request need not reach a handler.
func lookAhead(id uint32, length int64, ended bool, p []byte) (cancelled, malformed bool) {
	for len(p) >= frame.HeaderSize {
		h, payload := frame.ParseHeader(p), p[frame.HeaderSize:]
		if h.Stream != id || h.Check() != nil || len(payload) < h.Lead() {
			break
		}
		size, err := h.Content(payload)
		switch {
		case h.Type == frame.Reset:
			return true, false
		case ended || err != nil:
			return false, false
		case h.Type == frame.Headers:
			return false, length > 0 || !h.Has(frame.EndStream)
		case h.Type == frame.Data:
			ended = h.Has(frame.EndStream)
			if !fitsLength(length, size, ended) {
				return false, true
			}
			length -= int64(size)
		}
		p = payload[min(h.Length, len(payload)):]
	}
	return false, false
}

// turnAway resets a new stream that no exchange will hear of.
func (c *serverConn) turnAway(id uint32, code frame.Code, points int) {
	c.lastID = id
	c.strain.Add(c.heardAt, points)
	c.sendReset(id, code)
}

func (c *serverConn) accept(id uint32) *h2stream {
	s := c.newStream(id)
	s.server, s.batch, s.began, s.headHeard, s.inflow.expected = c, c.batch, c.blockSince, true, message.UnknownLength
	c.lastAccepted = id
	c.unreleased++
	s.exchange = c.srv.Accept(s)
	s.receiver = s.exchange
	return s
}

// sent disposes of the rest of the request, and closes the stream unless the connection is full.
func (c *serverConn) sent(s *h2stream) {
	c.answered++
	s.cut = true
	if !s.endHeard {
		c.linger(s)
	}
	if c.rc.Full() {
		s.dropInflow()
		s.inflow.discards = true
		s.waitIn(&c.turns.heads)
	} else {
		s.close(nil)
	}
}

func (c *serverConn) delivered(*h2stream) {}

func (c *serverConn) lost(s *h2stream, cause error) { s.close(stream.ClientGone(cause)) }

func (c *serverConn) left(s *h2stream) {
	if s.stall > 0 && !c.ended {
		c.changeStall(s, 0)
	}
	if !c.reading {
		c.noteEvictable()
	}
}

func (c *serverConn) released(s *h2stream) {
	c.unreleased--
	if s.endSent {
		c.answered--
	}
	s.server, s.exchange = nil, nil
}

// changeStall sets how long a stream may stall, and keeps the connection's timeout at the longest of them all.
func (c *serverConn) changeStall(s *h2stream, d time.Duration) {
	wasLongest := s.stall >= c.writeTimeout
	s.stall = d
	longest := max(c.writeTimeout, d)
	if wasLongest && d < longest {
		longest = c.srv.WriteTimeout
		c.eachStream(func(other *h2stream) { longest = max(longest, other.stall) })
	}
	c.setWriteTimeout(longest)
}

// setWriteTimeout sets the clock for a client that takes nothing at all from the connection.
func (c *serverConn) setWriteTimeout(d time.Duration) {
	c.writeTimeout = d
	if d == stream.Never {
		d = 0
	}
	c.rc.SetWriteTimeout(d)
}

// deadline is for a reply that gets no window. One that only waits for its turn is never late.
func (c *serverConn) deadline(s *h2stream, now time.Duration) time.Duration {
	since := s.since
	switch {
	case !s.wantsReady:
		return stream.Never
	case s.window <= 0:
	case c.window <= 0:
		since = max(since, c.movedAt)
	default:
		since = now
	}
	return after(since, max(c.srv.WriteTimeout, s.stall))
}

func (c *serverConn) expire(s *h2stream) { s.Abort(reactor.ErrWriteTimeout) }
