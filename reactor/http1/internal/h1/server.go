package h1

import (
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	// maxHeld bounds the replies that wait their turn on a connection, in bytes.
	// Past it no further request is read, and they are Full.
	maxHeld = 256 << 10
	// maxSpareStreams bounds the streams that a server keeps for later requests.
	maxSpareStreams = 512
)

// A Server is what the HTTP/1 connections of one server share.
type Server struct {
	*stream.Server
	head  message.Head // where each request's head is put together
	host  httpwire.KnownHost
	spare []*served

	start replyStart
	chunk [32]byte // where the framing of each chunk is put together
}

// NewServer returns a server whose requests go to cfg.Accept.
func NewServer(cfg *stream.Server) *Server { return &Server{Server: cfg} }

// NewConn returns the handler for one connection.
func (s *Server) NewConn() Conn { return Conn{srv: s} }

// connState says what becomes of a connection's input. It only moves down this list.
type connState uint8

const (
	fresh      connState = iota // nothing has arrived yet
	serving                     // it is parsed as requests
	ending                      // the last request is in, and the rest is discarded
	closed                      // all replies are written or abandoned
	handedOver                  // it is left for the next handler
)

// A Conn is the server's side of one connection. Between requests it holds nothing but itself.
type Conn struct {
	reactor.BaseHandler
	srv *Server
	rc  *reactor.Conn

	reading     *served // the request that has arrived in part
	first, last *served // those that await their replies, in order
	sending     *served // its reply is complete, but fills the connection
	waiting     int     // bytes of their heads, and of their replies that have not left
	inFlight    int32

	state     connState
	awaiting  wait // what deadline is running for
	unread    bool // input that we have been offered follows the request at hand
	nextAlone bool // the next request waits for the queue to empty
	receiving bool // OnData is running, and will regulate the connection when it ends
	advancing bool // advance is running
	untimed   bool // the idle timeout is off, while a reply is awaited

	deadline *reactor.Timer
	probe    *probe // nil until the client may have gone
	peer     *stream.Peer
}

// Fresh reports whether no input has been given to the connection yet.
func (c *Conn) Fresh() bool { return c.state == fresh }

// OnOpen implements [reactor.Handler].
func (c *Conn) OnOpen(rc *reactor.Conn) {
	c.rc = rc
	rc.SetIdleTimeout(orZero(c.srv.HeaderTimeout))
	rc.SetWriteTimeout(orZero(c.srv.WriteTimeout))
}

// orZero returns a timeout as package reactor takes it.
func orZero(d time.Duration) time.Duration {
	if d == stream.Never {
		return 0
	}
	return d
}

// OnTakeOver implements [reactor.Handler].
func (c *Conn) OnTakeOver(rc *reactor.Conn) {
	c.OnOpen(rc)
	if seam.InputEnded(rc) || c.stopping() {
		c.regulate()
	}
}

// OnData implements [reactor.Handler].
func (c *Conn) OnData(_ *reactor.Conn, data []byte) (consumed int) {
	if c.state == fresh {
		c.state, c.untimed = serving, true
	}
	c.receiving = true
	for consumed < len(data) {
		n := c.step(data[consumed:])
		consumed += n
		if n == 0 || consumed < len(data) && !c.rc.Reading() {
			break
		}
	}
	if c.inBody() && c.reading.to != nil {
		c.reading.to.OnCaughtUp()
	}
	c.receiving = false
	c.noteRest(data[consumed:])
	c.regulate()
	return consumed
}

// step consumes the next part of a request, or returns 0 if it has to wait.
func (c *Conn) step(data []byte) int {
	switch {
	case c.state == handedOver:
		return 0
	case c.state != serving:
		return len(data)
	case isEmptyLine(data) && c.reading == nil && !c.mayUpgrade():
		return 0 // Some clients send one after a body. It starts no request and no clock.
	case (c.first != nil || c.reading != nil || c.rc.Full()) && !c.mayRead():
		// Pausing only now, with input in hand, lets an earlier EOF be noticed.
		c.rc.PauseRead()
		return 0
	case c.inBody():
		return c.readBody(c.reading, data)
	}
	return c.readHead(data)
}

