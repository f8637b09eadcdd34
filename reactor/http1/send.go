package http1

import (
	"errors"
	"fmt"
	"net/http"
	"unsafe"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/httpwire"
)

const (
	// replyBuffer is how much of a deferred reply is held before it becomes a stream.
	replyBuffer = 64 << 10
	// smallBody is the largest body that is worth copying, to save a call of Write.
	smallBody = 1 << 10
	// maxWaiting bounds a reply that waits its turn and ignores Full.
	maxWaiting = 64 << 20
)

func (c *conn) enqueue(x *exchange) {
	if c.first == nil {
		c.first = x
	} else {
		c.last.next = x
	}
	c.last = x
	c.inFlight++
}

// advance sends what it can from the front of the queue, and then lets in the
// requests that this makes room for. It runs no user code.
func (c *conn) advance() {
	for x := c.first; x != nil; x = c.first {
		r := &x.reply
		if !r.started {
			if !r.streaming && !x.complete() || c.rc.Full() {
				break
			}
			c.start(x)
		}
		if !x.complete() {
			x.offerDrain()
			break
		}
		c.finish(x)
	}
	c.regulate()
}

func (x *exchange) complete() bool { return x.reply.ended && !x.running }

// start writes a reply's head, and as much of its body as there is.
func (c *conn) start(x *exchange) {
	r := &x.reply
	r.closes = r.status != http.StatusSwitchingProtocols && (r.closes || c.endsWith(x))
	out, body := x.appendHead(c.srv.out[:0]), r.body
	switch {
	case x.isHead || r.bodiless():
		body = nil
	case len(body) <= smallBody && !r.chunked:
		out, body = append(out, body...), nil
	}
	// A failed write has aborted the connection, and OnClose follows.
	_, _ = c.rc.Write(out[c.sentAhead:])
	c.sentAhead = 0
	if cap(out) <= maxSpareBuffer {
		c.srv.out = out
	}
	x.sendHeld(body)
	r.started, r.body = true, r.body[:0]
	if x != c.srv.spare || cap(r.body) > maxSpareBuffer {
		r.body = nil
	}
	if x.isHead && !r.ended {
		x.abandon(http.ErrBodyNotAllowed)
		r.ended = true
	}
}

// isUsual reports whether x, whose handler has just returned, is a short 200 that
// has nothing to wait for and changes nothing about its connection.
func (x *exchange) isUsual() bool {
	c, r := x.conn, &x.reply
	return x == c.srv.spare && c.first == x && !c.draining &&
		!x.isHead && !x.head.HTTP10 && !x.head.Last &&
		r.status == http.StatusOK && !r.streaming && !r.sized && !r.closes && r.trailers == nil && len(r.body) <= smallBody
}

// sendUsual is advance without the cases that isUsual has ruled out.
func (c *conn) sendUsual(x *exchange) {
	s, r := c.srv, &x.reply
	out := s.opening.appendTo(s.out[:0], http.StatusOK, !r.hasDate, !r.hasType && len(r.body) > 0)
	if len(r.header) > 0 {
		out = append(out, r.header...)
	}
	s.out = append(append(httpwire.AppendLength(out, int64(len(r.body))), "\r\n"...), r.body...)
	_, _ = c.rc.Write(s.out) // A failed write has aborted the connection, and OnClose follows.
	c.first, c.last, c.inFlight = nil, nil, 0
}

// endsWith reports whether x is known to be the connection's last exchange.
func (c *conn) endsWith(x *exchange) bool {
	switch {
	case x.head.Last:
		return true
	case c.reading == x:
		// A client that still awaits 100 Continue may or may not send its body.
		return c.draining || x.head.Expects || x.reply.ended && !x.inbound.worthSkipping()
	}
	return c.draining && x.next == nil && c.reading == nil
}

// sendHeld writes the body that was gathered before the head left.
func (x *exchange) sendHeld(body []byte) {
	var err error
	if len(body) <= maxSpareBuffer {
		err = sendBody(x, body)
	} else {
		// Such a buffer is never used again, so the connection may keep it uncopied.
		err = sendBody(x, unsafe.String(&body[0], len(body)))
	}
	if loop := x.conn.srv.loop; errors.Is(err, reactor.ErrQueueFull) {
		// The handler's writes all succeeded, so nobody else would hear of this.
		report := fmt.Errorf("http1: a reply of %d bytes is too large to send without streaming: %w", len(body), err)
		loop.NextTick(func() { loop.ReportError(report) })
	}
}

// sendBody writes a piece of a reply whose head has left.
func sendBody[T httpwire.Text](x *exchange, p T) (err error) {
	if len(p) == 0 {
		return nil // An empty chunk would end the body.
	}
	rc, s := x.conn.rc, x.conn.srv
	if x.reply.chunked {
		s.out = httpwire.AppendChunkSize(s.out[:0], int64(len(p)))
		_, _ = rc.Write(s.out) // If this fails, so does the next.
	}
	switch p := any(p).(type) {
	case string:
		_, err = rc.WriteString(p)
	case []byte:
		_, err = rc.Write(p)
	}
	if x.reply.chunked && err == nil {
		_, err = rc.WriteString("\r\n")
	}
	return err
}

// finish completes the reply at the front, and takes it off the queue.
func (c *conn) finish(x *exchange) {
	r := &x.reply
	if c.first = x.next; c.first == nil {
		c.last = nil
	}
	c.inFlight--
	c.held -= x.held
	x.next = nil
	x.release()
	if r.chunked && !r.broken {
		_, _ = c.rc.Write(httpwire.AppendLastChunk(c.srv.out[:0], r.trailers))
	}
	switch {
	case r.status == http.StatusSwitchingProtocols:
		c.upgrade(x.hooks.upgrade)
	case r.broken && !r.chunked && !r.sized:
		// An orderly close is how such a body ends, so only a reset shows the fault.
		c.abort(errCutOff)
	case !r.closes && !r.broken && !x.short() && (c.first != nil || !c.endsWith(x)):
	case c.reading == x || x.tooLarge:
		c.linger()
	default:
		c.close()
	}
}

// wrote follows each write to a reply that is deferred or streaming.
func (x *exchange) wrote() {
	r := &x.reply
	x.checkFull()
	switch {
	case r.started:
		x.conn.touch()
	case len(r.body) >= replyBuffer:
		r.streaming = true
		x.conn.advance()
	}
}

func (x *exchange) full() bool {
	return len(x.reply.body) >= replyBuffer || x.conn.first == x && x.conn.rc.Full()
}

// checkFull is full, and makes sure that a drain follows.
func (x *exchange) checkFull() bool {
	full := x.full()
	x.reply.wantDrain = x.reply.wantDrain || full
	return full
}

// offerDrain calls OnDrain, if the reply has been full and is no longer.
func (x *exchange) offerDrain() {
	r := &x.reply
	if r.wantDrain && r.deferred && x.hooks != nil && x.hooks.onDrain != nil && !x.full() {
		r.wantDrain = false
		x.callSoon(x.hooks.onDrain)
	}
}
