package h2

import (
	"slices"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2/fields"
	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/h2/strain"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/internal/buffer"
)

// Preface is what a client sends first. No HTTP/1 request begins like it.
const Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

const (
	// trimAfter is how long a connection is idle before it frees the memory that only saves time.
	trimAfter = time.Second
	// maxSpareStreams bounds the streams that are kept for use again.
	maxSpareStreams = 1024
	// restPerStream is how long the timer waits at least for each stream that it has looked at. Otherwise streams
	// that time out one by one would cost the square of their number.
	restPerStream = 10 * time.Microsecond
)

// A role is what a server's connection and a client's do differently.
type role interface {
	// onHead takes a block that does not hold trailers. next is the input that follows it.
	onHead(start frame.Header, block, next []byte) *frame.Error
	onSetting(s frame.Setting) *frame.Error
	// onSettled follows each SETTINGS frame.
	onSettled(first bool)
	onPingAck(payload []byte)
	onGoAway(last uint32, why *frame.Error)
	// onTime does what is due for the connection as a whole, and returns when something next will be.
	onTime(now time.Duration) (next time.Duration)
	// onEnded says that the connection carries nothing more. Its streams are lost after this.
	onEnded()

	// sent follows the END_STREAM that we send, and delivered the one that we have given to the receiver.
	sent(s *h2stream)
	delivered(s *h2stream)
	// lost says that nothing more can be sent or will arrive on a stream, which is to be closed.
	lost(s *h2stream, cause error)
	// left follows a stream's removal from the connection, and released its Release.
	left(s *h2stream)
	released(s *h2stream)
	// deadline returns when a stream will have waited too long for the peer, and expire follows if it has.
	deadline(s *h2stream, now time.Duration) time.Duration
	expire(s *h2stream)
}

// A workspace is memory that the connections of a server, or of a client, use in turn. So it does not grow with
// their number, and an idle one has none of it.
type workspace struct {
	section    fields.Section
	block, out []byte // a field block and frames, each while it is being made
	pool       buffer.Pool
	spare      []*h2stream
}

// A conn is one connection, in either role. Its times are counted from born.
type conn struct {
	reactor.BaseHandler
	rc   *reactor.Conn
	role role
	*workspace

	streams   streamTable
	lastID    uint32 // the highest stream that has been opened
	lastReset uint32 // the highest that we have reset; frames that were on their way may still come for any up to it
	resets    int    // how many we have sent

	input
	encoder fields.Encoder
	turns   turns
	strain  strain.Gauge

	window       int   // how much DATA the peer will take on the whole connection
	streamWindow int   // and on a new stream
	written      int64 // all that the connection has been given
	maxQueued    int

	born        time.Time
	timer       *reactor.Timer
	timerDue    time.Duration
	heardAt     time.Duration // the latest input
	movedAt     time.Duration // when the peer last made room for output that was waiting
	idleSince   time.Duration
	idleTimeout time.Duration
	roundTrip   time.Duration // until our SETTINGS were acknowledged

	lingering []lingerer // oldest first
	due       []uint32   // the streams that have something to deliver
	isLink    bool
	acked     bool // our SETTINGS have been
	last      bool // the connection closes when it has no streams
	ended     bool
}

// begin takes over rc, and sends start and then our settings.
func (c *conn) begin(rc *reactor.Conn, start string, settings ...frame.Setting) {
	c.rc, c.born, c.timerDue, c.maxQueued = rc, time.Now(), stream.Never, rc.Config().MaxQueued
	c.window, c.streamWindow = frame.DefaultWindow, frame.DefaultWindow
	c.decoder.Account, c.encoder.Account = rc, rc
	rc.SetAutoPause(false)
	rc.SetIdleTimeout(0)
	if rc.Paused() {
		rc.ResumeRead()
	}
	settings = append(settings,
		frame.Setting{ID: frame.InitialWindowSize, Value: uint32(c.firstWindow())},
		frame.Setting{ID: frame.MaxHeaderListSize, Value: uint32(c.decoder.Limits.List())})
	c.out = frame.AppendSettings(append(c.out[:0], start...), settings...)
	_ = c.write(frame.AppendWindowUpdate(c.out, 0, connWindow-frame.DefaultWindow)) // OnClose follows a failure.
}

// newStream opens the stream with the given number, which is higher than any before.
func (c *conn) newStream(id uint32) *h2stream {
	var s *h2stream
	if n := len(c.spare) - 1; n >= 0 {
		s, c.spare = c.spare[n], c.spare[:n]
	} else {
		s = new(h2stream)
	}
	*s = h2stream{conn: c, id: id, window: c.streamWindow, credit: quantum}
	s.inflow.size, s.inflow.open = c.firstWindow(), c.firstWindow()
	c.lastID = id
	c.streams.add(s)
	return s
}

// neverOpened reports whether a stream is one that RFC 9113 calls idle. There is no push, so no stream is even.
func (c *conn) neverOpened(id uint32) bool { return id > c.lastID || id%2 == 0 }

