package http1

import (
	"errors"
	"fmt"
	"net/http"
	"unsafe"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

const (
	// replyBuffer is how much of a deferred reply is held before it becomes a stream.
	replyBuffer = 64 << 10
	// smallBody is the largest body that is worth copying, to save a call of Write.
	smallBody = 1 << 10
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
	for moved := true; moved && c.first != nil; {
		moved = c.advanceFirst(c.first)
	}
	c.regulate()
}

// advanceFirst takes the first reply one step on, if it can go.
func (c *conn) advanceFirst(x *exchange) bool {
	r := &x.reply
	switch complete := (r.ended() || x.switches()) && !x.running; {
	case r.started() && complete:
		c.finish(x)
		return true
	case !r.started() && (complete || r.framing != whole) && !c.behind():
		c.start(x)
		return true
	}
	if len(r.interim) > 0 {
		c.writeHead(r.interim)
		r.interim = nil
	}
	x.offerDrain()
	return false
}

// start writes a reply's head, and as much of its body as there is.
func (c *conn) start(x *exchange) {
	r, s := &x.reply, c.srv
	r.closes = r.status != http.StatusSwitchingProtocols && (r.closes || c.endsWith(x) || c.stopsAfter(x))
	out, body := s.out[:0], r.body
	out = append(out, r.interim...)
	if r.framing != headless {
		out = x.appendHead(out)
	}
	if r.framing == untilClose {
		// Closing the loop would otherwise end the body as if it were whole.
		c.closeHook = s.loop.OnClose(c.close)
	}
	switch {
	case !x.hasBody():
		body = nil
	case len(body) <= smallBody && r.framing != chunks && r.files == nil:
		out, body = append(out, body...), nil
	}
	c.writeHead(out)
	if cap(out) <= maxSpareBuffer {
		s.out = out
	}
	if r.files != nil {
		body = x.sendFiles(body)
	}
	x.sendHeld(body)
	r.interim, r.body = nil, s.pool.shrink(r.body)
	if r.ended() {
		r.life = sent
		return
	}
	r.life = sending
	x.recount()
	if x.isHead && !x.switches() {
		x.abandon(http.ErrBodyNotAllowed)
		r.life = sent
	}
}

// writeHead writes bytes that begin with a status line.
func (c *conn) writeHead(p []byte) {
	if len(p) > 0 {
		_, _ = c.rc.Write(p[c.probe.takeSentAhead():]) // OnClose follows a failure.
	}
}

// interim sends a 1xx reply other than 101, as soon as the replies before it have
// left. HTTP/1.0 has none. They are only hints, so a client that is behind is spared them.
func (x *exchange) interim(status int, fields message.Fields) {
	r := &x.reply
	if status == http.StatusContinue {
		x.head.Expects = false
	}
	if x.head.HTTP10 || r.life != drafting || status != http.StatusContinue && (x.full() || len(r.interim) >= replyBuffer) {
		return
	}
	r.interim = append(append(appendStatusLine(r.interim, status), fields...), httpwire.CRLF...)
	x.conn.advance()
}

// endsWith reports whether x is known to be the connection's last exchange.
func (c *conn) endsWith(x *exchange) bool {
	switch {
	case x.head.Last:
		return true
	case c.reading == x:
		// A client that still awaits 100 Continue may or may not send its body.
		return x.head.Expects || x.reply.ended() && !x.inbound.worthSkipping()
	}
	return false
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
	if loop := x.loop; errors.Is(err, reactor.ErrQueueFull) {
		// The handler's writes all succeeded, so nobody else would hear of this.
		report := fmt.Errorf("http1: a reply of %d bytes is too large to send without streaming: %w", len(body), err)
		loop.NextTick(func() { loop.ReportError(report) })
	}
	x.noteCause(err)
}

// sendBody writes a piece of a reply whose head has left.
func sendBody[T message.Text](x *exchange, p T) (err error) {
	if len(p) == 0 {
		return nil // An empty chunk would end the body.
	}
	x.beginPiece(int64(len(p)))
	switch p := any(p).(type) {
	case string:
		_, err = x.conn.rc.WriteString(p)
	case []byte:
		_, err = x.conn.rc.Write(p)
	}
	if err == nil {
		err = x.endPiece()
	}
	return err
}

func (x *exchange) beginPiece(size int64) {
	x.conn.probe.noteWrite()
	if s := x.conn.srv; x.reply.framing == chunks {
		s.out = httpwire.AppendChunkSize(s.out[:0], size)
		_, _ = x.conn.rc.Write(s.out) // If this fails, so does the next.
	}
}

func (x *exchange) endPiece() (err error) {
	if x.reply.framing == chunks {
		_, err = x.conn.rc.WriteString(httpwire.CRLF)
	}
	return err
}

// finish completes the reply at the front, and takes it off the queue.
func (c *conn) finish(x *exchange) {
	if c.first = x.next; c.first == nil {
		c.last = nil
	}
	c.inFlight--
	x.next = nil
	x.release()
	if x.switches() {
		c.handOver(x)
	} else {
		c.endReply(x)
	}
	c.retireSent(nil)
	if c.srv.cfg.OnDone != nil && !x.switches() && (c.rc.Full() || c.rc.Closed() && c.state != closed) {
		x.body = nil
		x.copyRequest()
		x.recount()
		c.sending = x // Its outcome is known at OnDrain or OnClose.
		return
	}
	x.retire()
}

// endReply writes the end of a reply, and closes the connection if none can follow.
func (c *conn) endReply(x *exchange) {
	r := &x.reply
	if x.short() {
		x.noteCause(errCutOff)
		r.life = cutOff
	}
	if r.framing == chunks && r.life == sent {
		_, _ = c.rc.Write(httpwire.AppendLastChunk(c.srv.out[:0], r.trailers))
	}
	// Closing fails only if the connection is closing already.
	switch {
	case r.life == cutOff && r.framing == untilClose:
		// An orderly close is how such a body ends, so only a reset shows the fault.
		c.abandonAll(ErrClientGone)
		_ = c.rc.CloseWithError(errCutOff)
	case !r.closes && r.life == sent && !c.endsWith(x) && r.status != http.StatusSwitchingProtocols:
	case c.reading == x || x.refusedEarly:
		// Many clients read nothing until they have sent their whole body.
		c.abandonAll(ErrClientGone)
		_ = c.rc.CloseAfterUpload()
	default:
		c.close()
	}
}
