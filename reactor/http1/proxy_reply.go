package http1

import (
	"net/http"
	"slices"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// holdTime is how long the start of a reply may wait for its end, while another upstream could
// still take over. Servers send a reply in several writes, and can die between them.
const holdTime = 50 * time.Millisecond

// takeBack unsays what an upstream has said. None of it may have left.
func (r *relay) takeBack() {
	r.x.RestoreDraft(&r.preset)
	r.trip.pause(false)
}

// withoutPreset takes out of the reply those of the upstream's fields that the handler had set already.
func (r *relay) withoutPreset(fields message.Fields) message.Fields {
	if preset := r.x.Header(); len(preset) > 0 {
		return removePreset(fields, preset)
	}
	return fields
}

func (r *relay) interim(status int, fields message.Fields) {
	// The server sends 100 Continue itself, when the body is asked for.
	if status != http.StatusContinue {
		lines, _ := appendEndToEnd(nil, fields, notInReplies)
		r.x.Interim(status, lines)
	}
}

func (r *relay) replied(head *httpwire.ReplyHead, fields message.Fields) {
	r.upstream.restUntil = time.Time{}
	x, dropped := r.x, notInReplies
	if head.Length >= 0 {
		dropped |= trailerField
	}
	// A length that no body follows is of use only to a client that expects none.
	length := head.BodyLength()
	if head.HasLength && (x.IsHead() || length > 0) {
		x.SetLength(head.Length)
	}
	if r.proxy.cfg.ModifyReply == nil {
		lines, seen := appendEndToEnd(r.proxy.lines[:0], fields, dropped)
		r.proxy.lines = lines
		x.AddFields(r.withoutPreset(lines), seen&dateField != 0)
		x.SetStatus(head.Status)
	} else {
		lines, _ := appendEndToEnd(make([]byte, 0, len(fields)), fields, dropped)
		if !r.answer(&Reply{Status: head.Status, Header: Fields{lines: lines}}) {
			return
		}
	}
	if length >= exchange.ReplyBuffer && head.HasLength {
		r.w.Flush() // It will not be held, so it need not be copied.
	}
}

// answer gives the client a reply's head, by way of the hook. If the reply has a body of its own, that
// is all. It reports whether the relay goes on.
func (r *relay) answer(reply *Reply) bool {
	x, req := r.x, (*Request)(r.w)
	switching := reply.Status == http.StatusSwitchingProtocols
	if hook := r.proxy.cfg.ModifyReply; hook != nil && !r.callHook(func() {
		if hook(reply, req); !switching {
			exchange.CheckStatus(reply.Status)
		}
	}) {
		return false
	}
	if reply.Body != nil && !switching {
		// What described the upstream's body is not true of this one, unless the hook has said so.
		reply.Header.Del("Trailer")
		if !reply.Header.encodingSet {
			reply.Header.Del("Content-Encoding")
		}
	}
	for name, value := range r.withoutPreset(slices.Clone(reply.Header.lines)).All() {
		if !message.EqualFold(name, "Content-Length") {
			x.AddHeader(name, value)
		}
	}
	if switching {
		return true
	}
	x.SetStatus(reply.Status)
	if reply.Body == nil {
		return true
	}
	x.SetLength(message.UnknownLength)
	w := r.release()
	_, _ = w.Write(reply.Body) // It fails only if the status allows no body, or the client has gone.
	w.End()
	return false
}

// refuse answers with an error status, or cuts off a reply that has begun.
// The client is not told the cause, which describes what is behind the proxy.
func (r *relay) refuse(status int, cause error) {
	r.x.NoteCause(cause)
	if r.x.Begun() {
		r.release().Abort()
		return
	}
	r.answerItself(status, http.StatusText(status), nil)
}

// answerItself sends a reply of the proxy's own, which no cache may keep.
func (r *relay) answerItself(status int, text string, fields message.Fields) {
	r.takeBack()
	for _, name := range describeContent {
		r.x.RemoveHeader(name)
	}
	fields = append(fields, exchange.DefaultType+"Cache-Control: no-store\r\n"...)
	reply := &Reply{Status: status, Header: Fields{lines: fields}, Body: []byte(text + "\n")}
	if r.answer(reply) {
		r.release().End()
	}
}

func (r *relay) received(piece []byte) {
	w := r.w
	_, _ = w.Write(piece) // It fails only if the status allows no body, or the client has gone.
	if r.x != nil && w.Full() {
		r.trip.pause(true)
	}
}

func (r *relay) Drained() { r.trip.pause(false) }

// caughtUp passes on what there is of a reply, at once or after holdTime.
func (r *relay) caughtUp() {
	switch {
	case !r.x.Drafting() || r.hold != nil:
	case r.mayRepeat() && !r.x.IsEventStream():
		r.hold = r.proxy.client.loop.SetTimeout(holdTime, r.w.Flush)
	default:
		r.w.Flush()
	}
}

func (r *relay) stopHolding() {
	if r.hold != nil {
		r.hold.Stop()
		r.hold = nil
	}
}

func (r *relay) completed(trailers message.Fields) {
	lines, _ := appendEndToEnd(nil, trailers, notInTrailers)
	r.x.AddTrailers(lines)
	r.release().End()
}

func (r *relay) switched(protocol string, upstream *reactor.Conn) {
	client, t := r.x.Conn(), &tunnel{upstream: upstream}
	upstream.ShutdownLast()
	// The server never calls t if the client goes while the 101 waits behind earlier output.
	client.AfterClose(func() {
		if !t.piped {
			upstream.Abort(ErrClientGone)
		}
	})
	// Both sides have been checked for what Upgrade needs, so it fails only if the client has gone.
	_ = r.release().Upgrade(protocol, t)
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
