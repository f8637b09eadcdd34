package http1

import (
	"fmt"
	"time"

	"github.com/evloop/evloop/reactor"
)

// maxHeld bounds the replies that wait their turn on a connection, in bytes.
// Past it no further request is read.
const maxHeld = 256 << 10

// connState says what becomes of a connection's input. It only moves down this list.
type connState uint8

const (
	fresh    connState = iota // nothing has arrived yet
	serving                   // it is parsed as requests
	ending                    // the last request is in, and the rest is discarded
	closed                    // all replies are written or abandoned
	upgraded                  // it is left for the next handler
)

// A conn is the server's side of one connection. Between requests it holds
// nothing but itself.
type conn struct {
	reactor.BaseHandler
	srv *Server
	rc  *reactor.Conn

	handle      *Response // for the next request
	reading     *exchange // the request that has arrived in part
	first, last *exchange // those that await their replies, in order
	sending     *exchange // ended, but its reply fills the connection; kept only for Config.OnDone
	waiting     int       // bytes of their heads and of their unsent replies
	forwarded   string    // the header lines by which a proxy describes this client
	inFlight    int32

	state     connState
	paused    bool // we have called PauseRead
	nextAlone bool // the next request waits for the queue to empty
	draining  bool // the loop is shutting down
	sawEOF    bool
	stalled   bool  // output was waiting at the last OnTimeout
	probes    uint8 // how many have been scheduled
	sentAhead uint8 // how much of the next status line the probes have sent

	prober   *reactor.Timer
	deadline *reactor.Timer // for the request being read
	period   time.Duration  // the idle timeout now set on rc
	quiet    time.Duration  // the silence before that period began
}

func (c *conn) OnOpen(rc *reactor.Conn) {
	c.rc = rc
	c.setPeriod(c.srv.cfg.HeaderTimeout)
}

func (c *conn) OnData(_ *reactor.Conn, data []byte) (consumed int) {
	c.state = max(c.state, serving)
	c.srv.start.pin(true)
	defer c.srv.start.pin(false)
	for consumed < len(data) {
		n := c.step(data[consumed:])
		if consumed += n; n == 0 || consumed < len(data) && !c.rc.Reading() {
			break
		}
	}
	c.regulate()
	return consumed
}

// step consumes the next part of a request, or returns 0 if it has to wait.
func (c *conn) step(data []byte) int {
	switch {
	case c.state == upgraded:
		return 0
	case c.state != serving:
		return len(data)
	case isEmptyLine(data) && c.reading == nil && !c.mayUpgrade():
		return 0 // Some clients send one after a body. It starts no request and no clock.
	case !c.mayRead():
		// Pausing only now, with input in hand, lets an earlier EOF be noticed.
		c.paused = true
		c.rc.PauseRead()
		return 0
	case c.inBody():
		return c.readBody(c.reading, data)
	}
	return c.readHead(data)
}

func isEmptyLine(p []byte) bool { return string(p) == "\r\n" || string(p) == "\r" || string(p) == "\n" }

// mayUpgrade reports whether further input could prove to be another protocol's.
func (c *conn) mayUpgrade() bool { return c.last != nil && c.last.head.HasUpgrade }

func (c *conn) inBody() bool { return c.reading != nil && c.reading.inbound != nil }

// mayRead reports whether there is room for more input.
func (c *conn) mayRead() bool {
	switch {
	case c.state != serving:
		return true
	case c.inBody():
		return c.reading.wantsBody()
	case c.rc.Full():
		return false
	case c.first == nil:
		return true
	case c.nextAlone || c.last.alone || c.draining && c.reading == nil:
		return false
	}
	return int(c.inFlight) < c.srv.cfg.MaxInFlight && c.waiting < maxHeld
}

// regulate brings reading and the timeouts into line with the connection's state.
func (c *conn) regulate() {
	if c.state >= closed {
		return
	}
	if c.first == nil && (c.sawEOF || c.state == ending || c.draining && c.reading == nil) {
		c.close()
		return
	}
	if c.paused && c.mayRead() {
		c.paused = false
		c.rc.ResumeRead()
	}
	c.touch()
	if c.reading != nil || c.deadline != nil {
		c.watchRequest()
	}
}

func (c *conn) OnDrain(*reactor.Conn) {
	c.retireSent(nil)
	c.advance()
}

func (c *conn) OnEOF(*reactor.Conn, []byte) {
	c.sawEOF = true
	if c.reading != nil {
		c.refuse(c.reading, errTruncated)
	}
	c.regulate()
	c.probeLater()
}

func (c *conn) OnShutdown(*reactor.Conn) {
	if c.draining = true; c.state == closed {
		c.close() // It was lingering.
	}
	for x := c.first; x != nil; x = x.next {
		x.announceShutdown()
	}
	if !c.inBody() {
		c.stopDeadline() // It starts again, shorter.
	}
	c.regulate()
}

func (x *exchange) announceShutdown() {
	if x.hooks != nil && x.hooks.onShutdown != nil && x.reply.deferred {
		x.callSoon(x.hooks.onShutdown)
		x.hooks.onShutdown = nil
	}
}

func (c *conn) OnClose(_ *reactor.Conn, err error) {
	if err == nil || c.first == nil && c.reading == nil && c.sending == nil {
		c.retireSent(nil)
		c.abandonAll(ErrClientGone)
		return
	}
	cause := fmt.Errorf("%w: %w", ErrClientGone, err)
	c.retireSent(cause)
	c.abandonAll(cause)
}

// close ends the connection after what has been written.
func (c *conn) close() {
	c.abandonAll(ErrClientGone)
	_ = c.rc.Close() // It fails only if the connection is closing already.
}

func (c *conn) abort(cause error) {
	c.abandonAll(fmt.Errorf("%w: %w", ErrClientGone, cause))
	c.rc.Abort(cause)
}

func (c *conn) abandonAll(cause error) {
	if x := c.reading; x != nil && x.inbound != nil && !x.inbound.streamed {
		c.enqueue(x) // No handler has seen it, but Config.OnDone will.
	}
	x := c.first
	c.state, c.reading, c.first, c.last = closed, nil, nil, nil
	c.stopDeadline()
	c.stopProbing()
	for ; x != nil; x = x.next {
		x.noteCause(cause)
		x.abandon(cause)
		x.retire()
	}
}
