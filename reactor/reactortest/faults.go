package reactortest

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"
)

// Faults says what goes wrong on a test's network. Each chance is from 0, never, to 1, always.
// Whatever the fields say, packets take up to 100 µs to arrive, and the goroutines of a loop as
// long to start. So a Seed alone already picks one order of events out of many.
type Faults struct {
	// Seed decides every choice. The same seed makes the same choices.
	Seed uint64
	// SplitReads is the chance that a packet is cut in two, and so on for its second
	// part. The parts arrive one after the other.
	SplitReads float64
	// ShortWrites is the chance that the kernel takes only part of what a loop sends, or none.
	ShortWrites float64
	// MaxDelay is the most that is added to the time that a packet takes. Bytes keep their order.
	MaxDelay time.Duration
	// Resets is the chance, for each packet, that the connection is reset instead, at both ends.
	Resets float64
	// AcceptErrors is the chance that a loop's accept fails: with EMFILE, which leaves the client
	// waiting, or with ECONNABORTED, which resets it. These errors do not fail the test.
	AcceptErrors float64

	// Loss is the chance that a datagram never arrives.
	Loss float64
	// Duplicate is the chance that a datagram which is not lost arrives twice.
	Duplicate float64
	// Reorder is the chance that a datagram is held back for up to 100 ms, so that later ones overtake it.
	// The others of one sender keep their order.
	Reorder float64
}

// jitter bounds the delay that every packet and goroutine has once there are faults.
const jitter = 100 * time.Microsecond

// longestDetour bounds the further delay of a datagram that is reordered.
const longestDetour = 100 * time.Millisecond

// Inject turns on faults for the network of t, and logs them, so that a test that fails shows its
// seed. Call it before the test makes its first loop, listener or connection.
func Inject(t testing.TB, f Faults) {
	t.Helper()
	for _, chance := range []float64{f.SplitReads, f.ShortWrites, f.Resets, f.AcceptErrors, f.Loss, f.Duplicate, f.Reorder} {
		if !(chance >= 0 && chance <= 1) {
			t.Fatalf("reactortest: a chance must be from 0 to 1, not %v", chance)
		}
	}
	if f.MaxDelay < 0 {
		t.Fatalf("reactortest: MaxDelay must not be negative, and is %v", f.MaxDelay)
	}
	n := networkOf(t)
	n.Lock()
	defer n.Unlock()
	if n.loops > 0 || n.test.sockets > 0 {
		t.Fatalf("reactortest: Inject must come before New, Listen and Dial")
	}
	n.faults = &f
	t.Logf("reactortest: seed %d; replay with Faults%+v", f.Seed, f)
}

// luck makes the choices of one socket, listener or loop. Each has its own, so that none
// depends on how often another has chosen. The zero luck has no faults.
type luck struct {
	Faults
	rand *rand.Rand
}

func (n *network) newLuck(id uint64) luck {
	if n.faults == nil {
		return luck{}
	}
	return luck{*n.faults, rand.New(rand.NewPCG(n.faults.Seed, id))}
}

func (l *luck) happens(chance float64) bool { return chance > 0 && l.rand.Float64() < chance }

func (l *luck) upTo(limit time.Duration) time.Duration {
	if l.rand == nil || limit == 0 {
		return 0
	}
	return time.Duration(l.rand.Int64N(int64(limit)))
}

func (l *luck) packetDelay() time.Duration { return l.upTo(jitter) + l.upTo(l.MaxDelay) }

// copies returns how many times a datagram arrives.
func (l *luck) copies() int {
	switch {
	case l.happens(l.Loss):
		return 0
	case l.happens(l.Duplicate):
		return 2
	}
	return 1
}

// part returns from 1 to size. It favours the first few bytes, where headers are.
func (l *luck) part(size int) int {
	if l.happens(0.5) {
		size = min(size, 8)
	}
	return 1 + l.rand.IntN(size)
}

func (l *luck) packetSize(size int) int {
	if l.happens(l.SplitReads) {
		return l.part(size)
	}
	return size
}

func (l *luck) writeSize(size int) int {
	switch {
	case size == 0 || !l.happens(l.ShortWrites):
		return size
	case l.happens(0.25):
		return 0
	}
	return l.part(size)
}

func (l *luck) acceptError() syscall.Errno {
	switch {
	case !l.happens(l.AcceptErrors):
		return 0
	case l.happens(0.5):
		return syscall.EMFILE
	}
	return syscall.ECONNABORTED
}
