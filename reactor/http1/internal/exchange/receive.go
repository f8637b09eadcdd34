package exchange

import (
	"bytes"
	"errors"
	"net/http"
	"slices"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// ErrBodyRefused matches every refusal that is due to a request's body.
var ErrBodyRefused = errors.New("http1: the request's body was refused")

type bodyRefusal struct{ *message.Refusal }

func (r bodyRefusal) Is(target error) bool { return target == ErrBodyRefused }

// bodyQuantum is how much of a whole body must arrive within each BodyTimeout.
const bodyQuantum = 1 << 10

// OnHead implements [stream.Receiver].
func (x *Exchange) OnHead(h *message.Head, end bool) {
	s := x.server
	x.head, x.reply.toHead = h, h.Is(http.MethodHead)
	if end {
		x.Continue(s.cfg.Handler)
	} else {
		x.beginBody()
	}
	s.report()
}

// beginBody decides how the body is delivered, and runs the handler if that need not wait for it.
func (x *Exchange) beginBody() {
	cfg, b := &x.server.cfg, x.server.pool.inbound()
	x.copyRequest()
	x.body, b.delivery = b, offered
	if cfg.StreamBody != nil {
		x.askStreamBody()
	}
	switch {
	case x.Ended():
	case b.delivery == streamed && !x.settleStream():
	case b.delivery == streamed || cfg.Streams || cfg.Relays && x.head.IsCall():
		b.claimsCall = b.delivery != streamed && !cfg.Streams
		x.regulateBody()
		x.Continue(cfg.Handler)
	default:
		x.Gather(cfg.Handler)
	}
}

// askStreamBody runs [Config.StreamBody], which can read the request but not reply to it.
func (x *Exchange) askStreamBody() {
	answered := false
	x.reply.life, x.running = ended, true
	defer func() {
		x.panicked(recover())
		x.reply.life, x.running = drafting, false
		if !answered {
			x.refuseRequest(message.ErrHandler, message.ErrHandler)
		}
	}()
	if x.server.cfg.StreamBody(x.handle) {
		x.body.delivery = streamed
	}
	answered = true
}

// OnCaughtUp implements [stream.Receiver].
func (x *Exchange) OnCaughtUp() {
	if b := x.body; !b.caughtUp {
		b.caughtUp = true
		x.server.handles.abandon() // The exchange will last, and may yet be kept.
		x.recount()
		x.timeBody()
	}
}

// OnBody implements [stream.Receiver].
func (x *Exchange) OnBody(piece []byte) {
	b := x.body
	b.lately += len(piece)
	if b.timer != nil && (b.lately >= bodyQuantum || x.Streamed() && len(piece) > 0) {
		b.lately = 0
		b.timer.Reset(x.server.wires.BodyTimeout)
	}
	x.receive(piece, false)
}

// OnEnd implements [stream.Receiver].
func (x *Exchange) OnEnd(piece []byte, trailers message.Fields) {
	b := x.body
	b.complete = true
	b.stopTimer()
	if len(trailers) > 0 {
		b.trailers = bytes.Clone(trailers)
	}
	x.receive(piece, true)
	x.server.report()
}

func (x *Exchange) receive(piece []byte, last bool) {
	b := x.body
	b.received += int64(len(piece))
	switch {
	case x.Ended() || !x.withinLimit():
	case x.Streamed() && (last || len(piece) > 0):
		x.Call(func() { b.taker(piece, last) })
	case x.Streamed():
	case last:
		x.gatherLast(piece)
		x.Continue(b.then)
	default:
		x.gather(piece)
	}
}

// gatherLast leaves a body that came in one piece where it is.
func (x *Exchange) gatherLast(piece []byte) {
	if b := x.body; b.whole == nil && len(piece) > 0 {
		b.whole, b.borrowed = piece[:len(piece):len(piece)], true
		return
	}
	x.gather(piece)
}

// gather adds to a whole body. Its buffer follows what has arrived, never what was announced, and doubles so that
// a large body is not copied over and over.
func (x *Exchange) gather(piece []byte) {
	b := x.body
	if len(piece) > cap(b.whole)-len(b.whole) {
		room := int64(max(len(piece), len(b.whole)))
		if x.head.HasLength {
			room = min(room, x.head.Length-int64(len(b.whole)))
		}
		b.whole, b.owned = append(slices.Grow([]byte(nil), len(b.whole)+int(room)), b.whole...), true
		x.recount()
	}
	b.whole = append(b.whole, piece...)
}

// OnBroken implements [stream.Exchange].
func (x *Exchange) OnBroken() {
	if b := x.body; x.HasBody() && b.onTruncated != nil {
		b.broken = true
		x.regulateBody()
	}
}

// OnRefuse implements [stream.Exchange].
func (x *Exchange) OnRefuse(h *message.Head, why *message.Refusal) {
	if h != nil {
		x.head, x.reply.toHead = h, h.Is(http.MethodHead)
		x.copyRequest()
	}
	b := x.body
	inBody := x.HasBody() && !b.complete
	if inBody {
		b.complete = true // No more of it comes.
		b.stopTimer()
	}
	switch {
	case x.Ended():
	case inBody && why == message.ErrTruncated && b.onTruncated != nil:
		x.NoteCause(bodyRefusal{why})
		x.reply.closes = true
		b.onTruncated()
	case inBody:
		x.refuseBody(why)
	default:
		x.refuseRequest(why, why)
	}
}

func (x *Exchange) refuseBody(why *message.Refusal) {
	if x.body.delivery == gathered {
		x.body.whole, x.body.borrowed = nil, false
	}
	x.refuseRequest(why, bodyRefusal{why})
}

// refuseRequest answers with why, and tells the handler cause. It is the last request on an HTTP/1 connection.
func (x *Exchange) refuseRequest(why *message.Refusal, cause error) {
	x.NoteCause(cause)
	x.abandon(cause)
	x.fail(why)
	x.reply.closes = true
	x.advance()
}
