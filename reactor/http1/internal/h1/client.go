package h1

import (
	"fmt"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// linkState says what a link makes of its input.
type linkState uint8

const (
	linkIdle linkState = iota
	linkInHead
	linkInBody
	linkAtEOF    // the body has ended with the connection, and OnClose will say whether that was in order
	linkAnswered // the reply is complete, and the stream has yet to be released
	linkClosed
)

// A link is a connection in the client's role. It carries one stream at a time, and so is that stream too.
// This file has its life, client_send.go the request, and client_receive.go the reply.
type link struct {
	reactor.BaseHandler
	conn     *reactor.Conn
	cfg      *stream.Client
	pool     stream.Pool // nil once it has been told that the link is gone
	receiver stream.Receiver
	state    linkState

	out     []byte        // where a head is put together
	timeout time.Duration // the one that the connection has now
	charged int           // what the receiver holds

	request requestState
	reply   replyState
}

// NewLink speaks HTTP/1.1 on c, which is open, as the client.
func NewLink(c *reactor.Conn, cfg *stream.Client, pool stream.Pool) stream.Link {
	k := &link{conn: c, cfg: cfg, pool: pool}
	c.SetHandler(k)
	return k
}

func (k *link) Conn() *reactor.Conn { return k.conn }

func (k *link) Room() int {
	if k.state != linkIdle || k.conn.Closed() {
		return 0
	}
	return 1
}

func (k *link) Open(r stream.Receiver) stream.Stream {
	k.receiver, k.state, k.request, k.reply = r, linkInHead, requestState{}, replyState{}
	k.conn.Ref()
	k.setTimeout(k.cfg.Timeout)
	return k
}

// setTimeout usually does nothing: the two limits are equal, and traffic is enough to restart the clock.
func (k *link) setTimeout(d time.Duration) {
	if d == k.timeout {
		return
	}
	k.timeout = d
	if d == stream.Never {
		d = 0
	}
	k.conn.SetIdleTimeout(d)
}

func (k *link) Retire() {
	if k.state == linkIdle {
		k.state = linkClosed
		k.conn.CloseNow(nil)
	}
	k.leavePool()
}

func (k *link) leavePool() {
	if pool := k.pool; pool != nil {
		k.pool = nil
		pool.OnGone(k)
	}
}

func (k *link) Hold(memory, waiting int) int {
	k.conn.Charge(memory - k.charged)
	k.charged = memory
	return waiting
}

func (k *link) Release() {
	if k.charged != 0 {
		k.Hold(0, 0)
	}
	if k.state != linkAnswered {
		return
	}
	k.state = linkIdle
	if k.pool == nil || k.conn.ShuttingDown() {
		k.Retire()
		return
	}
	k.setTimeout(k.idleLimit())
	k.conn.Unref()
	k.pool.OnRoom(k, true)
}

// idleLimit ends before the server's own, so that no request is sent just as the server closes.
func (k *link) idleLimit() time.Duration {
	limit := k.cfg.IdleTimeout
	if seconds := k.reply.head.KeepAlive; seconds > 0 && seconds <= int64(limit/time.Second) {
		theirs := time.Duration(seconds) * time.Second
		return max(theirs-time.Second, theirs/2)
	}
	return limit
}

func (k *link) Reset(cause error) {
	if k.receiver != nil {
		k.conn.Abort(cause)
		k.giveUp()
	}
}

func (k *link) Switch() *reactor.Conn {
	k.conn.PauseRead()
	k.conn.SetIdleTimeout(0)
	k.conn.SetHandler(nil)
	k.giveUp()
	return k.conn
}

// giveUp ends the link's use of its connection.
func (k *link) giveUp() {
	k.receiver, k.state = nil, linkClosed
	k.leavePool()
}

// fail resets the connection, and tells the receiver why.
func (k *link) fail(err error) {
	receiver := k.receiver
	k.Reset(err)
	receiver.OnClose(err)
}

// lost returns the error for a connection that has ended under a stream.
func (k *link) lost() error {
	if k.reply.begun {
		return stream.ErrCutShort
	}
	return stream.ErrNoReply
}

func (k *link) OnEOF(*reactor.Conn, []byte) {
	switch {
	case k.receiver == nil:
		k.Retire()
	case k.state == linkInBody && k.reply.untilClose:
		// Only the close tells whether TLS ended with a close_notify (RFC 9112, section 9.8).
		k.state = linkAtEOF
		_ = k.conn.Close() // It fails only if the connection has closed already.
	default:
		k.fail(k.lost())
	}
}

func (k *link) OnTimeout(*reactor.Conn) {
	switch {
	case k.receiver == nil:
		k.Retire()
	case !k.keepsServerWaiting():
		k.fail(stream.ErrSilent)
	}
}

// keepsServerWaiting reports whether the server may be waiting for us to read, or for more of the request.
func (k *link) keepsServerWaiting() bool {
	if k.state == linkInBody && k.reply.paused {
		return true
	}
	const firstRefusal = 300
	bodyRefused := k.request.awaitsContinue && k.state == linkInBody && k.reply.head.Status >= firstRefusal
	return !k.request.complete && !bodyRefused && k.conn.Undelivered() == 0
}

func (k *link) OnShutdown(*reactor.Conn) {
	if k.state == linkIdle {
		k.Retire()
	}
}

func (k *link) OnClose(_ *reactor.Conn, err error) {
	switch {
	case k.receiver == nil:
		k.giveUp()
	case k.state == linkAtEOF && err == nil:
		k.endBody(nil, false)
	case stream.EndedByUs(err):
		k.fail(err)
	default:
		k.fail(fmt.Errorf("%w: %w", k.lost(), err))
	}
}

func badReply(fault *httpwire.Error) error {
	return fmt.Errorf("%w: %s", stream.ErrBadReply, fault.Reason)
}
