package proxy

import (
	"net/http"
	"slices"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// This file is the half of a relay that takes the upstream's reply to the client.

// HoldTime is how long the start of a reply may wait for its end, while another upstream could still take over,
// or trailers could still change its framing. Servers send a reply in several writes, and can die between them.
const HoldTime = 50 * time.Millisecond

// A Reply is what [Config.ModifyReply] may change.
type Reply struct {
	Status int
	Header message.Fields
	// Body, unless it is nil, takes the place of the upstream's.
	Body []byte
	// Encoded says that the Content-Encoding in Header describes Body, and not the upstream's body.
	Encoded bool
}

// takeBack discards the upstream's unsent reply, so that another can answer.
func (r *relay) takeBack() {
	r.x.RestoreDraft(&r.preset)
	r.trip.Pause(false)
}

// OnInterim passes on all but 100 Continue, which the exchange sends itself when the body is asked for.
func (r *relay) OnInterim(h *message.Head) {
	if h.Status != http.StatusContinue {
		lines, _ := appendEndToEnd(nil, h.Fields, notInReplies)
		r.x.Interim(h.Status, lines)
	}
}

// OnReply implements [client.Receiver].
func (r *relay) OnReply(h *message.Head, end bool) {
	x, p := r.x, r.proxy
	wanted := r.answered(h.Status)
	if !wanted {
		return
	}
	hasBody := !end && !message.Unframed(h.Status) && !r.trip.Head.Is(http.MethodHead)
	// A length that no body follows is of use only to a client that expects none.
	if h.HasLength && (hasBody || x.IsHead()) {
		x.SetLength(h.Length)
	}
	// In HTTP/2, trailers can follow a body that has a length.
	mayTrail := hasBody && (h.Length < 0 || h.Proto == message.HTTP2)
	dropped := notInReplies
	if !mayTrail {
		dropped |= trailerField
	}
	lines, seen := appendEndToEnd(p.relays.lines[:0], h.Fields, dropped)
	p.relays.lines = lines
	if p.cfg.ModifyReply == nil {
		x.AddFields(removePreset(lines, x.Header()), seen.has(dateField))
		x.SetStatus(h.Status)
	} else if !r.answer(Reply{Status: h.Status, Header: slices.Clone(lines)}) {
		return
	}
	// HTTP/1.1 has room for a length or for trailers, and an HTTP/2 server need not announce the latter.
	r.mayTrail = mayTrail && h.HasLength && x.Head().Proto == message.HTTP11
	if r.mayTrail && (seen.has(trailerField) || x.Head().Fields.HasToken("TE", "trailers")) {
		r.mayTrail = false
		x.ExpectTrailers()
	}
	// A long body will not be held for a failover, so it need not be copied. Nor is any part of a gRPC call.
	if hasBody && (r.grpc || h.Length >= exchange.ReplyBuffer) {
		x.Flush()
	}
}

// answer gives the client a reply's head, by way of the hook. If the reply has a body of its own, that
// is all. It reports whether the relay goes on.
func (r *relay) answer(reply Reply) bool {
	x, switching := r.x, reply.Status == http.StatusSwitchingProtocols
	if hook := r.proxy.cfg.ModifyReply; hook != nil {
		stillThere := r.callHook(func(h *exchange.Handle) {
			reply = hook(reply, h)
			if !switching {
				exchange.CheckStatus(reply.Status)
			}
		})
		if !stillThere {
			return false
		}
	}
	replaced := reply.Body != nil && !switching
	for name, value := range removePreset(slices.Clone(reply.Header), x.Header()).All() {
		// What described the upstream's body is not true of one that replaces it.
		stale := message.EqualFold(name, "Trailer") || message.EqualFold(name, "Content-Encoding") && !reply.Encoded
		if !message.EqualFold(name, "Content-Length") && (!replaced || !stale) {
			x.AddHeader(name, value)
		}
	}
	if !switching {
		x.SetStatus(reply.Status)
	}
	if replaced {
		r.endWith(reply.Body)
	}
	return !replaced
}

// endWith completes the reply with a body that is not the upstream's.
func (r *relay) endWith(body []byte) {
	x := r.release()
	handle := x.Handle()
	x.SetLength(message.UnknownLength)
	_, _ = x.Write(body) // It fails only if the status allows no body, or the client has gone.
	if handle.Open() != nil {
		x.End()
	}
}

// OnPiece implements [client.Receiver].
func (r *relay) OnPiece(piece []byte) {
	_, _ = r.x.Write(piece) // It fails only if the status allows no body, or the client has gone.
	if r.x != nil && r.x.Full() {
		r.trip.Pause(true)
	}
}

// Drained implements [exchange.Delegate].
func (r *relay) Drained() { r.trip.Pause(false) }

// OnCaughtUp passes on what there is of a reply, at once or after HoldTime.
func (r *relay) OnCaughtUp() {
	switch {
	case !r.x.Drafting() || r.hold != nil:
	case (r.mayTrail || r.mayRepeat()) && !r.x.IsEventStream():
		r.hold = r.x.Loop().SetTimeout(HoldTime, r.flushDraft)
	default:
		r.flushDraft()
	}
}

// flushDraft lets a short reply begin before its end has come. Its length is worth less than the trailers it may have.
func (r *relay) flushDraft() {
	if r.mayTrail && r.x.Drafting() {
		r.x.ExpectTrailers()
	}
	r.x.Flush()
}

func (r *relay) stopHolding() {
	if r.hold != nil {
		r.hold.Stop()
		r.hold = nil
	}
}

// OnComplete implements [client.Receiver].
func (r *relay) OnComplete(trailers message.Fields) {
	r.choice.lease.Completed()
	if pool := &r.proxy.relays; len(trailers) > 0 {
		pool.lines, _ = appendEndToEnd(pool.lines[:0], trailers, notInTrailers)
		r.x.AddTrailers(pool.lines)
		r.x.ExpectTrailers() // If the head has not left yet, it can still make room for them.
	}
	// gRPC calls a reply with no body "trailers only", and its clients take every field of it for a trailer.
	if r.grpc && r.x.Drafting() {
		r.release().EndWithHead()
		return
	}
	r.release().End()
}

// OnSwitch implements [client.Receiver].
func (r *relay) OnSwitch(protocol string, upstream *reactor.Conn) {
	load, t := r.choice.lease, &tunnel{upstream: upstream}
	r.choice = choice{}
	upstream.AfterClose(load.Release)
	upstream.ShutdownLast()
	// The exchange never calls t if the client goes while the 101 waits behind earlier output.
	r.x.Conn().AfterClose(func() {
		if !t.piped {
			upstream.Abort(stream.ErrClientGone)
		}
	})
	// Both sides have been checked for what Upgrade needs, so it fails only if the client has gone.
	_ = r.release().Upgrade(protocol, func(c *reactor.Conn) { c.HandOver(t) })
}

// A tunnel joins a client that has switched protocols to its upstream.
type tunnel struct {
	reactor.BaseHandler
	upstream *reactor.Conn
	piped    bool
}

func (t *tunnel) OnOpen(client *reactor.Conn) {
	t.piped = true
	reactor.Pipe(client, t.upstream, nil)
}
