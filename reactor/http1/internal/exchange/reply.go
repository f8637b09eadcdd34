package exchange

import (
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/evloop/evloop/reactor/http1/internal/exchange/backlog"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// life is how far a reply's writer has got. It only moves down this list.
type life uint8

const (
	drafting life = iota // the status and headers can still change
	flushed              // the head is final, and leaves as soon as it can
	ended                // nothing more can be written
	cutOff               // it has ended, and the client must be able to tell that it is incomplete
)

// A reply is what a handler has said, and has not yet been given to the stream.
type reply struct {
	header   message.Fields
	body     backlog.Queue
	trailers message.Fields

	marks
}

// marks is the part of a reply that has no buffers.
type marks struct {
	status  int
	length  int64 // the Content-Length that the handler set, if sized
	written int64
	framing

	life     life
	hasType  bool
	hasDate  bool
	verbatim bool // the headers are another server's, and get no defaults but Date
	closes   bool // an HTTP/1 connection closes after this reply
	deferred bool
}

// framing lists the ways in which a reply can differ from the plainest kind, whose body is sent whole and with its
// own length.
type framing struct {
	toHead      bool // the request's method is HEAD
	bodiless    bool // the status forbids a body
	sized       bool // the handler has set a Content-Length
	isStream    bool // the head did not wait for the end of the body
	hasTrailers bool
	trailing    bool // trailers are expected, and matter more than a length
	filtered    bool // the body goes through filters
	handsOver   bool // the connection passes to other hands afterwards
}

// clear makes r a blank draft. Its body must have nothing to free.
func (r *reply) clear() {
	r.header = r.header[:0]
	r.trailers = r.trailers[:0]
	r.marks = marks{}
	r.status = http.StatusOK
	r.body.Clear()
}

// restart is clear for another reply to the same request.
func (r *reply) restart() {
	toHead := r.toHead
	r.clear()
	r.toHead = toHead
}

func (r *reply) setStatus(code int) { r.status, r.bodiless = code, message.Bodiless(code) }

// Ended reports whether nothing more can be added to the reply.
func (x *Exchange) Ended() bool { return x.reply.life >= ended }

// Drafting reports whether the status and headers can still change.
func (x *Exchange) Drafting() bool { return x.reply.life == drafting }

// Blank reports whether the reply is a draft with no body, which nobody has undertaken to finish.
func (x *Exchange) Blank() bool { return x.Drafting() && x.reply.written == 0 && x.owner == nil }

// Begun reports whether the reply's head has left, or has been shown to its filters, so that it cannot be taken back.
func (x *Exchange) Begun() bool { return x.progress != unsent || x.extra != nil && x.extra.headShown }

// CheckStatus panics unless code is a final status.
func CheckStatus(code int) {
	if code < 200 || code > 999 {
		panic(fmt.Sprintf("http1: %d is not a final status", code))
	}
}

// Status returns the reply's status.
func (x *Exchange) Status() int { return x.reply.status }

// SetStatus sets the status of a draft.
func (x *Exchange) SetStatus(code int) {
	if x.Drafting() {
		x.reply.setStatus(code)
	}
}

// Header returns the headers that have been set, less those that frame the reply. They must not be changed.
func (x *Exchange) Header() message.Fields { return x.reply.header }

// AddHeader adds a header to a draft. An invalid name panics.
func (x *Exchange) AddHeader(name, value string) {
	if x.Drafting() {
		x.reply.addHeader(name, value)
	}
}

// RemoveHeader takes every line of a header out of a draft.
func (x *Exchange) RemoveHeader(name string) {
	if r := &x.reply; x.Drafting() && len(r.header) > 0 {
		r.header = r.header.Remove(name)
	}
}

// TakeHeader takes all headers out of a draft, and returns them.
func (x *Exchange) TakeHeader() (header message.Fields) {
	if r := &x.reply; x.Drafting() && len(r.header) > 0 {
		header, r.header = r.header, nil
	}
	return header
}

func (r *reply) addHeader(name, value string) {
	switch {
	case message.EqualFold(name, "Content-Type"):
		r.hasType = true
		if value == "" {
			return
		}
	case message.EqualFold(name, "Date"):
		r.hasDate = true
		if value == "" {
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
		return // That is for the wire to say.
	}
	r.header = message.AppendUserField(r.header, name, value)
}

// AddFields adds headers to a draft at the cost of one copy. They must be valid, and none may frame the reply.
// They are taken to say all that there is to say of the body's type. hasDate says that Date is among them.
func (x *Exchange) AddFields(fields message.Fields, hasDate bool) {
	if r := &x.reply; x.Drafting() {
		r.header, r.hasType, r.hasDate = append(r.header, fields...), true, r.hasDate || hasDate
	}
}

// SetVerbatim says that the reply is another server's, so that it gets no header of ours but Date.
func (x *Exchange) SetVerbatim() { x.reply.verbatim = true }

// SetLength sets a draft's Content-Length or, with [message.UnknownLength], removes it.
func (x *Exchange) SetLength(n int64) {
	if x.Drafting() {
		x.reply.length, x.reply.sized = n, n >= 0
	}
}

// ExpectTrailers has the reply framed so that trailers can follow it, even if it has a length.
func (x *Exchange) ExpectTrailers() { x.reply.trailing = true }

// AddTrailer adds a field to follow the body, unless it is one that only a header may have. An invalid name panics.
func (x *Exchange) AddTrailer(name, value string) {
	if trailers := message.AppendUserField(x.reply.trailers, name, value); message.MayTrail(name) {
		x.reply.trailers, x.reply.hasTrailers = trailers, true
	}
}

// AddTrailers is AddTrailer for fields that are known to be valid.
func (x *Exchange) AddTrailers(fields message.Fields) {
	r := &x.reply
	r.trailers = message.AppendTrailers(r.trailers, fields)
	r.hasTrailers = len(r.trailers) > 0
}

// A Draft is what had been said of a reply at some moment, before it had a body.
type Draft struct {
	header                   message.Fields
	hasType, hasDate, closes bool
}

// SaveDraft puts a copy of the reply's headers into d, whose memory it uses again.
func (x *Exchange) SaveDraft(d *Draft) {
	r := &x.reply
	*d = Draft{append(d.header[:0], r.header...), r.hasType, r.hasDate, r.closes}
}

// RestoreDraft discards all that has been said since SaveDraft, so that somebody else can answer.
// The reply must not have [Exchange.Begun].
func (x *Exchange) RestoreDraft(d *Draft) {
	r := &x.reply
	r.body.Drop(&x.server.buffers, net.ErrClosed)
	verbatim, deferred := r.verbatim, r.deferred
	r.restart()
	r.header, r.hasType, r.hasDate, r.closes = append(r.header, d.header...), d.hasType, d.hasDate, d.closes
	r.verbatim, r.deferred = verbatim, deferred
}

// IsEventStream reports whether the reply is made of server-sent events.
func (x *Exchange) IsEventStream() bool {
	const events = "text/event-stream"
	kind, _, _ := x.reply.header.Find("Content-Type")
	return message.EqualFold(kind[:min(len(kind), len(events))], events)
}

// admit counts n more bytes of body, if the reply has room for them.
func (r *reply) admit(n int64) error {
	if err := CheckBody(r.bodiless, r.sized, r.length-r.written, n); err != nil {
		return err
	}
	r.written += n
	return nil
}

// CheckBody returns the error for writing n more bytes to a reply. If that is sized, room is how much its
// Content-Length still allows.
func CheckBody(bodiless, sized bool, room, n int64) error {
	switch {
	case n == 0:
	case bodiless:
		return http.ErrBodyNotAllowed
	case sized && n > room:
		return http.ErrContentLength
	}
	return nil
}

// sendsBody reports whether what is written to the reply goes to the client.
func (x *Exchange) sendsBody() bool { return !x.reply.toHead && !x.reply.bodiless }

// short reports whether the client was promised more body than was written.
func (x *Exchange) short() bool {
	r := &x.reply
	return r.sized && r.written < r.length && x.sendsBody()
}
