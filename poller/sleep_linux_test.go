package poller

import (
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A leaseRig is a poller that has events whenever the test wants them.
type leaseRig struct {
	rig
	backend    *backend
	ours, peer *end
}

func newLeaseRig(t *testing.T, processors int) leaseRig {
	before := runtime.GOMAXPROCS(processors)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	p, err := New()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	r := leaseRig{rig: rig{p, t}, backend: &p.backend}
	r.ours, r.peer = socketPair(t)
	r.add(r.ours.fd, 1, Read)
	return r
}

func (r leaseRig) message() {
	r.peer.send("x")
	r.next()
	r.ours.receive()
}

func (r leaseRig) trafficUntil(what string, done func() bool) {
	r.t.Helper()
	for giveUp := time.Now().Add(patience); !done(); r.message() {
		require.True(r.t, time.Now().Before(giveUp), "it never happened: %s", what)
	}
}

// takeLease returns at the start of a term.
func (r leaseRig) takeLease() {
	l := &r.backend.lease
	r.trafficUntil("a lease", func() bool {
		l.pausedUntil = time.Time{}
		return l.held && l.terms > 0 && l.waits == 1
	})
}

func TestSteadyTrafficTakesALeaseAndSilenceEndsIt(t *testing.T) {
	for _, processors := range []int{1, 2} {
		r := newLeaseRig(t, processors)
		r.takeLease()
		deadline := time.Now().Add(2 * leaseLimit)
		assert.Empty(t, r.waitUntil(deadline))
		assert.False(t, time.Now().Before(deadline), "the end of the lease ended the wait")
		assert.False(t, r.backend.lease.held)

		time.AfterFunc(time.Millisecond, func() { r.peer.send("x") })
		assert.Len(t, r.waitUntil(time.Time{}), 1, "the gate is open again")
		r.ours.receive()
		assert.False(t, r.backend.alarm.isSet(), "nothing will wake an idle poller")
	}
}

func TestSparseTrafficTakesNoLease(t *testing.T) {
	r := newLeaseRig(t, 1)
	for range 3 * steadyWaits {
		r.message()
		require.False(t, r.backend.lease.held)
		r.waitUntil(time.Now().Add(time.Millisecond))
	}
}

func TestDeadlineAndWakeEndAWaitUnderALease(t *testing.T) {
	r := newLeaseRig(t, 1)
	// On a busy machine the lease may run out first, so this takes some attempts.
	r.trafficUntil("a wait that ended within its term", func() bool {
		r.takeLease()
		deadline := time.Now().Add(200 * time.Microsecond)
		require.Empty(t, r.waitUntil(deadline))
		require.False(t, time.Now().Before(deadline))
		return r.backend.lease.held && !r.backend.lease.termIsOver()
	})
	r.takeLease()
	require.NoError(t, r.Wake())
	r.requireWoken()
	r.message()
	assert.False(t, r.backend.lease.held, "a goroutine that wakes the poller gets the processor from then on")
}

func TestNewGoroutineEndsTheLease(t *testing.T) {
	r := newLeaseRig(t, 2)
	r.takeLease()
	for range 10 { // more than may be ending just now
		go func() { <-t.Context().Done() }()
	}
	r.message()
	assert.False(t, r.backend.lease.held)
	assert.Positive(t, r.backend.lease.pause)
}

func TestGoroutineThatTheCallerWokeRunsBeforeTheSleep(t *testing.T) {
	r := newLeaseRig(t, 1)
	jobs, done := make(chan int), atomic.Int32{}
	defer close(jobs)
	go func() {
		for range jobs {
			done.Add(1)
		}
	}()
	const rounds = 10
	prompt := 0
	for i := range int32(rounds) {
		r.takeLease()
		jobs <- 0
		if r.message(); done.Load() > i {
			prompt++
		}
	}
	assert.Greater(t, prompt, rounds/2) // now and then, the scheduler picks the yielding goroutine again
}

func TestGoroutineThatWaitsOnGosPollerEndsTheLease(t *testing.T) {
	r := newLeaseRig(t, 1)
	in, out, err := os.Pipe()
	require.NoError(t, err)
	defer in.Close()
	defer out.Close()
	const rounds = 10
	read := make(chan error, rounds)
	go func() {
		for range rounds {
			_, err := in.Read([]byte{0})
			read <- err
		}
	}()
	l, found := &r.backend.lease, 0
	for range rounds {
		r.takeLease()
		_, err := out.Write([]byte{0})
		require.NoError(t, err)
		l.since, l.waits, l.expected = l.since.Add(-leaseTerm), leastWaits, 0 // so the next wait is a review
		if r.message(); !l.held && l.inTheWay {
			found++
		}
		require.NoError(t, <-read)
	}
	assert.Greater(t, found, rounds/2) // the runtime's monitor may get there first, and let it run
}

func TestPauseGrowsWithEachFailureAndEndsWithASuccess(t *testing.T) {
	var l lease
	var pauses []time.Duration
	for _, terms := range []int{0, 1, 2, 3, 3, 3, 3, leastTerms, 0} {
		l.begin()
		l.terms, l.pausedUntil = terms, time.Now().Add(time.Hour)
		l.end()
		pauses = append(pauses, l.pause/time.Millisecond)
	}
	assert.Equal(t, []time.Duration{8, 32, 128, 512, 2048, 4000, 4000, 0, 8}, pauses)
}
