package reactortest

import (
	"cmp"
	"container/heap"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"
)

// networks holds the *network of each running test, by its testing.TB.
var networks sync.Map

// A network joins the loops and connections of one test. One end affects another only through
// an arrival, and whoever takes the lock first carries out those that are due, in a fixed order.
// With faults no arrival is for the present instant, so it does not matter who that is.
type network struct {
	mu sync.Mutex // guards the network and all of its drivers, listeners and sockets

	faults *Faults // nil: everything arrives at once

	arrivals arrivalQueue
	sent     uint64
	alarm    *time.Timer
	alarmAt  time.Time

	listeners     map[endpoint]*listener
	packetSockets map[endpoint]*packetSocket
	names         map[string][]netip.Addr
	blackholes    map[netip.Addr]bool

	test  host
	loops uint64
	held  []func() error // closes what the test was given
}

// A host is the test or one loop. Each numbers its own sockets and ports,
// so that the numbers do not depend on which of them ran first.
type host struct {
	id      uint64
	slot    slot
	sockets uint64
	ports   uint64
}

func (h *host) newSocketID() uint64 {
	h.sockets += 2 // the odd number is for the socket that accepts this one
	return h.id<<32 | h.sockets
}

func (h *host) newPort() uint16 {
	const first, count, spacing = 10000, 55000, 5000
	h.ports++
	return uint16(first + (h.id*spacing+h.ports)%count)
}

func networkOf(t testing.TB) *network {
	known, loaded := networks.LoadOrStore(t, &network{
		listeners:     map[endpoint]*listener{},
		packetSockets: map[endpoint]*packetSocket{},
		names:         map[string][]netip.Addr{"localhost": {loopback4, netip.IPv6Loopback()}},
		blackholes:    map[netip.Addr]bool{},
		test:          host{slot: testSlot},
	})
	n := known.(*network)
	if !loaded {
		t.Cleanup(func() {
			n.closeHeld()
			networks.Delete(t)
		})
	}
	return n
}

// closeHeld releases the goroutines that are blocked on the test's connections and listeners.
func (n *network) closeHeld() {
	n.Lock()
	held := n.held
	n.Unlock()
	for _, closeOne := range held {
		_ = closeOne() // the test may have closed it
	}
}

// Lock takes the network and brings it up to the present.
func (n *network) Lock() {
	n.mu.Lock()
	n.deliverDue()
}

// Unlock sees that what was sent meanwhile will arrive, and lets go of the network.
func (n *network) Unlock() {
	defer n.mu.Unlock()
	n.deliverDue()
	if len(n.arrivals) == 0 || n.arrivals[0].at.Equal(n.alarmAt) {
		return
	}
	n.alarmAt = n.arrivals[0].at
	if n.alarm == nil {
		n.alarm = time.AfterFunc(time.Until(n.alarmAt), n.catchUp)
		return
	}
	n.alarm.Reset(time.Until(n.alarmAt))
}

func (n *network) catchUp() {
	n.Lock()
	defer n.Unlock()
	n.alarmAt = time.Time{}
}

func (n *network) deliverDue() {
	for len(n.arrivals) > 0 && !n.arrivals[0].at.After(time.Now()) {
		heap.Pop(&n.arrivals).(arrival).deliver()
	}
}

// A slot is a nanosecond within each microsecond. With faults the test, the loops and each
// goroutine of a loop are woken in slots of their own. Virtual time moves only when every
// goroutine is blocked, so they take turns instead of racing.
type slot time.Duration

const (
	testSlot slot = iota + 1
	loopSlot
	connectSlot
	firstGoroutineSlot

	goroutineSlots = firstMemberSlot - firstGoroutineSlot
	// The loops of a group have a slot each, as they act on one another.
	firstMemberSlot = slot(time.Microsecond) - memberSlots
	memberSlots     = 64
)

// after returns the first instant of the slot that is later than t.
func (s slot) after(t time.Time) time.Time {
	at := t.Truncate(time.Microsecond).Add(time.Duration(s))
	if !at.After(t) {
		return at.Add(time.Microsecond)
	}
	return at
}

func (s slot) notBefore(t time.Time) time.Time { return s.after(t.Add(-1)) }

// schedule has deliver run, under the lock, as soon after earliest as the slot allows.
// It returns when that is.
func (n *network) schedule(earliest time.Time, s slot, rank uint64, deliver func()) time.Time {
	at := earliest
	if n.faults != nil {
		at = s.after(earliest)
	}
	n.sent++
	heap.Push(&n.arrivals, arrival{at, rank, n.sent, deliver})
	return at
}

type arrival struct {
	at      time.Time
	rank    uint64 // orders different senders within an instant
	serial  uint64 // orders one sender's
	deliver func()
}

type arrivalQueue []arrival

func (q arrivalQueue) Len() int      { return len(q) }
func (q arrivalQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *arrivalQueue) Push(a any)   { *q = append(*q, a.(arrival)) }

func (q arrivalQueue) Less(i, j int) bool {
	a, b := &q[i], &q[j]
	return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.rank, b.rank), cmp.Compare(a.serial, b.serial)) < 0
}

func (q *arrivalQueue) Pop() any {
	last := len(*q) - 1
	a := (*q)[last]
	(*q)[last] = arrival{}
	*q = (*q)[:last]
	return a
}

// An endpoint is an IP address and port or, if that is not valid, the path of a Unix socket.
type endpoint struct {
	tcp  netip.AddrPort
	path string
}

func (e endpoint) addr() net.Addr {
	if e.tcp.IsValid() {
		return net.TCPAddrFromAddrPort(e.tcp)
	}
	return &net.UnixAddr{Name: e.path, Net: "unix"}
}
