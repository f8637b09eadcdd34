package h2

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"
	"weak"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2/fields"
	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/h2/strain"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

const (
	// unstatedStreams is how many streams a link carries if its server states no limit.
	unstatedStreams = 1000
	// maxInterims bounds the 1xx replies to one request in a second. A long job may send one now and then for hours.
	maxInterims = 100
	// maxResets is how many streams a link resets before it takes no more. A server that counts too many ends the
	// connection, with everybody's streams on it: those built on nghttp2, such as Node, do so at 1,000.
	maxResets = 800
)

var (
	errServerPush = frame.Violation("a server must not enable push")
	errInterims   = frame.Excess("too many 1xx replies")
	errHeadSize   = errors.New("http1: the request's header fields are larger than the server accepts")
)

// A Client makes the links of one client.
type Client struct {
	cfg       *stream.Client
	workspace weak.Pointer[workspace] // it lasts as long as any link does
}

// NewClient returns a Client whose links enforce the limits of cfg.
func NewClient(cfg *stream.Client) *Client { return &Client{cfg: cfg} }

// A link is a connection in the client's role.
type link struct {
	conn
	cfg  *stream.Client
	pool stream.Pool

	maxStreams  int // the server's limits
	maxListSize int
	unreleased  int
	farewell    *frame.Error // the server's GOAWAY, if that told of an error
	probe       probe
}

// callState is what a stream has only in the client's role.
type callState struct {
	failure       error // for OnClose, when what has arrived has been delivered
	interimsSince time.Duration
	interims      uint8
	isHead        bool
	isGRPC        bool
}

// NewLink begins HTTP/2 on an open connection, and makes itself its handler. The link has room for one stream until
// the server has stated its limit, and then pool gets OnRoom in any case.
func (client *Client) NewLink(c *reactor.Conn, pool stream.Pool) stream.Link {
	cfg, shared := client.cfg, client.workspace.Value()
	if shared == nil {
		shared = new(workspace)
		client.workspace = weak.Make(shared)
	}
	l := &link{cfg: cfg, pool: pool, maxStreams: unstatedStreams, maxListSize: math.MaxInt}
	l.role, l.workspace, l.isLink, l.idleTimeout = l, shared, true, cfg.IdleTimeout
	l.decoder.Limits = fields.Limits{Header: cfg.MaxHeader}
	l.encoder.Scheme = "http"
	if _, secure := c.TLSState(); secure {
		l.encoder.Scheme = "https"
	}
	c.SetHandler(l)
	c.Unref()
	l.begin(c, Preface, frame.Setting{ID: frame.EnablePush})
	l.wakeBy(cfg.IdleTimeout)
	return l
}

// Conn implements [stream.Link].
func (l *link) Conn() *reactor.Conn { return l.rc }

// Room implements [stream.Link].
func (l *link) Room() int {
	switch {
	case l.last || l.rc.Closed():
		return 0
	case !l.settled:
		return 1 - min(l.unreleased, 1)
	}
	return max(min(l.maxStreams-l.unreleased, int((frame.MaxStream-l.lastID+1)/2)), 0)
}

// Open implements [stream.Link].
func (l *link) Open(r stream.Receiver) stream.Stream {
	if l.streams.live == 0 {
		l.rc.Ref()
		if !l.awaitsAnswer() {
			l.probe.quietSince = l.now()
		}
	}
	s := l.newStream((l.lastID + 1) | 1)
	s.receiver = r
	l.unreleased++
	l.probe.opened = true
	l.wakeBy(l.probeDue())
	if l.lastID == frame.MaxStream {
		l.Retire()
	}
	return s
}

// Retire implements [stream.Link].
func (l *link) Retire() {
	if l.last {
		return
	}
	l.last = true
	l.pool.OnGone(l)
	if l.streams.live > 0 {
		return
	}
	if l.rc.Undelivered() == 0 { // There is nothing to wait for, so the loop need not stay alive.
		l.rc.CloseNow(nil)
	}
	l.close(nil)
}

// OnEOF implements [reactor.Handler].
func (l *link) OnEOF(*reactor.Conn, []byte) { l.close(io.EOF) }

// OnShutdown implements [reactor.Handler].
func (l *link) OnShutdown(*reactor.Conn) { l.Retire() }

func (l *link) onEnded() {
	if !l.last {
		l.last = true
		l.pool.OnGone(l)
	}
}

func (l *link) onSetting(s frame.Setting) *frame.Error {
	switch value := int(min(s.Value, math.MaxInt32)); s.ID {
	case frame.EnablePush:
		if value != 0 {
			return errServerPush
		}
	case frame.MaxConcurrentStreams:
		l.maxStreams = value
	case frame.MaxHeaderListSize:
		l.maxListSize = value
	}
	return nil
}

func (l *link) onSettled(first bool) {
	if !l.last && (first || l.Room() > 0) {
		l.pool.OnRoom(l, l.unreleased == 0)
	}
}

func (l *link) onPingAck([]byte) {} // Any input shows that the server is there.

func (l *link) onGoAway(last uint32, why *frame.Error) {
	if why.Code != frame.NoError {
		l.farewell = why
	}
	l.Retire()
	l.eachStream(func(s *h2stream) {
		if s.id > last && !s.cut && !s.headHeard && s.interims == 0 {
			l.lastReset = max(l.lastReset, s.id)
			s.fail(fmt.Errorf("%w: %w", stream.ErrUnprocessed, why))
		}
	})
}