// eachStream calls fn for the streams that are open now, in order. fn may open and close any.
func (c *conn) eachStream(fn func(*h2stream)) {
	for _, id := range c.streams.numbers() {
		if s := c.streams.get(id); s != nil {
			fn(s)
		}
	}
}

// becameIdle follows the end of the last stream.
func (c *conn) becameIdle() {
	if c.last {
		c.close(nil)
		return
	}
	c.idleSince = c.heardAt
	if !c.reading {
		c.idleSince = c.now()
	}
	if c.lastID == 1 { // Many connections never have a second stream.
		c.encoder.Trim()
	}
	c.wakeBy(c.idleSince + min(trimAfter, c.idleTimeout))
}

// fail ends the connection because of what the peer has done.
func (c *conn) fail(why *frame.Error) {
	if !c.ended {
		c.sendGoAway(why.Code, why.Reason)
		c.close(why)
	}
}

// sendGoAway tells the peer which of its streams were accepted. A server opens none.
func (c *conn) sendGoAway(code frame.Code, reason string) {
	_ = c.write(frame.AppendGoAway(c.out[:0], c.lastAccepted, code, reason)) // The connection is ending anyway.
}

// close delivers what has been written, and closes the connection. Streams that are left are lost with cause.
func (c *conn) close(cause error) {
	_ = c.rc.Close() // It may have failed already.
	c.end(cause)
}

// OnClose implements [reactor.Handler].
func (c *conn) OnClose(_ *reactor.Conn, err error) { c.end(err) }

func (c *conn) end(cause error) {
	if c.ended || c.rc == nil {
		return
	}
	c.ended = true
	if c.timer != nil {
		c.timer.Stop()
	}
	c.takeFragments()
	c.role.onEnded()
	c.eachStream(func(s *h2stream) { c.role.lost(s, cause) })
}

func (c *conn) now() time.Duration { return time.Since(c.born) }

// after adds a timeout, which may be [stream.Never], to a time.
func after(t, timeout time.Duration) time.Duration { return t + min(timeout, stream.Never-t) }

// wakeBy sees to it that onTimer runs by the given time. A connection has this one timer, which is only ever brought
// forward, and works out what is due when it fires. So a stream that never waits touches no timer.
func (c *conn) wakeBy(due time.Duration) {
	if due >= c.timerDue || c.ended {
		return
	}
	c.timerDue = due
	if c.timer == nil {
		c.timer = c.rc.Expect(due-c.now(), c.onTimer)
	} else {
		c.timer.Reset(due - c.now())
	}
}

func (c *conn) onTimer() {
	now, next := c.now(), stream.Never
	c.timerDue = stream.Never
	c.eachStream(func(s *h2stream) {
		if deadline := c.role.deadline(s, now); deadline <= now {
			c.role.expire(s)
		} else {
			next = min(next, deadline)
		}
	})
	switch trimAt := c.idleSince + trimAfter; {
	case c.ended:
		return
	case c.streams.live > 0:
		next = max(next, now+time.Duration(c.streams.live)*restPerStream)
	case trimAt > now:
		next = trimAt
	default:
		c.trim()
	}
	c.wakeBy(min(next, c.role.onTime(now)))
}

// trim frees what an idle connection does not need.
func (c *conn) trim() {
	c.decoder.Trim()
	c.encoder.Trim()
	c.streams, c.due = streamTable{}, nil
	if len(c.lingering) == 0 {
		c.lingering = nil
	}
}

// A streamTable holds the open streams in the order of their numbers.
type streamTable struct {
	entries []tableEntry
	live    int
}

// A tableEntry outlasts its stream until such entries are the majority, so that removing one moves no other.
type tableEntry struct {
	id     uint32
	stream *h2stream
}

func (t *streamTable) add(s *h2stream) {
	t.entries = append(t.entries, tableEntry{s.id, s})
	t.live++
}

// find returns the place of the first entry whose number is id or higher.
func (t *streamTable) find(id uint32) int {
	low, high := 0, len(t.entries)
	for low < high {
		if middle := (low + high) / 2; t.entries[middle].id < id {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// get returns nil for a stream that is not open.
func (t *streamTable) get(id uint32) *h2stream {
	if i := t.find(id); i < len(t.entries) && t.entries[i].id == id {
		return t.entries[i].stream
	}
	return nil
}

func (t *streamTable) remove(id uint32) {
	t.entries[t.find(id)].stream = nil
	t.live--
	switch {
	case t.live == 0:
		t.entries = t.entries[:0]
	case len(t.entries) > 2*t.live+8:
		t.entries = slices.DeleteFunc(t.entries, func(e tableEntry) bool { return e.stream == nil })
	}
}

func (t *streamTable) numbers() []uint32 {
	ids := make([]uint32, 0, t.live)
	for _, e := range t.entries {
		if e.stream != nil {
			ids = append(ids, e.id)
		}
	}
	return ids
}
