package client

import (
	"container/list"
	"fmt"
	"net/http"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// ContinueWait is how long a server has to answer Expect: 100-continue. Not all of them do.
const ContinueWait = time.Second

var errSwitch = fmt.Errorf("%w: a 101 must name, in Upgrade, a protocol that was asked for, and say Connection: upgrade", stream.ErrBadReply)

// Progress says how far a trip had got when it failed.
type Progress uint8

// The stages of a trip.
const (
	Unsent    Progress = iota // no server has acted on it
	SentOnOld                 // on a connection that has served before, and may have died since
	SentOnNew
	Answered // some of a reply has arrived
)

// A Receiver is told what becomes of a trip: it is a [Call], or the proxy's relay. The bytes that it is given are
// valid only during the call. It may cancel the trip at any time, and is then told nothing more.
type Receiver interface {
	// WholeBody returns the request's body, unless that is streamed.
	WholeBody() []byte
	// OnWritable says that more of a streamed body can be written. It must not run user code.
	OnWritable()

	// OnInterim gives a 1xx reply other than 101.
	OnInterim(h *message.Head)
	// OnReply gives the final head. If end is set, neither body nor trailers follow it.
	OnReply(h *message.Head, end bool)
	// OnPiece gives a piece of the body.
	OnPiece(piece []byte)
	// OnCaughtUp says that the reply is not complete, and that all that has arrived of it has been given.
	OnCaughtUp()

	// One of these comes last. The trip is idle by then.

	OnComplete(trailers message.Fields)
	OnSwitch(protocol string, c *reactor.Conn)
	OnFailure(err error, reached Progress)
}

// A Trip is one request on its way to a server. It outlives a stream that fails, so that it can be sent again.
// This file has its life and its reply, trip_body.go the request's body, and trip_retry.go its failures.
//
// Set To and Head, call Prepare, and give it to [Origin.Send]. After OnFailure it can be given to another origin.
type Trip struct {
	To Receiver
	// Head is the request's. Its bytes must stay as they are while the trip is under way. If Upgrades is set, the
	// Upgrade fields list the protocols that the server may switch to.
	Head message.Head
	// For is the connection of the client that the trip is made for, if any: see [stream.Sponsored].
	For *reactor.Conn

	idempotent bool
	paused     bool // the receiver wants none of the reply's body for now
	upload     upload
	refusals   refusals
	repeated   bool // it has been sent again after a kept connection had lost it
	needsHTTP1 bool // the server has said so

	// A trip is in its pool's queue, or waits for a timer, or has a member that is dialing or carries it, or is idle.
	pool   *pool
	place  *list.Element
	timer  *reactor.Timer // for a wait in the queue, before it is sent again, or for 100 Continue
	member *member
	stream stream.Stream

	reached  Progress
	replied  bool           // the reply has ended
	trailers message.Fields // the reply's
}

// Prepare follows the setting of Head. streamed says that the body comes through Write and End.
func (t *Trip) Prepare(streamed bool) {
	switch string(t.Head.Method) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		t.idempotent = true // RFC 9110, section 9.2.2
	}
	t.upload.streamed, t.upload.ended = streamed, !streamed
}

// Clear cancels the trip, and makes it as new but for some memory that it can use again.
func (t *Trip) Clear() {
	t.Cancel()
	t.stopKeepingLong()
	to, kept, trailers := t.To, t.upload.kept[:0], t.trailers[:0]
	*t = Trip{}
	t.To, t.upload.kept, t.trailers = to, kept, trailers
}

// Size returns how much memory the trip holds, apart from its head.
func (t *Trip) Size() int { return cap(t.upload.kept) + cap(t.upload.trailers) + cap(t.trailers) }

// Hold puts memory on the account of the trip's connection, if it has one, in place of what it put there before.
func (t *Trip) Hold(memory int) {
	if t.stream != nil {
		t.stream.Hold(memory, 0)
	}
}

