package crew

import (
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// dealers is how many of the listeners watch the socket: two, so that one loop
	// which is stuck shuts nobody out, and no more, as a client wakes them all.
	dealers = 2
	// mostWaiting is how many clients may be on their way to one loop. A loop that is further behind is passed over.
	mostWaiting = 256
)

// A table is the listeners, of type L, that the loops of a group have on one socket.
// Whichever accepts a client deals it to the next in turn.
type table[L any] struct {
	seats  []*Seat[L]
	evicts atomic.Bool

	mu      sync.Mutex
	next    int
	stalled bool // a dealer has stopped watching the socket, as no seat had room
}

// A Seat is one listener's part in the dealing. Any goroutine may call its methods.
type Seat[L any] struct {
	Listener L
	table    *table[L]
	maxConns int // 0 for no limit

	// Guarded by table.mu.
	conns   int // including those that are waiting
	waiting int // dealt to this seat, and not yet seen by its loop
}

// NewSeat returns the first seat for a socket.
func NewSeat[L any](listener L, maxConns int) *Seat[L] {
	return (&Seat[L]{table: new(table[L])}).Add(listener, maxConns)
}

// Add returns another seat for the socket of s. No loop may be using the seats meanwhile.
func (s *Seat[L]) Add(listener L, maxConns int) *Seat[L] {
	added := &Seat[L]{Listener: listener, table: s.table, maxConns: maxConns}
	s.table.seats = append(s.table.seats, added)
	return added
}

// IsDealer reports whether the seat's listener is to watch the socket.
func (s *Seat[L]) IsDealer() bool { return slices.Index(s.table.seats, s) < dealers }

// Next returns the seat that follows s. The first follows the last.
func (s *Seat[L]) Next() *Seat[L] {
	seats := s.table.seats
	return seats[(slices.Index(seats, s)+1)%len(seats)]
}

// Deal calls accept, which reports whether it has taken a client, and returns the seat that is to serve that.
// It returns nil if there is no client, or no seat has room. In the latter case accept is told so.
//
// A loop that is shutting down keeps the client if it can, because another loop may have stopped already.
func (s *Seat[L]) Deal(shuttingDown bool, accept func(room bool) bool) (to *Seat[L]) {
	t := s.table
	t.mu.Lock()
	defer t.mu.Unlock()
	turn, room := s.nextTurn(shuttingDown)
	t.stalled = t.stalled || !room
	accepted := accept(room)
	if accepted && room {
		to, t.next = t.seats[turn], turn+1
		to.conns++
		to.waiting++
	}
	return to
}

// nextTurn passes over seats that are full, and if it can over those that are behind.
func (s *Seat[L]) nextTurn(shuttingDown bool) (turn int, found bool) {
	t := s.table
	for i := range t.seats {
		i = (t.next + i) % len(t.seats)
		other := t.seats[i]
		if other.maxConns > 0 && other.conns >= other.maxConns {
			continue
		}
		if other == s || other.waiting < mostWaiting && !shuttingDown {
			return i, true
		}
		turn, found = i, true
	}
	return turn, found
}

// Arrived says that a client which was dealt to s has reached its loop.
func (s *Seat[L]) Arrived() {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	s.waiting--
}

// Left says that one of the seat's clients has gone. It returns the dealers that must watch the socket again.
func (s *Seat[L]) Left() (stalled []*Seat[L]) {
	t := s.table
	t.mu.Lock()
	defer t.mu.Unlock()
	s.conns--
	if t.stalled {
		t.stalled, stalled = false, t.seats[:min(dealers, len(t.seats))]
	}
	return stalled
}

// AllowEviction notes that a connection of this seat is willing to make room for a new client.
func (s *Seat[L]) AllowEviction() {
	if !s.table.evicts.Load() { // a load costs far less than a store
		s.table.evicts.Store(true)
	}
}

// MayEvict reports whether AllowEviction has been called for any seat of the socket.
func (s *Seat[L]) MayEvict() bool { return s.table.evicts.Load() }
