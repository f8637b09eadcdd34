package http1

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// life is how far a reply has got. It only moves down this list.
type life uint8

const (
	drafting life = iota // the status and headers can still change
	flushed              // the head is final, and leaves as soon as it can
	sending              // the head has left, and each write follows it at once
	ready                // it has ended before its head could leave
	sent                 // it has ended, and the connection has all of it
	cutOff               // it has ended with its head gone and its body incomplete
)

// framing is how the client will tell where a reply's body ends.
type framing uint8

const (
	whole  framing = iota // by a length, as the body is gathered before the head leaves
	stream                // by the handler's length; without one, the head picks from the next two
	chunks
	untilClose
	headless // nothing is sent, not even a head
)

// A reply is what a handler has said so far. It is put into wire form only when
// its turn comes, since only then is it known whether the connection stays open.
type reply struct {
	status   int
	header   message.Fields
	body     []byte // not yet given to the connection
	trailers message.Fields
	files    []fileRange
	interim  []byte // 1xx replies that wait their turn
	length   int64  // the Content-Length that the handler set, if sized
	written  int64

	life    life
	framing framing

	sized    bool
	hasType  bool
	hasDate  bool
	verbatim bool // the headers are another server's, and get no defaults but Date
	closes   bool // the connection closes after this reply

	deferred  bool
	wantDrain bool
}

func (r *reply) ended() bool { return r.life >= ready }

// started reports whether the head has been given to the connection.
func (r *reply) started() bool { return r.life == sending || r.life >= sent }

// gathered returns how much body waits for the head to leave.
func (r *reply) gathered() int64 {
	if r.started() {
		return 0
	}
	return r.written
}

func (r *reply) flush() {
	if r.life == drafting {
		r.life, r.framing = flushed, stream
	}
}

func (r *reply) end() {
	switch r.life {
	case drafting, flushed:
		r.life = ready
	case sending:
		r.life = sent
	}
}

// isEventStream reports whether the reply is made of server-sent events.
func (r *reply) isEventStream() bool {
	const events = "text/event-stream"
	kind, _, _ := r.header.Find("Content-Type")
	return message.EqualFold(kind[:min(len(kind), len(events))], events)
}

func (r *reply) addHeader(name, value string) {
	switch {
	case message.EqualFold(name, "Content-Type"):
		if r.hasType = true; value == "" {
			return
		}
	case message.EqualFold(name, "Date"):
		if r.hasDate = true; value == "" {
			return
		}
	case message.EqualFold(name, "Content-Length"):
		r.length, r.sized = message.ParseLength(strings.TrimSpace(value))
		return
	case message.EqualFold(name, "Transfer-Encoding"):
		return
	case message.EqualFold(name, "Connection") && message.ListHas([]byte(value), "close"):
		r.closes = true
		return
	case message.EqualFold(name, "Connection") && message.EqualFold(value, "keep-alive"):
		return // That is for the server to say.
	}
	r.header = appendField(r.header, name, value)
}

// appendField is the only way for user text into a reply's head or trailers.
func appendField(dst []byte, name, value string) []byte {
	if !message.IsToken(name) {
		panic(fmt.Sprintf("http1: %q is not a valid header name", strings.Clone(name)))
	}
	return message.AppendField(dst, name, value)
}

// bodiless reports whether the status forbids a body (RFC 9110, section 15).
func (r *reply) bodiless() bool {
	return r.unframed() || r.status == http.StatusResetContent
}

// unframed reports whether the status alone tells the client that no body follows.
func (r *reply) unframed() bool {
	return r.status == http.StatusNoContent || r.status == http.StatusNotModified || r.status == http.StatusSwitchingProtocols
}

// admit counts n more bytes of body, if the reply has room for them.
func (r *reply) admit(n int64) error {
	switch {
	case n == 0:
	case r.bodiless():
		return http.ErrBodyNotAllowed
	case r.sized && n > r.length-r.written:
		return http.ErrContentLength
	}
	r.written += n
	return nil
}

// hasBody reports whether what is written to the reply goes to the client.
func (x *exchange) hasBody() bool { return !x.isHead && !x.reply.bodiless() }

// short reports whether the client was promised more body than was written.
func (x *exchange) short() bool {
	r := &x.reply
	return r.sized && r.written < r.length && x.hasBody()
}

// appendHead settles how the body is framed, and appends the status line and headers.
func (x *exchange) appendHead(dst []byte) []byte {
	r := &x.reply
	needsType := !r.hasType && !r.verbatim && !r.bodiless() && (r.written > 0 || r.framing != whole)
	dst = x.conn.srv.start.appendTo(dst, r.status, !r.hasDate, needsType)
	dst = append(dst, r.header...)
	if r.framing != whole && !r.verbatim && r.isEventStream() {
		// By default nginx holds a reply back until its buffer is full.
		if _, _, set := r.header.Find("X-Accel-Buffering"); !set {
			dst = append(dst, "X-Accel-Buffering: no\r\n"...)
		}
	}
	dst = x.appendFraming(dst)
	switch {
	case r.closes:
		return append(dst, "Connection: close\r\n\r\n"...)
	case x.head.HTTP10:
		return append(dst, "Connection: keep-alive\r\n\r\n"...)
	}
	return append(dst, "\r\n"...)
}

// appendFraming keeps a stream a stream even if it ended while waiting its turn,
// so that the framing does not depend on timing.
func (x *exchange) appendFraming(dst []byte) []byte {
	r := &x.reply
	switch length := r.written; {
	case r.unframed():
	case r.bodiless():
		dst = httpwire.AppendLength(dst, 0)
	case r.sized:
		// The length may have been set after more than that was written.
		r.length = max(r.length, length)
		r.closes = r.closes || r.ended() && x.short()
		dst = httpwire.AppendLength(dst, r.length)
	case x.isHead && r.framing == whole && length == 0:
		// The handler skipped the body, so the length that GET would have is unknown.
	case r.framing == whole && (r.trailers == nil || x.head.HTTP10):
		dst = httpwire.AppendLength(dst, length)
	case x.head.HTTP10:
		if !x.isHead {
			r.framing, r.closes = untilClose, true
		}
	default:
		if !x.isHead {
			r.framing = chunks
		}
		dst = append(dst, "Transfer-Encoding: chunked\r\n"...)
	}
	return dst
}