// Pause says whether the reply's body is to wait. The server is held back meanwhile.
func (t *Trip) Pause(paused bool) {
	if t.paused == paused {
		return
	}
	t.paused = paused
	if t.stream != nil {
		t.stream.SetReading(!paused)
	}
}

// Cancel makes the trip idle, without a word to the receiver. A server that has the request can tell.
func (t *Trip) Cancel() {
	switch m := t.member; {
	case t.stream != nil:
		t.stream.Reset(reactor.ErrAborted)
		t.leaveStream()
	case m != nil:
		t.member = nil
		m.abandonDial()
	default:
		t.leaveQueue()
	}
}

func (t *Trip) stopTimer() {
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
}

func (t *Trip) leaveQueue() {
	t.stopTimer()
	if t.place != nil {
		t.pool.waiting.Remove(t.place)
		t.place = nil
	}
}

// leaveStream follows the end of the trip's stream.
func (t *Trip) leaveStream() {
	s := t.stream
	t.stopTimer()
	t.member.drop()
	t.member, t.stream = nil, nil
	s.Release()
}

// begin sends the request on m, which has room.
func (t *Trip) begin(m *member) {
	t.member, t.reached, t.replied, t.trailers = m, SentOnNew, false, t.trailers[:0]
	if m.answered {
		t.reached = SentOnOld
	}
	t.stream = m.link.Open((*tripEvents)(t))
	if t.paused {
		t.stream.SetReading(false)
	}
	t.sendHead()
}

// tripEvents is a trip as a [stream.Receiver].
type tripEvents Trip

func (e *tripEvents) OnHead(h *message.Head, end bool) {
	t := (*Trip)(e)
	s, m := t.stream, t.member
	if t.isIdleNotice(h) {
		t.Cancel()
		t.repeat(m)
		return
	}
	t.reached, m.answered = Answered, true
	switch {
	case h.Status == http.StatusSwitchingProtocols:
		t.switchProtocols(h)
	case h.Status < http.StatusOK:
		t.To.OnInterim(h)
		if h.Status == http.StatusContinue && t.stream == s {
			t.proceed()
		}
	default:
		t.pool.replies++
		t.replied = end
		t.noteAnswer(h.Status)
		agreed := h.Status < http.StatusMultipleChoices
		t.To.OnReply(h, end)
		if agreed && t.stream == s {
			t.proceed()
		}
	}
}

// switchProtocols gives the connection away, if the server has taken up an offer.
func (t *Trip) switchProtocols(h *message.Head) {
	s := t.stream
	switcher, able := s.(stream.Switcher)
	chosen, _, _ := h.Fields.Find("Upgrade")
	protocol := string(chosen)
	offered := t.Head.Upgrades && protocol != "" && t.Head.Fields.HasToken("Upgrade", protocol)
	if !able || !offered || !h.Fields.HasToken("Connection", "upgrade") || !t.upload.complete {
		t.Cancel()
		t.To.OnFailure(errSwitch, Answered)
		return
	}
	t.To.OnReply(h, true)
	if t.stream != s {
		return
	}
	conn := switcher.Switch()
	t.leaveStream()
	t.To.OnSwitch(protocol, conn)
}

func (e *tripEvents) Sponsor() *reactor.Conn { return e.For }

func (e *tripEvents) OnBody(piece []byte) { e.To.OnPiece(piece) }

func (e *tripEvents) OnCaughtUp() {
	if e.reached == Answered {
		e.To.OnCaughtUp()
	}
}

func (e *tripEvents) OnEnd(piece []byte, trailers message.Fields) {
	e.replied, e.trailers = true, append(e.trailers, trailers...)
	if len(piece) > 0 {
		e.To.OnPiece(piece)
	}
}

func (e *tripEvents) OnReady() { (*Trip)(e).sendBody() }

// OnClose frees the connection before it tells the receiver, whose next request can then use it.
func (e *tripEvents) OnClose(err error) {
	t := (*Trip)(e)
	m := t.member
	t.leaveStream()
	if t.replied {
		t.To.OnComplete(t.trailers)
		return
	}
	t.failed(m, err)
}
