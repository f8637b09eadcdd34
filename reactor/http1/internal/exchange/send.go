package exchange

import (
	"errors"
	"net/http"

	"github.com/evloop/evloop/reactor/http1/internal/exchange/backlog"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// ErrCutOff is why a reply ended that its handler did not complete.
var ErrCutOff = errors.New("http1: the reply was cut off")

// Any method of the stream may close it before it returns. So the code in this file looks at x.progress after each.

// advance follows each change that the reply's writer makes. It runs the filters, and sends what it can.
func (x *Exchange) advance() {
	if x.extra != nil {
		x.runFilters()
	}
	x.send()
}

// OnReady implements [stream.Receiver].
func (x *Exchange) OnReady() {
	x.send()
	x.filterSoon()
	x.recount()
}

// send gives the stream as much of the reply as it will take. It runs no user code.
func (x *Exchange) send() {
	r := &x.reply
	if x.progress >= sent || x.running && x.Ended() { // The handler's return will do it.
		return
	}
	if r.life == cutOff {
		x.reset()
		return
	}
	complete, final := x.Ended(), x.Ended() || r.isStream
	if e := x.extra; e != nil {
		x.sendInterims()
		complete = complete && len(e.filters) == 0 && (e.filtering == nil || e.filtering.finished)
		final = complete || r.isStream && len(e.filters) == 0
	}
	if x.progress == unsent && final && x.stream.Ready() {
		x.sendHead(complete)
	}
	if x.progress == begun {
		x.sendBody(complete)
	}
	if x.body != nil {
		x.paceBody()
	}
	if x.wantDrain {
		x.offerDrain()
	}
}

func (x *Exchange) sendInterims() {
	if e := x.extra; len(e.interims) > 0 && x.stream.Ready() {
		for _, reply := range e.interims {
			x.sendInterim(reply)
		}
		e.interims = nil
	}
}

func (x *Exchange) sendInterim(reply interim) {
	x.stream.SendHead(&message.Head{Status: reply.status, Fields: reply.fields}, nil, false)
}

// sendHead sends the head, and with it a body that is all in one buffer.
func (x *Exchange) sendHead(complete bool) {
	r, h := &x.reply, &x.server.outgoing
	x.progress = begun
	x.server.defaults.Update()
	h.Defaults = x.server.defaults.Get(!r.hasDate, x.needsType())
	h.Status, h.Fields = r.status, r.header
	h.Length, h.HasLength, h.Trailers, h.Close = r.body.Len(), true, false, r.closes
	end := complete
	if r.framing != (framing{}) {
		if r.handsOver && x.extra.headless {
			return
		}
		end = x.frame(h, complete)
	}
	r.body.ShareIfLarge()
	body, isAll := r.body.Plain()
	end = end && isAll
	x.took(x.stream.SendHead(h, body, end), end)
}

// frame changes h for a reply that is not of the plainest kind. It reports whether the last byte of the body that
// has been written is also the end of the stream.
func (x *Exchange) frame(h *message.Head, complete bool) (end bool) {
	r := &x.reply
	if r.isStream && !r.verbatim && x.IsEventStream() {
		// By default nginx holds a reply back until its buffer is full.
		if _, _, set := r.header.Find("X-Accel-Buffering"); !set {
			r.addHeader("X-Accel-Buffering", "no")
			h.Fields = r.header
		}
	}
	h.Length, h.HasLength = x.bodyLength()
	h.Trailers = r.trailing || r.hasTrailers && !r.sized
	if r.hasTrailers && !r.sized && x.sendsBody() && x.head.Proto == message.HTTP2 {
		// A proxy that passed a length on to an HTTP/1 client would have no room for the trailers.
		h.Length, h.HasLength = message.UnknownLength, false
	}
	h.Close = r.closes || complete && x.short()
	if !x.sendsBody() {
		x.dropReply(nil)
	}
	if r.toHead && !complete && !r.handsOver {
		// Its handler could otherwise stream for ever with nobody to listen.
		x.abandon(http.ErrBodyNotAllowed)
		x.end()
		complete = !x.running
	}
	return complete && x.endsPlainly()
}

func (x *Exchange) needsType() bool {
	r := &x.reply
	return !r.hasType && !r.verbatim && (r.written > 0 || r.isStream) && !r.bodiless
}

// bodyLength returns the reply's length, and whether the client is to be told it.
func (x *Exchange) bodyLength() (length int64, stated bool) {
	r := &x.reply
	switch {
	case r.bodiless:
		return 0, !message.Unframed(r.status)
	case r.sized && !r.filtered:
		r.length = max(r.length, r.written) // The length may have been set after more than that was written.
		return r.length, true
	case r.isStream:
		return message.UnknownLength, false
	case r.toHead && (r.written == 0 || r.filtered):
		return 0, false // The body was skipped, so the length that GET would have is unknown.
	}
	return r.body.Len(), true
}

// endsPlainly reports whether the last byte of the body is also the end of the stream.
func (x *Exchange) endsPlainly() bool {
	return (!x.reply.hasTrailers || !x.sendsBody()) && !x.short() && !x.reply.handsOver
}

// took follows a send from the front of the reply's queue. end is what the send was given.
func (x *Exchange) took(n int, end bool) {
	x.taken += int64(n)
	if x.progress == closed {
		return
	}
	x.reply.body.Discard(&x.server.buffers, n)
	if end && x.reply.body.Empty() {
		x.progress = sent
	}
}

// sendBody sends from the reply's queue until that is empty or the stream has no room.
func (x *Exchange) sendBody(complete bool) {
	q := &x.reply.body
	for x.progress == begun && !q.Empty() {
		if !x.sendFront(complete) {
			return
		}
	}
	if x.progress == begun && complete {
		x.sendEnd()
	}
}

// sendFront sends the first part of the reply's queue, and reports whether all of that was taken.
func (x *Exchange) sendFront(complete bool) bool {
	q := &x.reply.body
	if sole, ok := x.stream.(stream.Sole); ok && q.FrontFile() != nil {
		x.sendFile(sole, q.TakeFile())
		return true
	}
	if file := q.FrontFile(); file != nil && file.Left > 0 && x.stream.Full() {
		return false // What was read now would only wait in memory.
	}
	bytes, text, err := q.Front(&x.server.buffers, x)
	if err != nil {
		x.Break(err)
		return false
	}
	size := len(bytes) + len(text)
	if size == 0 {
		return q.Empty() // Otherwise a file has to come from the disk first.
	}
	end := complete && int64(size) == q.Len() && q.EndsWithFront() && x.endsPlainly()
	var n int // If the stream fails, OnClose says so.
	if text != "" {
		n, _ = x.stream.SendString(text, end)
	} else {
		n, _ = x.stream.Send(bytes, end)
	}
	x.took(n, end)
	return n == size
}

func (x *Exchange) sendFile(to stream.Sole, part *backlog.Range) {
	if part.Left == 0 {
		part.Finish(x.server.loop, nil)
		return
	}
	if err := to.SendFile(part.File, part.Offset, part.Left, part.Done); err != nil {
		x.NoteCause(err)
		part.Finish(x.server.loop, err)
		return
	}
	x.taken += part.Left
}

// sendEnd follows the last byte of the body.
func (x *Exchange) sendEnd() {
	x.progress = sent
	switch r := &x.reply; {
	case r.handsOver:
		x.Undelegate()
		x.stream.(stream.Sole).Detach(x.extra.takeOver)
	case x.short():
		x.reset()
	case x.endsPlainly():
		_, _ = x.stream.Send(nil, true) // OnClose follows a failure.
	default:
		x.stream.SendTrailers(r.trailers)
	}
}

// Break gives up on a reply whose body cannot be had, even if its handler has ended it. It runs no user code.
func (x *Exchange) Break(cause error) {
	x.NoteCause(cause)
	x.abandon(cause)
	x.fail(message.ErrHandler)
	x.send()
}

// reset ends the stream so that the client can tell that the reply is incomplete.
func (x *Exchange) reset() {
	x.NoteCause(ErrCutOff)
	x.stream.Reset(x.cause)
	x.retire(ErrCutOff)
}

// dropReply frees the body that will never be sent. Its files are told cause.
func (x *Exchange) dropReply(cause error) {
	x.reply.body.Drop(&x.server.buffers, cause)
	if f := x.filtering(); f != nil {
		f.source.Drop(&x.server.buffers, cause)
		x.extra.filtering, x.reply.filtered = nil, false
	}
}
