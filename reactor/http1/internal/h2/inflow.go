package h2

import (
	"bytes"
	"cmp"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/internal/buffer"
)

// The connection's window comes back as soon as data arrives, whatever becomes of that. So no stream can use it up
// for the others, and no way of dropping data can leak it. What bounds our memory is each stream's own window, which
// comes back only as the receiver takes the data. That window starts small, and grows while the round trip is what
// holds the peer back.
const (
	connWindow = 32 << 20
	// connWindowStep is how much of the connection's window is given back at a time.
	connWindowStep = 128 << 10

	// A link's first window is the smaller, as a proxy holds that much for each client that has stalled.
	firstServedWindow, firstLinkWindow = 256 << 10, 128 << 10
	largestWindow                      = 4 << 20
	// maxGrownWindows is how much the windows of one connection's streams may grow, together.
	maxGrownWindows = 16 << 20
	// windowPerMillisecond of round trip is enough for 2 Gbit/s, so a near peer is never given much.
	windowPerMillisecond = 512 << 10
)

// An inflow is the body that arrives on a stream.
type inflow struct {
	expected int64 // how much more the head has announced, or message.UnknownLength

	size      int           // of the window
	open      int           // how much of that the peer may still send
	owed      int           // how much of it the receiver has taken, and the peer is yet to be told of
	updatedAt time.Duration // when it was last told

	backlog  buffer.Queue // what has arrived, and waits for the receiver
	trailers message.Fields
	charged  int // for those two
	payer    *reactor.Conn

	paused   bool
	endWaits bool // the end is behind the backlog
	discards bool // the request has been refused, so its body goes nowhere
	isDue    bool // the stream is in conn.due
}

func (c *conn) firstWindow() int {
	if c.isLink {
		return firstLinkWindow
	}
	return firstServedWindow
}

func (c *conn) returnConnWindow(n int) {
	c.owedWindow += n
	if c.owedWindow >= connWindowStep {
		c.sendControl(frame.AppendWindowUpdate(c.out[:0], 0, c.owedWindow))
		c.owedWindow = 0
	}
}

// waits reports whether something has arrived that the receiver has not been given.
func (in *inflow) waits() bool { return in.backlog.Len() > 0 || in.endWaits }

// arrive gives a piece of the body to the receiver, or keeps it until that wants it.
func (s *h2stream) arrive(piece []byte, end bool, trailers message.Fields) {
	c, in := s.conn, &s.inflow
	s.endHeard = end
	if in.expected > 0 {
		in.expected -= int64(len(piece))
	}
	if c.isLink && len(piece) > 0 {
		s.since, c.pings = c.heardAt, 0
	}
	switch {
	case in.discards:
		s.took(len(piece))
	case in.paused || in.waits():
		in.backlog.Write(&c.pool, piece)
		in.endWaits, in.trailers = end, bytes.Clone(trailers)
		s.chargeInflow()
	default:
		s.deliver(piece, end, trailers)
	}
}

func (s *h2stream) deliver(piece []byte, end bool, trailers message.Fields) {
	c, id := s.conn, s.id
	if end {
		s.receiver.OnEnd(piece, trailers)
	} else if len(piece) > 0 {
		s.receiver.OnBody(piece)
	}
	switch {
	case !s.is(id):
	case end:
		c.role.delivered(s)
	default:
		c.fed = id
		s.took(len(piece))
	}
}

// took gives the peer back the window for what the receiver has taken, when that is half of it.
func (s *h2stream) took(n int) {
	c, in := s.conn, &s.inflow
	in.owed += n
	if in.owed < in.size/2 || in.paused || s.endHeard || s.cut {
		return
	}
	increment := in.owed + s.resizeWindow()
	in.open, in.owed = in.open+increment, 0
	if increment > 0 {
		c.sendControl(frame.AppendWindowUpdate(c.out[:0], s.id, increment))
	}
}

// resizeWindow doubles a window of which half was used within two round trips, and halves one that lasts much longer.
func (s *h2stream) resizeWindow() (change int) {
	c, in := s.conn, &s.inflow
	now, roundTrip := c.now(), c.roundTrip
	if !c.acked {
		roundTrip = now // It is at least that.
	}
	switch lasted := now - in.updatedAt; {
	case in.updatedAt == 0:
	case lasted < 2*roundTrip:
		useful := int(min(int64(min(roundTrip, time.Second))*windowPerMillisecond/int64(time.Millisecond), largestWindow))
		change = max(min(in.size, useful-in.size, maxGrownWindows-c.grownWindows), 0)
	case lasted > 16*roundTrip:
		change = -min(in.size/2, in.size-c.firstWindow())
	}
	in.updatedAt = now
	in.size += change
	c.grownWindows += change
	return change
}

// SetReading implements [stream.Stream].
func (s *h2stream) SetReading(on bool) {
	in := &s.inflow
	if s.receiver == nil || in.paused != on {
		return
	}
	in.paused = !on
	if in.paused {
		return
	}
	if s.conn.isLink {
		s.restartClock()
	}
	if in.waits() || s.cut {
		s.deliverSoon()
	} else {
		s.took(0)
	}
}

// deliverSoon has deliverWaiting called when the running callback has returned.
func (s *h2stream) deliverSoon() {
	c := s.conn
	if s.inflow.isDue {
		return
	}
	s.inflow.isDue = true
	c.due = append(c.due, s.id)
	if len(c.due) == 1 {
		c.rc.Loop().NextTick(c.deliverDue)
	}
}

func (c *conn) deliverDue() {
	due := c.due
	c.due = nil
	for _, id := range due {
		if s := c.streams.get(id); s != nil {
			s.inflow.isDue = false
			s.deliverWaiting()
			c.catchUp()
		}
	}
}

// deliverWaiting gives the receiver the backlog, and then the error that has waited behind it.
func (s *h2stream) deliverWaiting() {
	c, in, id := s.conn, &s.inflow, s.id
	for s.is(id) && !in.paused && in.waits() {
		var piece []byte
		if in.backlog.Len() > 0 {
			// The chunk goes back to the pool, but only the arrival of more could write to it.
			piece = in.backlog.Front()
			in.backlog.Discard(&c.pool, len(piece))
		}
		var trailers message.Fields
		end := in.endWaits && in.backlog.Len() == 0
		if end {
			trailers, in.trailers, in.endWaits = in.trailers, nil, false
		}
		s.chargeInflow()
		s.deliver(piece, end, trailers)
	}
	if s.is(id) && s.failure != nil && !in.waits() {
		s.close(s.failure)
	}
}

func (s *h2stream) chargeInflow() {
	in := &s.inflow
	if in.payer == nil {
		in.payer = s.conn.rc
		if r, ok := s.receiver.(stream.Sponsored); ok {
			in.payer = cmp.Or(r.Sponsor(), in.payer)
		}
	}
	held := in.backlog.Cap() + cap(in.trailers)
	in.payer.Charge(held - in.charged)
	in.charged = held
}

// dropInflow frees what is waiting for the receiver, and the window's growth.
func (s *h2stream) dropInflow() {
	c, in := s.conn, &s.inflow
	c.grownWindows -= in.size - c.firstWindow()
	in.size = c.firstWindow()
	if in.waits() {
		in.backlog.Discard(&c.pool, in.backlog.Len())
		in.trailers, in.endWaits = nil, false
		s.chargeInflow()
	}
}
