package http1

import (
	"fmt"
	"time"

	"github.com/evloop/evloop/reactor"
)

// maxHeld bounds the replies that wait their turn on a connection, in bytes.
// Past it no further request is read, and they are Full.
const maxHeld = 256 << 10

// connState says what becomes of a connection's input. It only moves down this list.
type connState uint8

const (
	fresh      connState = iota // nothing has arrived yet
	serving                     // it is parsed as requests
	ending                      // the last request is in, and the rest is discarded
	closed                      // all replies are written or abandoned
	handedOver                  // it is left for the next handler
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
	waiting     int       // bytes of their heads, and of their replies that have not left
	inFlight    int32

	state     connState
	unread    bool // input that we have been offered follows the request at hand
	nextAlone bool // the next request waits for the queue to empty
	awaiting  wait // what deadline is running for

	deadline *reactor.Timer
	period   time.Duration // the idle timeout now set on rc
	quiet    time.Duration // the silence before that period began

	probe     *probe        // nil until the client may have gone
	closeHook *reactor.Hook // while a body that ends with the connection is being sent
	forwarded string        // the header lines by which a proxy describes this client
}

func (c *conn) OnOpen(rc *reactor.Conn) {
	c.rc = rc
	if c.choseHTTP2() {
		c.handOverHTTP2()
		return
	}
	c.setPeriod(c.srv.cfg.HeaderTimeout)
	c.allowStall(0)
}

func (c *conn) OnTakeOver(rc *reactor.Conn) {
	if c.OnOpen(rc); rc.InputEnded() || c.stopping() {
		c.regulate()
	}
}

func (c *conn) OnData(_ *reactor.Conn, data []byte) (consumed int) {
	if c.state == fresh {
		if c.mayBeHTTP2(data) {
			return 0
		}
		c.state = serving
	}
	c.srv.start.pin(true)
	for consumed < len(data) {
		n := c.step(data[consumed:])
		if consumed += n; n == 0 || consumed < len(data) && !c.rc.Reading() {
			break
		}
	}
	c.srv.start.pin(false)
	c.noteRest(data[consumed:])
	c.regulate()
	return consumed
}

// step consumes the next part of a request, or returns 0 if it has to wait.
func (c *conn) step(data []byte) int {
	switch {
	case c.state == serving && c.first == nil && c.reading == nil && len(data) > 2 && !c.rc.Full(): // as is usual
	case c.state == handedOver:
		return 0
	case c.state != serving:
		return len(data)
	case isEmptyLine(data) && c.reading == nil && !c.mayUpgrade():
		return 0 // Some clients send one after a body. It starts no request and no clock.
	case !c.mayRead():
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
func (c *conn) noteRest(rest []byte) { c.unread = !isEmptyLine(rest) || len(rest) > 0 && c.rc.Paused() }

// mayUpgrade reports whether further input could prove to be another protocol's.
func (c *conn) mayUpgrade() bool { return c.last != nil && c.last.head.HasUpgrade }

func (c *conn) inBody() bool { return c.reading != nil && c.reading.inbound != nil }

// behind reports whether the client has yet to take much output. One that has gone
// never will, and is not waited for.
func (c *conn) behind() bool { return c.rc.Full() && !c.rc.Closed() }

// mayRead reports whether there is room for more input.
func (c *conn) mayRead() bool {
	switch {
	case c.state != serving:
		return true
	case c.inBody():
		return c.reading.wantsBody()
	case c.behind():
		return false
	case c.first == nil:
		return true
	case c.nextAlone || c.last.alone:
		return false
	}
	return int(c.inFlight) < c.srv.cfg.MaxInFlight && c.waiting < maxHeld
}

// regulate brings reading and the timeouts into line with the connection's state.
func (c *conn) regulate() {
	if c.state >= closed {
		return
	}
	if c.first == nil && (c.state == ending || c.rc.InputEnded()) {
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

func (c *conn) OnDrain(*reactor.Conn) {
	c.retireSent(nil)
	c.advance()
}

func (c *conn) OnClose(_ *reactor.Conn, err error) {
	if err == nil || c.first == nil && c.reading == nil && c.sending == nil {
		c.retireSent(nil)
		c.abandonAll(ErrClientGone)
		return
	}
	cause := goneWith(err)
	c.retireSent(cause)
	c.abandonAll(cause)
}

func goneWith(cause error) error { return fmt.Errorf("%w: %w", ErrClientGone, cause) }

// close ends the connection after what has been written. If that is part of a
// body which only the end delimits, the end is a reset.
func (c *conn) close() {
	cut := c.first != nil && c.first.reply.framing == untilClose
	// Closing fails only if the connection is closing already.
	if c.abandonAll(ErrClientGone); cut {
		_ = c.rc.CloseWithError(errCutOff)
	} else {
		_ = c.rc.Close()
	}
}

func (c *conn) abort(cause error) {
	c.abandonAll(goneWith(cause))
	c.rc.Abort(cause)
}

func (c *conn) abandonAll(cause error) {
	if x := c.reading; x != nil && x.inbound != nil && !x.inbound.streamed {
		c.enqueue(x) // No handler has seen it, but Config.OnDone will.
	}
	x := c.first
	c.leave(closed)
	for ; x != nil; x = x.next {
		x.noteCause(cause)
		x.abandon(cause)
		x.dropFiles(cause)
		x.retire()
	}
}

// leave ends the server's part in the connection, and frees what it holds.
func (c *conn) leave(state connState) {
	if c.reading != nil {
		c.reading.uncount()
	}
	c.state, c.reading, c.first, c.last = state, nil, nil, nil
	c.await(nothing)
	c.probe.stop()
	if c.closeHook != nil {
		c.closeHook.Stop()
	}
}
