package client

import (
	"net/http"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

const (
	// MaxRepeated is how much of a streamed body is kept after it has been sent, so that it can be sent again.
	MaxRepeated = 64 << 10
	// An HTTP/2 server may take a whole window of a body, and then say that it has not processed the request. So a
	// trip keeps as much as a large window until its reply begins, while a client's trips together keep little enough.
	maxLongKept    = 1 << 20
	maxAllLongKept = 16 << 20
)

// An upload is the state of a request's body.
type upload struct {
	kept     []byte // a streamed body: all that has not been sent, and before that what may be needed again
	sent     int    // how much of kept, or of a whole body, the stream has taken
	longKept int    // its share of Client.longKept
	trailers message.Fields

	streamed  bool
	ended     bool // the whole body has been written
	holding   bool // it waits for 100 Continue
	complete  bool // the stream has taken all of it
	forgotten bool // kept has lost its beginning
}

// body returns the request's body, as far as it is at hand.
func (t *Trip) body() []byte {
	if t.upload.streamed {
		return t.upload.kept
	}
	return t.To.WholeBody()
}

// sendHead starts the request on a new stream.
func (t *Trip) sendHead() {
	u := &t.upload
	u.sent, u.complete, u.holding = 0, false, t.Head.Expects
	if u.holding {
		t.stream.SendHead(&t.Head, nil, false)
		t.timer = t.pool.origin.client.loop.SetTimeout(ContinueWait, t.proceed)
		return
	}
	body, end := t.body(), u.ended && len(u.trailers) == 0
	u.sent = t.stream.SendHead(&t.Head, body, end)
	u.complete = end && u.sent == len(body)
	if u.streamed {
		t.sendBody()
	}
}

// noteAnswer follows the final head of the reply.
func (t *Trip) noteAnswer(status int) {
	// A refusal needs no body. HTTP/2 gets it all the same after ContinueWait, since there it costs no connection.
	if status >= http.StatusMultipleChoices && !t.member.shared {
		t.stopTimer()
	}
	if t.upload.streamed {
		t.forgetSent()
	}
}

// proceed ends the wait for 100 Continue.
func (t *Trip) proceed() {
	if t.upload.holding && t.stream != nil {
		t.upload.holding = false
		t.stopTimer()
		t.sendBody()
	}
}

// sendBody sends what there is of the body, and asks for more.
func (t *Trip) sendBody() {
	t.flush()
	if !t.upload.ended && !t.Full() {
		t.To.OnWritable()
	}
}

// flush gives the stream what it will take of the body at hand. If a send fails, OnClose follows.
func (t *Trip) flush() {
	u := &t.upload
	if !t.flowing() || u.complete {
		return
	}
	rest, end := t.body()[u.sent:], u.ended && len(u.trailers) == 0
	n := 0
	if len(rest) > 0 || end {
		n, _ = t.stream.Send(rest, end)
	}
	u.sent += n
	u.complete = u.ended && n == len(rest)
	if u.complete && !end {
		t.stream.SendTrailers(u.trailers)
	}
	if u.streamed {
		t.forgetSent()
	}
}

// forgetSent drops what has been sent of a streamed body, unless the request may have to be sent again.
func (t *Trip) forgetSent() {
	u := &t.upload
	if u.sent == 0 || t.mayKeep(u.sent) {
		return
	}
	t.stopKeepingLong()
	u.forgotten = true
	switch rest := u.kept[u.sent:]; {
	case len(rest) > u.sent: // Moving so much each time would take quadratic time.
		return
	case cap(u.kept) > 2*MaxRepeated && len(rest) < cap(u.kept)/4:
		u.kept = append([]byte(nil), rest...)
	default:
		u.kept = append(u.kept[:0], rest...)
	}
	u.sent = 0
}

// mayKeep reports whether n bytes that have been sent are worth keeping.
func (t *Trip) mayKeep(n int) bool {
	u, c := &t.upload, t.pool.origin.client
	mayBeRefused := t.member.shared && t.reached != Answered
	switch {
	case u.forgotten || !t.idempotent && !mayBeRefused:
		return false
	case n <= MaxRepeated:
		return true
	case !mayBeRefused || n > maxLongKept || c.longKept-u.longKept+n > maxAllLongKept:
		return false
	}
	c.longKept += n - u.longKept
	u.longKept = n
	return true
}

func (t *Trip) stopKeepingLong() {
	if u := &t.upload; u.longKept > 0 {
		t.pool.origin.client.longKept -= u.longKept
		u.longKept = 0
	}
}

// flowing reports whether the body has somewhere to go.
func (t *Trip) flowing() bool { return t.stream != nil && !t.upload.holding }

// Unsent returns how much of a streamed body is waiting in the trip.
func (t *Trip) Unsent() int { return len(t.upload.kept) - t.upload.sent }

// Full reports whether the writer of a streamed body should wait for OnWritable.
func (t *Trip) Full() bool { return !t.flowing() || t.Unsent() > 0 || t.stream.Full() }

// Ended reports whether the whole body has been written.
func (t *Trip) Ended() bool { return t.upload.ended }

// Write adds a copy of p to a streamed body. If the stream has failed, the receiver hears of that later.
func (t *Trip) Write(p []byte) {
	u := &t.upload
	if u.forgotten && t.flowing() && t.Unsent() == 0 {
		n, _ := t.stream.Send(p, false)
		u.kept = append(u.kept, p[n:]...)
		return
	}
	u.kept = append(u.kept, p...)
	t.flush()
}

// End completes a streamed body with its last piece, which may be empty. It copies that, and keeps trailers.
func (t *Trip) End(last []byte, trailers message.Fields) {
	u := &t.upload
	if u.forgotten { // Then it may not have to be copied.
		t.Write(last)
		last = nil
	}
	u.kept, u.ended, u.trailers = append(u.kept, last...), true, trailers
	t.flush()
}