func isEmptyLine(p []byte) bool {
	return len(p) <= 2 && (len(p) == 0 || string(p) == "\r\n" || string(p) == "\r" || string(p) == "\n")
}

// noteRest is told what input follows that which has been consumed.
func (c *Conn) noteRest(rest []byte) { c.unread = !isEmptyLine(rest) || len(rest) > 0 && c.rc.Paused() }

// mayUpgrade reports whether further input could prove to be another protocol's.
func (c *Conn) mayUpgrade() bool { return c.last != nil && c.last.parser.HasUpgrade }

func (c *Conn) inBody() bool { return c.reading != nil && c.reading.accepted }

// behind reports whether the client has yet to take much output. One that has gone never will, and is not waited for.
func (c *Conn) behind() bool { return c.rc.Full() && !c.rc.Closed() }

func (c *Conn) stopping() bool { return c.srv.Loop.ShuttingDown() }

// mayRead reports whether there is room for more input.
func (c *Conn) mayRead() bool {
	switch {
	case c.state != serving:
		return true
	case c.inBody():
		return !c.reading.paused
	case c.behind():
		return false
	case c.first == nil:
		return true
	case c.nextAlone || c.last.alone:
		return false
	}
	return int(c.inFlight) < c.srv.MaxInFlight && c.waiting < maxHeld
}

// regulate brings reading and the timeouts into line with the connection's state.
func (c *Conn) regulate() {
	if c.state < closed && !c.receiving {
		c.regulateNow()
	}
}

func (c *Conn) regulateNow() {
	if c.first == nil && (c.state == ending || seam.InputEnded(c.rc)) {
		c.close()
		return
	}
	if c.unread && c.rc.Paused() && c.mayRead() {
		c.rc.ResumeRead()
	}
	c.touch()
	c.rc.SetEvictable(c.state == serving && c.first == nil && c.reading == nil && !c.unread)
	if awaited := c.awaited(); awaited != c.awaiting {
		c.await(awaited)
	}
}

// OnDrain implements [reactor.Handler].
func (c *Conn) OnDrain(*reactor.Conn) {
	c.retireSent(nil)
	c.advance()
}

// OnShutdown implements [reactor.Handler].
func (c *Conn) OnShutdown(*reactor.Conn) {
	for s := c.first; s != nil; s = s.next {
		if s.to != nil {
			s.to.OnShutdown()
		}
	}
	c.regulate()
}

// isLast reports whether no other request is known to follow s. A shutdown then ends the connection with s.
func (c *Conn) isLast(s *served) bool {
	return c.reading == s || !c.unread && s.next == nil && c.reading == nil
}

// OnMemoryLimit answers 503, unless the client is in the middle of another reply.
func (c *Conn) OnMemoryLimit(*reactor.Conn) {
	s := c.first
	if s == nil {
		s = c.reading
	}
	if s == nil || s.begun || s.finished || c.rc.Queued() > 0 {
		c.abort(reactor.ErrMemoryLimit)
		return
	}
	c.refuse(s, nil, message.ErrMemory)
}

// OnClose implements [reactor.Handler].
func (c *Conn) OnClose(_ *reactor.Conn, err error) {
	if err != nil && c.sending != nil {
		c.retireSent(stream.ClientGone(err))
	}
	c.retireSent(nil)
	c.leave(closed, err)
}

// close ends the connection after what has been written. If that is part of a body which only the end delimits,
// the end is a reset. Closing fails only if the connection is closing already.
func (c *Conn) close() {
	cut := c.first != nil && c.first.framing == untilClose
	c.leave(closed, nil)
	if cut {
		_ = c.rc.CloseWithError(errCutOff)
	} else {
		_ = c.rc.Close()
	}
}

func (c *Conn) abort(cause error) {
	c.rc.Abort(cause)
	c.leave(closed, cause)
}

// leave ends the server's part in the connection. The requests that are left are told that their client has gone.
func (c *Conn) leave(state connState, cause error) {
	s := c.first
	c.state, c.reading, c.first, c.last = max(c.state, state), nil, nil, nil
	c.await(nothing)
	c.probe.stop()
	for ; s != nil; s = s.next {
		s.close(stream.ClientGone(cause))
	}
}
