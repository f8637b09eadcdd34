package rig

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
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
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	d := &Delay{Addr: listener.Addr().String(), oneWay: roundTrip / 2}
	var running sync.WaitGroup
	var conns []net.Conn
	accepted := make(chan struct{})
	go func() {
		defer close(accepted)
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", addr)
			if err != nil {
				_ = client.Close()
				continue
			}
			conns = append(conns, client, server)
			running.Go(func() { d.carry(server, client) })
			running.Go(func() { d.carry(client, server) })
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepted
		for _, c := range conns {
			_ = c.Close()
		}
		running.Wait()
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
