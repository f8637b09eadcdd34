package daemon

import (
	"context"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A building is a janitor with a make-believe heap, and a loop on virtual time
// that answers each byte from a client with that many MiB.
type building struct {
	t         *testing.T
	addr      string
	collected chan struct{}

	mu           sync.Mutex
	heap         heap
	churn        int64 // allocated between any two readings
	looks, frees int
}

type lavish struct{ reactor.BaseHandler }

func (lavish) OnData(c *reactor.Conn, data []byte) int {
	_, _ = c.Write(make([]byte, int(data[0])<<20))
	return 1
}

func withJanitor(t *testing.T, test func(*testing.T, *building)) {
	synctest.Test(t, func(t *testing.T) {
		b := &building{t: t, collected: make(chan struct{}, 1)}
		j := &janitor{readHeap: b.readHeap, giveBack: b.giveBack}
		loop := reactortest.New(t)
		j.watch(loop)
		ln, err := loop.Listen("tcp", "127.0.0.1:0", func() reactor.Handler { return lavish{} }, nil)
		require.NoError(t, err)
		b.addr = ln.Addr().String()
		var running sync.WaitGroup
		ctx, stop := context.WithCancel(t.Context())
		running.Go(func() { _ = loop.Run(ctx) })
		running.Go(func() { j.run(ctx, b.collected) })
		defer running.Wait()
		defer stop()
		test(t, b)
	})
}

func (b *building) readHeap() heap {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.looks++
	b.heap.allocated += b.churn
	return b.heap
}

func (b *building) giveBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.frees++
	b.heap.retained = b.heap.used
}

// set changes the heap, as happens without a collection.
func (b *building) set(retainedMiB, usedMiB, churnMiB int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.heap.retained, b.heap.used, b.churn = retainedMiB<<20, usedMiB<<20, churnMiB<<20
}

// pass lets time go by, and returns what the janitor did in it.
func (b *building) pass(d time.Duration) (looks, frees int) {
	time.Sleep(d)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	looks, frees, b.looks, b.frees = b.looks, b.frees, 0, 0
	return looks, frees
}

func (b *building) ask(mib byte) net.Conn {
	c, err := reactortest.Dial(b.t, "tcp", b.addr)
	require.NoError(b.t, err)
	_, err = c.Write([]byte{mib})
	require.NoError(b.t, err)
	synctest.Wait()
	return c
}

func (b *building) requireAsleep() {
	b.t.Helper()
	looks, _ := b.pass(time.Hour)
	require.Zero(b.t, looks)
}

func TestSmallHeapIsLeftAlone(t *testing.T) {
	withJanitor(t, func(t *testing.T, b *building) {
		b.set(20, 2, 0)
		notify(b.collected)
		looks, frees := b.pass(time.Minute)
		assert.Equal(t, 1, looks)
		assert.Zero(t, frees)
	})
}

func TestMemoryReturnsWhenTheBurstIsOver(t *testing.T) {
	withJanitor(t, func(t *testing.T, b *building) {
		b.set(300, 2, 100)
		notify(b.collected)
		for range 10 {
			require.NoError(t, b.ask(0).Close())
			_, frees := b.pass(time.Second)
			require.Zero(t, frees, "a heap that is hard at work would only be taken again")
		}
		b.set(300, 2, 0)
		_, frees := b.pass(2 * roundEvery)
		assert.Equal(t, 1, frees)
		b.requireAsleep()
	})
}

func TestMemoryReturnsWhenClientsLeaveAfterALongRest(t *testing.T) {
	for _, tc := range []struct {
		chargedMiB byte
		churnMiB   int64
	}{{12, 0}, {12, 100}, {0, 0}} {
		withJanitor(t, func(t *testing.T, b *building) {
			hoarder := b.ask(tc.chargedMiB)
			b.set(100, 100, 0)
			notify(b.collected)
			b.pass(time.Minute)
			b.requireAsleep()

			b.set(100, 2, tc.churnMiB)
			require.NoError(t, hoarder.Close())
			_, frees := b.pass(2 * roundEvery)
			assert.Equal(t, 1, frees, tc)
			b.requireAsleep()
		})
	}
}

func TestLargeHeapInUseIsNotCollectedOverAndOver(t *testing.T) {
	withJanitor(t, func(t *testing.T, b *building) {
		b.set(1000, 1000, 1)
		notify(b.collected)
		b.pass(time.Minute)
		for range 20 {
			visitor := b.ask(0)
			time.Sleep(5 * time.Second)
			require.NoError(t, visitor.Close())
			time.Sleep(5 * time.Second)
		}
		looks, frees := b.pass(0)
		assert.Greater(t, looks, 20)
		assert.Equal(t, 1, frees)
	})
}
