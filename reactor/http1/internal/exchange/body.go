package exchange

import (
	"bytes"
	"errors"
	"math"
	"net/http"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// A delivery is what becomes of the pieces of a request's body.
type delivery uint8

const (
	gathered delivery = iota // They are put together, and a handler runs when the last has come.
	offered                  // The handler runs at once. It may take them one by one, or have them gathered.
	streamed                 // They go one by one to whoever takes them.
)

// inbound is the state of a request's body.
type inbound struct {
	whole       []byte
	trailers    message.Fields
	then        func(*Handle)                 // the handler that waits for a gathered body
	taker       func(piece []byte, last bool) // of a streamed body
	onTruncated func()

	timer    *reactor.Timer
	limit    int64 // one more than the request's own limit, or 0 if it has none
	received int64
	lately   int // bytes since the timer was last started again

	delivery delivery
	complete bool
	borrowed bool // whole is in the wire's buffer
	owned    bool // whole has an array of its own, which is never used again
	caughtUp bool // the body did not all come with the head
	paused   bool
	heldBack bool // as by a pause, until the client has taken more of the reply
	untimed  bool
	broken   bool // the client has gone, so a pause would hold nobody back

	// claimsCall says that the body is streamed only because the client calls it gRPC, which any client can do.
	claimsCall bool
}

func (b *inbound) memory() int {
	switch {
	case b == nil:
		return 0
	case b.owned:
		return cap(b.trailers) + cap(b.whole)
	}
	return cap(b.trailers)
}

// MayGather reports whether the body is still to come, and nobody has yet decided that it is streamed.
func (x *Exchange) MayGather() bool { return x.body != nil && x.body.delivery == offered }

// Gather collects the whole body, and then continues with the handler then. [Exchange.MayGather] must be true.
func (x *Exchange) Gather(then func(*Handle)) {
	b := x.body
	b.delivery, b.then, x.reply.deferred = gathered, then, true
	if x.extra != nil {
		x.extra.handlers++ // The request has been passed on, though then has yet to run.
	}
	if x.withinLimit() {
		x.invite()
		x.regulateBody()
	}
}

var errBodyTaken = errors.New("http1: a request was passed to a proxy or an adapted handler, " +
	"but an earlier handler had already taken its streamed body")

// AdmitStream is for a delegate that needs all of the body. It settles that one which is still to come is streamed.
// If that is too large, or somebody else has had it, it refuses the request and returns false.
func (x *Exchange) AdmitStream() bool {
	switch {
	case !x.Streamed():
		return true
	case x.body.taker != nil:
		x.server.loop.ReportError(errBodyTaken)
		x.NoteCause(errBodyTaken)
		x.Refuse(message.ErrHandler)
		return false
	}
	return x.settleStream()
}

func (x *Exchange) settleStream() bool {
	x.body.delivery = streamed
	return x.withinLimit()
}

// ConfirmCall says that the delegate can serve gRPC, so that a call's body is not held to the limit on whole bodies.
func (x *Exchange) ConfirmCall() {
	if x.body != nil {
		x.body.claimsCall = false
	}
}

// answersCall reports whether the reply is that of a gRPC call.
func (x *Exchange) answersCall() bool { return (&message.Head{Fields: x.reply.header}).IsGRPC() }

// Streamed reports whether the body comes piece by piece.
func (x *Exchange) Streamed() bool { return x.body != nil && x.body.delivery >= offered }

// HasBody reports whether the request has a body, even an empty one.
func (x *Exchange) HasBody() bool { return x.body != nil }

// LimitBody gives the request a limit of its own, in place of the server's. A negative one is none.
// It refuses a body that is known to be larger, and then returns false.
func (x *Exchange) LimitBody(limit int64) bool {
	if !x.HasBody() {
		return true
	}
	if limit < 0 {
		limit = math.MaxInt64
	}
	x.body.limit = min(limit, math.MaxInt64-1) + 1
	return x.withinLimit()
}

// withinLimit refuses the request, and returns false, if its body is known to be too large.
func (x *Exchange) withinLimit() bool {
	b, limit := x.body, x.server.cfg.MaxBody
	switch {
	case b.limit != 0:
		limit = b.limit - 1
	case x.Streamed() && (!b.claimsCall || x.answersCall()):
		limit = x.server.cfg.MaxStreamedBody
	}
	announced := int64(0)
	if !b.complete {
		announced = x.stream.Announced()
	}
	if announced <= limit-b.received {
		return true
	}
	x.refuseBody(message.ErrBodySize)
	return false
}

// invite sends 100 Continue, if the client is waiting for it.
func (x *Exchange) invite() {
	if x.head.Expects {
		x.Interim(http.StatusContinue, nil)
	}
}

// WholeBody returns a body that is not streamed. Its bytes are valid until the running callback returns.
func (x *Exchange) WholeBody() []byte {
	if !x.HasBody() {
		return nil
	}
	return x.body.whole
}

// OwnBody returns a body that is not streamed, in bytes that are the caller's to keep.
func (x *Exchange) OwnBody() []byte {
	if b := x.body; b != nil && b.whole != nil && !b.owned {
		b.whole, b.owned, b.borrowed = bytes.Clone(b.whole), true, false
	}
	return x.WholeBody()
}

// Trailers returns the fields that followed the body, once that has ended. They are never written to again.
func (x *Exchange) Trailers() message.Fields {
	if !x.HasBody() {
		return nil
	}
	return x.body.trailers
}

// TakeBody has the body given to fn piece by piece, never inside this call. The reply must be deferred.
// A piece is valid only during its call. A body that is not streamed comes as one piece.
func (x *Exchange) TakeBody(fn func(piece []byte, last bool)) {
	switch {
	case !x.Streamed():
		x.callSoon(func() { fn(x.WholeBody(), true) })
	case x.settleStream():
		x.body.taker = fn
		x.invite()
		x.regulateBody()
	}
}

// PauseBody says whether the pieces of a streamed body are to wait. The client is held back meanwhile.
func (x *Exchange) PauseBody(paused bool) {
	if x.Streamed() && x.body.paused != paused {
		x.body.paused = paused
		x.regulateBody()
	}
}

// TakeRest is for a taker that keeps whatever arrives. When the client has gone, it is given the rest of a streamed
// body even if it has paused. If the client stops sending too soon, truncated is called and the reply stays open.
func (x *Exchange) TakeRest(truncated func()) { x.body.onTruncated = truncated }

// LiftBodyTimeout is for a taker that has a deadline of its own.
func (x *Exchange) LiftBodyTimeout() {
	if x.HasBody() {
		x.body.untimed = true
		x.body.stopTimer()
	}
}

// wantsBody reports whether x can take more of its body, if only to discard it.
func (x *Exchange) wantsBody() bool {
	b := x.body
	return b.delivery == gathered || x.Ended() || b.taker != nil && (!b.paused && !b.heldBack || b.broken)
}

// paceBody holds a streamed body back while the reply is behind, so that a handler which writes as it reads needs no
// pauses of its own. An HTTP/1 connection does that by itself, and a delegate paces each direction apart.
func (x *Exchange) paceBody() {
	_, sole := x.stream.(stream.Sole)
	behind := !sole && x.owner == nil && x.gathered() >= ReplyBuffer
	if x.Streamed() && x.body.heldBack != behind {
		x.body.heldBack = behind
		x.regulateBody()
	}
}

// regulateBody tells the stream whether to go on with the body.
func (x *Exchange) regulateBody() {
	if x.body.complete || x.progress == closed {
		return
	}
	x.stream.SetReading(x.wantsBody())
	x.timeBody()
}

// timeBody runs BodyTimeout for as long as we are waiting for the client, and only then.
// It does not start before OnCaughtUp, as most bodies have ended by then.
func (x *Exchange) timeBody() {
	b, limit := x.body, x.server.wires.BodyTimeout
	switch {
	case x.Ended() || !x.wantsBody() || b.untimed || limit == stream.Never:
		b.stopTimer()
	case b.timer != nil || !b.caughtUp:
	case x.Streamed() && x.head.IsCall():
		b.untimed = true
	default:
		b.timer = x.stream.Conn().Expect(limit, func() { x.refuseBody(message.ErrSlowBody) })
	}
}

func (b *inbound) stopTimer() {
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
}

// stopBody follows the end of the reply. What still comes of the body is discarded.
func (x *Exchange) stopBody() {
	if x.HasBody() {
		x.regulateBody()
	}
}
