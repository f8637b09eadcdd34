package rig

import (
	"net"
	"sync"
	"testing"
	"time"
)

// A Delay relays TCP to a server as a long, wide network does: all that it is given arrives a fixed time later.
type Delay struct {
	// Addr is where clients connect.
	Addr string

	oneWay time.Duration

	mu   sync.Mutex
	peak int
}

// A parcel is what one read brought.
type parcel struct {
	data []byte
	due  time.Time
}

// NewDelay returns a relay to the server at addr that adds roundTrip to each exchange.
func NewDelay(t testing.TB, addr string, roundTrip time.Duration) *Delay {
	t.Helper()
	d := &Delay{oneWay: roundTrip / 2}
	d.Addr = forward(t, addr, func(client, server net.Conn) (up, down func()) {
		return func() { d.carry(server, client) }, func() { d.carry(client, server) }
	})
	return d
}

// PeakInFlight returns the most bytes that have been on their way at once, in one direction of one connection.
// A sender that waits for window can never have more on the way than its window.
func (d *Delay) PeakInFlight() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.peak
}

func (d *Delay) carry(to, from net.Conn) {
	defer to.Close()
	inFlight := 0
	count := func(change int) {
		d.mu.Lock()
		defer d.mu.Unlock()
		inFlight += change
		d.peak = max(d.peak, inFlight)
	}
	parcels := make(chan parcel, 1<<12)
	go func() {
		defer close(parcels)
		buffer := make([]byte, 256<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			count(n)
			parcels <- parcel{append([]byte(nil), buffer[:n]...), time.Now().Add(d.oneWay)}
		}
	}()
	for p := range parcels {
		time.Sleep(time.Until(p.due))
		count(-len(p.data))
		_, _ = to.Write(p.data) // If it fails, so does the other direction's read.
	}
}
