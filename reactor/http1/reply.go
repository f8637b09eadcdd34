package http1

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/evloop/evloop/reactor/internal/httpwire"
)

// A reply is what a handler has said so far. It is put into wire form only when
// its turn comes, since only then is it known whether the connection stays open.
type reply struct {
	status   int
	header   httpwire.Fields
	body     []byte // not yet given to the connection
	trailers httpwire.Fields
	length   int64 // the Content-Length that the handler set, if sized
	written  int64

	sized   bool
	hasType bool
	hasDate bool
	closes  bool // the connection closes after this reply

	deferred  bool
	streaming bool // the head is final, and leaves as soon as it can
	started   bool // the head has been given to the connection
	chunked   bool
	ended     bool
	broken    bool // it ended before its body was complete
	wantDrain bool
}

func (r *reply) addHeader(name, value string) {
	switch {
	case httpwire.EqualFold(name, "Content-Type"):
		if r.hasType = true; value == "" {
			return
		}
	case httpwire.EqualFold(name, "Date"):
		if r.hasDate = true; value == "" {
			return
		}
	case httpwire.EqualFold(name, "Content-Length"):
		r.length, r.sized = httpwire.ParseLength(strings.TrimSpace(value))
		return
	case httpwire.EqualFold(name, "Transfer-Encoding"):
		return
	case httpwire.EqualFold(name, "Connection") && httpwire.ListHas([]byte(value), "close"):
		r.closes = true
		return
	case httpwire.EqualFold(name, "Connection") && httpwire.EqualFold(value, "keep-alive"):
		return // That is for the server to say.
	}
	r.header = appendField(r.header, name, value)
}

// appendField is the only way for user text into a reply's head or trailers.
func appendField(dst []byte, name, value string) []byte {
	if !httpwire.IsToken(name) {
		panic(fmt.Sprintf("http1: %q is not a valid header name", strings.Clone(name)))
	}
	return httpwire.AppendField(dst, name, value)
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
func (r *reply) admit(n int) error {
	switch {
	case n == 0:
	case r.bodiless():
		return http.ErrBodyNotAllowed
	case r.sized && int64(n) > r.length-r.written:
		return http.ErrContentLength
	}
	r.written += int64(n)
	return nil
}

// short reports whether the client was promised more body than was written.
func (x *exchange) short() bool {
	r := &x.reply
	return r.sized && r.written < r.length && !x.isHead && !r.bodiless()
}

// appendHead settles how the body is framed, and appends the status line and headers.
func (x *exchange) appendHead(dst []byte) []byte {
	r := &x.reply
	needsType := !r.hasType && !r.bodiless() && (len(r.body) > 0 || r.streaming)
	dst = x.conn.srv.opening.appendTo(dst, r.status, !r.hasDate, needsType)
	dst = x.appendFraming(append(dst, r.header...))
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
	switch length := int64(len(r.body)); {
	case r.unframed():
	case r.bodiless():
		dst = httpwire.AppendLength(dst, 0)
	case r.sized:
		// The length may have been set after more than that was written.
		r.length = max(r.length, length)
		r.closes = r.closes || r.ended && x.short()
		dst = httpwire.AppendLength(dst, r.length)
	case x.isHead && !r.streaming && length == 0:
		// The handler skipped the body, so the length that GET would have is unknown.
	case !r.streaming && (r.trailers == nil || x.head.HTTP10):
		dst = httpwire.AppendLength(dst, length)
	case x.head.HTTP10:
		r.closes = r.closes || !x.isHead
	default:
		r.chunked = !x.isHead
		dst = append(dst, "Transfer-Encoding: chunked\r\n"...)
	}
	return dst
}
