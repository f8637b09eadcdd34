package http1

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

var (
	errNoReply  = fmt.Errorf("http1: the connection ended with no reply: %w", io.ErrUnexpectedEOF)
	errCutShort = fmt.Errorf("http1: the reply was cut short: %w", io.ErrUnexpectedEOF)
	errSilent   = silenceError{}
)

// silenceError is a timeout in the way that package net's are, which url.Error passes on.
type silenceError struct{}

func (silenceError) Error() string   { return "http1: the server was silent for too long" }
func (silenceError) Timeout() bool   { return true }
func (silenceError) Temporary() bool { return true }

func (silenceError) Is(target error) bool {
	return target == os.ErrDeadlineExceeded || target == context.DeadlineExceeded
}

func badReply(fault *httpwire.Error) error { return fmt.Errorf("%w: %s", ErrBadReply, fault.Reason) }

// progress says how far a trip has got on its link.
type progress uint8

const (
	unsent    progress = iota // there is no connection yet
	sentOnOld                 // on a connection that has served before, and may have died since
	sentOnNew
	answered // some of a reply has arrived
)

// linkState says what a link makes of its input.
type linkState uint8

const (
	linkInHead linkState = iota
	linkInBody
	linkAtEOF // the body has ended with the connection, and OnClose will say whether that was in order
	linkIdle
	linkGone // it has left the pool
)

// A link is a client's connection. It carries one trip at a time, and reads its reply.
type link struct {
	reactor.BaseHandler
	origin *origin
	rc     *reactor.Conn
	trip   *trip // nil while the link is idle or gone

	head     httpwire.ReplyHead
	body     httpwire.Decoder
	interims int // the size of the 1xx replies that have come in the second since interimsFrom
	charged  int // what the receiver holds of the reply

	interimsFrom time.Time
	idleSince    time.Time

	state      linkState
	reached    progress
	reused     bool
	untilClose bool
}

func (k *link) OnOpen(*reactor.Conn) {
	k.setTimeout(k.origin.client.cfg.Timeout)
	k.begin(sentOnNew)
}

// attach starts t on a link that has served before.
func (k *link) attach(t *trip) {
	k.trip, t.link = t, k
	k.rc.Ref()
	// Usually the two limits are equal, and sending the request is enough to restart the clock.
	if limit := k.origin.client.cfg.Timeout; limit != k.idleLimit() {
		k.setTimeout(limit)
	}
	t.sendHead()
	k.begin(sentOnOld)
}

func (k *link) begin(reached progress) {
	k.state, k.reached, k.head, k.interims = linkInHead, reached, httpwire.ReplyHead{ToHead: k.trip.isHead}, 0
	k.reused = reached == sentOnOld
	k.trip.begin()
}

// detach parts the link from its trip. The caller then finds a use for its place in the pool.
func (k *link) detach() *trip {
	t := k.trip
	t.leave()
	k.charge(-k.charged)
	k.trip, k.state = nil, linkGone
	return t
}

func (k *link) setTimeout(d time.Duration) {
	if d == never {
		d = 0
	}
	k.rc.SetIdleTimeout(d)
}

// charge puts memory that the reply takes up on the connection's account, until the trip ends.
func (k *link) charge(bytes int) {
	k.charged += bytes
	k.rc.Charge(bytes)
}

func (k *link) applyPause() {
	switch {
	case k.state != linkInBody:
	case k.trip.paused:
		k.rc.PauseRead()
	default:
		k.rc.ResumeRead()
	}
}

func (k *link) OnData(_ *reactor.Conn, data []byte) (consumed int) {
	if k.state == linkIdle {
		k.retire() // Nothing was asked, so this would pass for the next reply.
	}
	for k.reached = answered; k.trip != nil; {
		n := 0
		switch {
		case k.state == linkInHead:
			n = k.readHead(data[consumed:])
		case k.body.Done():
			k.complete(consumed == len(data))
			return len(data)
		case !k.trip.paused:
			n = k.readBody(data[consumed:])
		}
		if consumed += n; n == 0 {
			break
		}
	}
	if k.state == linkInBody {
		k.trip.to.caughtUp()
	}
	return consumed
}

func (k *link) readHead(data []byte) int {
	n, fault := k.head.Parse(data, k.origin.client.cfg.MaxHeader-k.interims)
	if fault != nil {
		k.fail(badReply(fault))
	}
	if n == 0 {
		return 0
	}
	switch t, status, fields := k.trip, k.head.Status, k.head.Fields(data); {
	case k.head.Interim():
		k.head = httpwire.ReplyHead{ToHead: t.isHead}
		// A long job may send them for as long as it lasts. Only a flood is refused.
		if now := time.Now(); now.Sub(k.interimsFrom) >= time.Second {
			k.interims, k.interimsFrom = 0, now
		}
		k.interims += n
		if t.to.interim(status, fields); status == http.StatusContinue && k.trip != nil {
			t.proceed()
		}
	case status == http.StatusRequestTimeout && k.reused && t.repeatable():
		k.reached = sentOnOld // Some servers say this as they close an idle connection.
		k.fail(errNoReply)
	case status == http.StatusSwitchingProtocols:
		k.switchProtocols(fields)
	default:
		k.beginBody(fields)
	}
	return n
}