// beginCall notes what the link must know of a request, and reports whether that can be sent. A server may end the
// whole connection over a head that is past its limit.
func (s *h2stream) beginCall(h *message.Head) bool {
	if fields.ListSize(h) > s.conn.role.(*link).maxListSize {
		s.fail(errHeadSize)
		return false
	}
	s.isHead, s.isGRPC = h.Is(http.MethodHead), h.Is(http.MethodPost) && h.IsGRPC()
	return true
}

func (l *link) onHead(start frame.Header, block, _ []byte) *frame.Error {
	s, end := l.streams.get(start.Stream), start.Has(frame.EndStream)
	if s == nil {
		return l.onStrayBlock(start, block)
	}
	if err := l.decode(fields.Reply, start, block); err != nil {
		return err
	}
	s.since, l.pings = l.heardAt, 0
	switch section := &l.section; {
	case s.cut:
		l.strain.Add(l.heardAt, strain.Cheap)
	case section.Malformed != nil:
		s.reject(section.Malformed)
	case section.Refusal != nil:
		s.reject(&frame.Error{Code: frame.Cancel, Reason: section.Refusal.Reason})
	case section.Head.Status >= http.StatusOK:
		s.beginReply(&section.Head, end)
	default:
		s.giveInterim(&section.Head)
	}
	return nil
}

// giveInterim hands over a 1xx reply.
func (s *h2stream) giveInterim(h *message.Head) {
	if now := s.conn.heardAt; now-s.interimsSince >= time.Second {
		s.interims, s.interimsSince = 0, now
	}
	s.interims++
	if s.interims > maxInterims {
		s.reject(errInterims)
		return
	}
	h.Length, h.HasLength = 0, false
	s.receiver.OnHead(h, false)
}

// beginReply hands over the reply's final head.
func (s *h2stream) beginReply(h *message.Head, end bool) {
	c, id := s.conn, s.id
	s.inflow.expected = h.Length
	if s.isHead || message.Unframed(h.Status) {
		s.inflow.expected = 0
		if !h.HasLength || h.Status == http.StatusNoContent {
			h.Length, h.HasLength = 0, false
		}
	}
	if end && s.inflow.expected > 0 {
		s.reject(fields.ErrBodyLength)
		return
	}
	s.headHeard, s.endHeard, c.fed = true, end, id
	s.receiver.OnHead(h, end)
	if end && s.is(id) {
		c.role.delivered(s)
	}
}

func (l *link) sent(s *h2stream) { s.restartClock() }

// delivered closes the stream. If the request is incomplete, the server has no use for the rest.
func (l *link) delivered(s *h2stream) {
	s.sendReset(frame.Cancel)
	s.close(nil)
}

func (l *link) lost(s *h2stream, cause error) {
	if s.failure != nil {
		return
	}
	if l.ended && l.farewell != nil {
		cause = l.farewell
	}
	begun := s.headHeard || s.interims > 0
	_, brokeRule := errors.AsType[brokenRule](cause)
	kind := stream.ErrNoReply
	switch {
	case errors.Is(cause, reactor.ErrMemoryLimit):
		s.dropInflow()
		if begun {
			kind = stream.ErrCutShort
		}
	case brokeRule || l.isViolation(cause):
		kind = stream.ErrBadReply
	case begun:
		kind = stream.ErrCutShort
	case errors.Is(cause, resetError{frame.RefusedStream}):
		kind = stream.ErrUnprocessed
	}
	if cause != nil && !errors.Is(cause, io.EOF) {
		kind = fmt.Errorf("%w: %w", kind, cause)
	}
	s.fail(kind)
}

// isViolation reports whether cause is a rule that the server has broken, and not what it has said of us.
func (l *link) isViolation(cause error) bool {
	why, ok := errors.AsType[*frame.Error](cause)
	return ok && why != l.farewell
}

// fail closes a link's stream with err, once what has arrived has been delivered. If that includes the end of the
// reply, the stream has not failed after all. It runs no user code.
func (s *h2stream) fail(err error) {
	s.failure, s.cut, s.wantsReady = err, true, false
	s.stopWaiting()
	s.deliverSoon()
}

func (l *link) left(*h2stream) {
	if l.streams.live == 0 {
		l.rc.Unref()
	}
}

func (l *link) released(*h2stream) {
	l.unreleased--
	if l.resets >= maxResets {
		l.Retire()
	}
	if l.Room() > 0 || l.unreleased == 0 && !l.last {
		l.pool.OnRoom(l, l.unreleased == 0)
	}
}

func (l *link) deadline(s *h2stream, now time.Duration) time.Duration {
	since := s.since
	switch {
	case s.isGRPC || s.cut || s.endHeard || s.inflow.paused || !s.endSent && !s.wantsReady:
		return stream.Never
	case !s.endSent && s.window > 0: // It waits for its turn.
		since = max(since, l.movedAt)
	}
	return after(since, l.cfg.Timeout)
}

func (l *link) expire(s *h2stream) {
	s.sendReset(frame.Cancel)
	s.fail(stream.ErrSilent)
}

func (l *link) onTime(now time.Duration) (next time.Duration) {
	next = l.checkSilence(now)
	if l.streams.live > 0 || l.ended {
		return next
	}
	idleUntil := after(l.idleSince, l.idleTimeout)
	if idleUntil <= now {
		l.Retire()
		return stream.Never
	}
	return min(next, idleUntil)
}
