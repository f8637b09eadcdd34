package h2

import (
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/internal/socket"
)

// Streams share the connection's queue and its window. Whatever is queued is ahead of every later reply, so DATA
// stops when the connection is full, and the rest waits with the senders. While others are waiting, a stream may
// send one quantum, and then goes to the back.
const (
	quantum = frame.MaxPayload
	// maxUnsentInKernel is how much the kernel may hold that it has not begun to send, where it can be told so.
	maxUnsentInKernel = 64 << 10
)

// turns are the streams that wait for the connection. One that lacks only a window of its own is in no list.
type turns struct {
	heads waitList // need room in the queue and no window: to send a head, or to close
	light waitList // have some of their quantum left, as a small reply does
	heavy waitList // have used it up

	heavyFirst    bool // in the next round
	kernelLimited bool
}

func (t *turns) contended() bool {
	return t.heads.first != nil || t.light.first != nil || t.heavy.first != nil
}

// A waitList is a queue of streams, linked through them.
type waitList struct{ first, last *h2stream }

func (s *h2stream) waitIn(list *waitList) {
	if s.list == list {
		return
	}
	s.stopWaiting()
	s.list, s.prev = list, list.last
	if s.prev == nil {
		list.first = s
	} else {
		s.prev.next = s
	}
	list.last = s
}

func (s *h2stream) stopWaiting() {
	list := s.list
	if list == nil {
		return
	}
	if s.prev == nil {
		list.first = s.next
	} else {
		s.prev.next = s.next
	}
	if s.next == nil {
		list.last = s.prev
	} else {
		s.next.prev = s.prev
	}
	s.list, s.prev, s.next = nil, nil, nil
}

// room returns how much the stream's next DATA frame may hold, if it is written behind ahead other bytes.
func (s *h2stream) room(ahead int) int {
	c := s.conn
	if c.rc.Full() {
		return 0
	}
	room := min(s.window, c.window, frame.MaxPayload)
	if c.turns.contended() {
		room = min(room, s.credit)
	}
	// A queue whose limit is close to its high mark may not have room for a whole frame.
	return max(min(room, max(c.maxQueued-c.rc.Queued()-ahead-frame.HeaderSize, 1)), 0)
}

// spend follows a DATA frame with n bytes.
func (s *h2stream) spend(n int) {
	c := s.conn
	s.window, c.window, s.credit = s.window-n, c.window-n, max(s.credit-n, 0)
	s.taken, s.takenUpTo = s.taken+int64(n), c.written
	s.wantsReady = false
	c.strain.Ease()
	c.strain.ExpectUpdates(n)
}

// Ready implements [stream.Stream]. A link's head never waits, since streams must open in the order of their numbers.
func (s *h2stream) Ready() bool {
	c := s.conn
	if s.cut || c.isLink || !c.rc.Full() {
		return !s.cut
	}
	s.waitIn(&c.turns.heads)
	return false
}

// Full implements [stream.Stream].
func (s *h2stream) Full() bool {
	if !s.writable() {
		return s.receiver != nil && !s.endSent
	}
	full := s.room(0) == 0
	if full {
		s.wait()
	}
	return full
}

// wait has OnReady follow when the stream may send DATA again.
func (s *h2stream) wait() {
	if !s.wantsReady {
		s.wantsReady = true
		s.restartClock()
	}
	s.queueForTurn()
}

// restartClock notes that the stream's wait for the peer begins now.
func (s *h2stream) restartClock() {
	c := s.conn
	s.since = c.now()
	c.wakeBy(c.role.deadline(s, s.since))
}

func (s *h2stream) queueForTurn() {
	switch t := &s.conn.turns; {
	case s.list != nil || s.window <= 0 || !s.wantsReady:
	case s.credit > 0:
		s.waitIn(&t.light)
	default:
		s.waitIn(&t.heavy)
	}
}

// widen changes the stream's window, and reports whether that is still within its bounds.
func (s *h2stream) widen(change int) bool {
	if change > 0 && s.window > frame.MaxWindow-change {
		return false
	}
	s.window += change
	if change > 0 && s.window > 0 {
		s.since = s.conn.heardAt
		s.queueForTurn()
	}
	return true
}

func (c *conn) widen(increment int) *frame.Error {
	switch {
	case increment == 0:
		return errNoIncrement
	case c.window > frame.MaxWindow-increment:
		return frame.ErrWindowSize
	}
	c.window += increment
	c.movedAt = c.heardAt
	return nil
}

// OnDrain implements [reactor.Handler].
func (c *conn) OnDrain(rc *reactor.Conn) {
	if !c.turns.kernelLimited {
		c.turns.kernelLimited = true
		// The kernel would otherwise take megabytes of one reply, behind which all later ones would wait.
		if raw, err := rc.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { socket.LimitUnsent(fd, maxUnsentInKernel) }) // A connection in memory has no kernel.
		}
	}
	c.movedAt = c.now()
	c.strain.Drained()
	c.giveTurns()
}

// giveTurns wakes waiting streams until the connection has no more room. Small replies go first, but every other
// round begins with a large one, so that they cannot starve it.
func (c *conn) giveTurns() {
	t := &c.turns
	if !t.contended() || c.rc.Full() {
		return
	}
	t.heavyFirst = !t.heavyFirst
	for heavyFirst := t.heavyFirst; !c.ended && !c.rc.Full(); heavyFirst = false {
		s := t.next(heavyFirst, c.window > 0)
		if s == nil {
			return
		}
		if s.list == &t.heavy {
			s.credit = quantum
		}
		s.stopWaiting()
		s.wantsReady = false
		switch {
		case s.endSent:
			s.close(nil)
		case !s.cut:
			s.receiver.OnReady()
		}
	}
}

func (t *turns) next(heavyFirst, hasWindow bool) *h2stream {
	switch {
	case hasWindow && heavyFirst && t.heavy.first != nil:
		return t.heavy.first
	case !hasWindow || t.heads.first != nil:
		return t.heads.first
	case t.light.first != nil:
		return t.light.first
	}
	return t.heavy.first
}