func (k *link) beginBody(fields message.Fields) {
	t := k.trip
	length := k.head.BodyLength()
	k.state, k.body, k.untilClose = linkInBody, httpwire.NewDecoder(length, math.MaxInt64), length == httpwire.UntilClose
	if t.paused {
		k.applyPause()
	}
	t.stopTimer() // A refusal needs no body, however long it takes.
	if t.to.replied(&k.head, fields); k.trip != nil && k.head.Status < http.StatusMultipleChoices {
		t.proceed()
	}
}

func (k *link) readBody(data []byte) int {
	piece, n, fault := k.body.Next(data, k.origin.client.cfg.MaxHeader)
	if fault != nil {
		k.fail(badReply(fault))
	} else if len(piece) > 0 {
		k.trip.to.received(piece)
	}
	return n
}

// complete ends the trip with its reply. clean says that no bytes followed it.
func (k *link) complete(clean bool) {
	written, trailers := k.trip.written(), k.body.Trailers()
	t := k.detach()
	if t.paused {
		k.rc.ResumeRead()
	}
	switch {
	case !written:
		k.rc.Abort(nil)
		k.origin.vacate()
	case !clean || t.last || !k.head.Reusable() || k.rc.Closed() || k.rc.Queued() > 0:
		_ = k.rc.Close() // It fails only if the connection has closed already.
		k.origin.vacate()
	default:
		k.origin.reuse(k)
	}
	t.to.completed(trailers)
}

// switchProtocols gives the connection away, if the server has taken up an offer.
func (k *link) switchProtocols(fields message.Fields) {
	t := k.trip
	chosen, _, _ := fields.Find("Upgrade")
	protocol := string(chosen)
	if protocol == "" || !message.ListHas(t.offers, protocol) || !fields.HasToken("Connection", "upgrade") || !t.written() {
		k.fail(badReply(httpwire.ErrSwitch))
		return
	}
	if t.to.replied(&k.head, fields); k.trip == nil {
		return
	}
	k.detach()
	k.rc.PauseRead()
	k.rc.SetIdleTimeout(0)
	k.rc.SetHandler(nil)
	k.origin.vacate()
	t.to.switched(protocol, k.rc)
}

// fail ends the connection, and with it the trip, unless that deserves a new one.
func (k *link) fail(err error) {
	t := k.detach()
	k.rc.Abort(err)
	if k.reached == sentOnOld && t.repeatable() && wasLost(err) {
		k.origin.dial(t)
		return
	}
	k.origin.vacate()
	t.to.failed(err, k.reached)
}

// wasLost reports whether err is the loss of an open connection, rather than a reason of ours to end it.
func wasLost(err error) bool { return errors.Is(err, errNoReply) || errors.Is(err, errCutShort) }

func (k *link) OnDrain(*reactor.Conn) {
	if t := k.trip; t != nil && t.flowing() {
		t.sendBody()
	}
}

func (k *link) OnEOF(*reactor.Conn, []byte) {
	switch {
	case k.state == linkIdle:
		k.retire()
	case k.state == linkInBody && k.untilClose:
		// Only the close tells whether TLS ended with a close_notify (RFC 9112, section 9.8).
		k.state = linkAtEOF
		_ = k.rc.Close() // It fails only if the connection has closed already.
	case k.trip != nil:
		k.fail(k.cutShort())
	}
}

func (k *link) cutShort() error {
	if k.reached == answered {
		return errCutShort
	}
	return errNoReply
}

func (k *link) OnTimeout(*reactor.Conn) {
	switch t := k.trip; {
	case k.state == linkIdle:
		k.retire()
	case k.state == linkInBody && t.paused: // The server waits for us to read,
	case t.holding && t.timer != nil, !t.ended && !t.holding && k.rc.Undelivered() == 0: // or for more of the request.
	default:
		k.fail(errSilent)
	}
}

func (k *link) OnShutdown(*reactor.Conn) {
	if k.state == linkIdle {
		k.retire()
	}
}

func (k *link) OnClose(rc *reactor.Conn, err error) {
	k.rc = rc // On a closed loop, Dial has not yet returned.
	switch {
	case k.state == linkGone:
	case k.state == linkIdle:
		k.retire()
	case k.state == linkAtEOF && err == nil:
		k.complete(false)
	case k.reached == unsent || endedByUs(err):
		k.fail(err)
	default:
		k.fail(fmt.Errorf("%w: %w", k.cutShort(), err))
	}
}

// endedByUs reports whether a connection's error says nothing about the server.
func endedByUs(err error) bool {
	var panicked *reactor.PanicError
	return errors.Is(err, reactor.ErrShutdown) || errors.Is(err, reactor.ErrClosed) ||
		errors.Is(err, reactor.ErrQueueFull) || errors.Is(err, reactor.ErrMemoryLimit) || errors.As(err, &panicked)
}
