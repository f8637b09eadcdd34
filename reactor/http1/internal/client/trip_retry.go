package client

import (
	"errors"
	"net/http"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

const (
	// A request that the server has not processed is sent again at once, as long as the server answers others in
	// between. Otherwise each try but the first few waits twice as long as the last, for 1.3 s in all.
	promptRefusals = 3
	maxRefusals    = 10
	firstBackoff   = 10 * time.Millisecond
)

// refusals counts how often an origin has left a trip unprocessed.
type refusals struct {
	since   time.Duration // when it first did
	inARow  int           // with no reply to another trip in between
	replies uint64        // the pool's count at the last refusal
}

// WasLost reports whether err is the loss of a stream or its connection, rather than a reason of ours to end it.
func WasLost(err error) bool {
	return errors.Is(err, stream.ErrNoReply) || errors.Is(err, stream.ErrCutShort) || errors.Is(err, stream.ErrUnprocessed)
}

// WasReset reports whether err is an HTTP/2 server's reset of one stream.
func WasReset(err error) bool { return errors.As(err, new(streamReset)) }

type streamReset interface{ ResetCode() uint32 }

// asksForHTTP1 reports whether err is the reset with which a server, such as IIS, turns down a request that it can
// only serve over HTTP/1.1 (RFC 9113, section 7).
func asksForHTTP1(err error) bool {
	const http11Required = 0xd
	var reset streamReset
	return errors.As(err, &reset) && reset.ResetCode() == http11Required
}

// Repeatable reports whether the request may be sent again, although a server may have acted on it.
func (t *Trip) Repeatable() bool { return t.idempotent && !t.upload.forgotten }

// failed follows a stream of m that has closed with err. It sends the request again, or tells the receiver.
func (t *Trip) failed(m *member, err error) {
	intact := t.reached != Answered && !t.upload.forgotten
	switch {
	case stream.EndedByUs(err):
		t.To.OnFailure(err, t.reached)
	case errors.Is(err, stream.ErrUnprocessed) && intact:
		t.resend(err)
	case asksForHTTP1(err) && intact:
		t.needsHTTP1 = true
		t.sendAgain()
	case errors.Is(err, stream.ErrNoReply) && t.mayBeStale():
		t.repeat(m)
	case errors.Is(err, stream.ErrCutShort):
		t.To.OnFailure(err, Answered)
	default:
		t.To.OnFailure(err, t.reached)
	}
}

// mayBeStale reports whether a failure could be due to a connection that had died while it was kept, and the
// request deserves a new one.
func (t *Trip) mayBeStale() bool { return t.reached == SentOnOld && t.Repeatable() && !t.repeated }

// isIdleNotice reports whether a reply may be the 408 with which some servers close an idle connection.
func (t *Trip) isIdleNotice(h *message.Head) bool {
	return h.Status == http.StatusRequestTimeout && !t.member.shared && t.mayBeStale()
}

// repeat sends the request once more, after it was lost on m.
func (t *Trip) repeat(m *member) {
	t.repeated = true
	if p := t.pool; !m.shared && p.spare() > 0 {
		p.dial(t) // The other kept connections are older still.
		return
	}
	t.sendAgain()
}

// resend follows a server's word that it has not processed the request.
func (t *Trip) resend(refusal error) {
	r, c := &t.refusals, t.pool.origin.client
	switch {
	case r.inARow == 0:
		r.since = c.now()
	case r.replies != t.pool.replies:
		r.inARow = 0
	}
	r.inARow, r.replies = r.inARow+1, t.pool.replies
	switch {
	case r.inARow > maxRefusals || c.now()-r.since >= c.cfg.Timeout:
		t.To.OnFailure(refusal, Unsent)
	case r.inARow > promptRefusals:
		t.timer = c.loop.SetTimeout(firstBackoff<<(r.inARow-promptRefusals-1), t.sendAgain)
	default:
		t.sendAgain()
	}
}

func (t *Trip) sendAgain() {
	t.timer = nil
	o := t.pool.origin
	if o.forgettable { // It may have been forgotten during a wait.
		o = o.client.originAt(o.at)
	}
	t.pool = o.poolFor(t)
	if err := t.pool.send(t); err != nil {
		t.To.OnFailure(err, Unsent)
	}
}
