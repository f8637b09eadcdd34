package reactor

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	// dealers is how many of a table's listeners watch the socket: two, so that
	// one loop that is stuck shuts nobody out, and no more, as a client wakes them all.
	dealers = 2
	// mostDealt is how many clients may be waiting for one loop. A loop that is further behind misses its turns.
	mostDealt = 256
)

// A table is the listeners that the loops of a group have on one socket. Whichever accepts
// a client deals it to the next in turn.
type table struct {
	seats  []*seat
	evicts atomic.Bool // a connection of one of them has been evictable

	mu      sync.Mutex
	next    int
	stalled bool // a dealer has stopped watching, as no seat had room
}

type seat struct {
	table    *table
	listener *Listener
	// Guarded by table.mu.
	conns   int // including those that are waiting
	waiting int
}

// Share implements seam.Insides.
func (*insides) Share(original seam.Listener, adopt func(net.Listener) (seam.Listener, error)) (seam.Listener, error) {
	first := original.(*Listener)
	adopted, err := adopt(lentListener{first: first})
	if err != nil {
		return nil, err
	}
	ln := adopted.(*Listener)
	ln.shared = first.shared
	if first.seat == nil {
		new(table).add(first)
	}
	if first.seat.table.add(ln); len(first.seat.table.seats) > dealers {
		ln.origin.loop.report(ln.origin.loop.setInterest(ln.fd, 0))
	}
	return ln, nil
}

func (t *table) add(ln *Listener) {
	ln.seat = &seat{table: t, listener: ln}
	t.seats = append(t.seats, ln.seat)
}

// A lentListener is as much of a net.Listener as adopting needs.
type lentListener struct {
	net.Listener // nil
	first        *Listener
}

func (ln lentListener) Addr() net.Addr { return ln.first.addr }

func (ln lentListener) SyscallConn() (syscall.RawConn, error) {
	return ln.first.origin.loop.driver.RawConn(ln.first.fd), nil
}

// acceptOne is Listener.acceptOne for a table.
func (s *seat) acceptOne(mayWait bool) error {
	ln := s.listener
	l := ln.origin.loop
	fd, peer, to, err := s.take(mayWait)
	switch {
	case err != nil:
		return err
	case to == nil:
		ln.refuse(fd)
	case to == s:
		s.admit(fd, peer)
	default:
		ln.retryDelay = 0
		client, theirs := l.driver.Detach(fd), to.listener.origin.loop
		if !theirs.post(fromHelper, func() { to.admit(client.AttachTo(theirs.driver), peer) }) {
			l.driver.CloseSocket(client.AttachTo(l.driver), true) // that loop is closed, and its places with it
		}
	}
	return nil
}

// take accepts a client, and keeps a place for it at the seat that it returns, if any has room.
func (s *seat) take(mayWait bool) (fd int, peer netip.AddrPort, to *seat, err error) {
	t, ln := s.table, s.listener
	t.mu.Lock()
	defer t.mu.Unlock()
	turn, found := s.nextTurn()
	if !found && mayWait {
		t.stalled = true
		return -1, peer, nil, errNoRoom
	}
	if fd, peer, err = ln.origin.loop.driver.Accept(ln.fd, &ln.options); err == nil && found {
		to, t.next = t.seats[turn], turn+1
		to.conns++
		to.waiting++
	}
	return fd, peer, to, err
}

// nextTurn passes over seats that are full, and if it can over those that are behind.
func (s *seat) nextTurn() (turn int, found bool) {
	t := s.table
	for i := range t.seats {
		i = (t.next + i) % len(t.seats)
		other := t.seats[i]
		if limit := other.listener.maxConns; limit > 0 && other.conns >= limit {
			continue
		}
		// The shutdown may be because another loop has stopped.
		if other == s || other.waiting < mostDealt && !s.listener.origin.loop.shutdown.active {
			return i, true
		}
		turn, found = i, true
	}
	return turn, found
}

// admit serves a client that has a place, also if the listener has closed meanwhile.
func (s *seat) admit(fd int, peer netip.AddrPort) {
	s.table.mu.Lock()
	s.waiting--
	s.table.mu.Unlock()
	if l := s.listener.origin.loop; l.refusal() != nil {
		l.driver.CloseSocket(fd, true)
		s.left()
	} else if !s.listener.admit(fd, peer) {
		s.left()
	}
}

// left frees a place.
func (s *seat) left() {
	t := s.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.conns--; t.stalled {
		t.stalled = false
		for _, dealer := range t.seats[:dealers] {
			dealer.listener.origin.loop.post(fromHelper, dealer.listener.watchAgain)
		}
	}
}

// askNextToEvict passes a request for room round the table, until a seat has made some or it is back at asker.
func (s *seat) askNextToEvict(asker *seat) {
	seats := s.table.seats
	next := seats[(slices.Index(seats, s)+1)%len(seats)]
	if next == asker {
		return
	}
	next.listener.origin.loop.post(fromHelper, func() {
		if !next.listener.evictOne() {
			next.askNextToEvict(asker)
		}
	})
}
