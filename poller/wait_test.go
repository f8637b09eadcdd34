package poller

import (
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWaitNeverEndsBeforeItsDeadline(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		for _, d := range []time.Duration{1, 20e3, 300e3, 999e3, 1001e3, 2500e3} {
			deadline := time.Now().Add(d)
			assert.Empty(t, p.waitUntil(deadline))
			assert.False(t, time.Now().Before(deadline), "a wait of %v", d)
		}
	})
}

// interrupt ends a wait for deadline early, by a wake-up that most often finds it asleep.
func (r rig) interrupt(deadline time.Time) {
	r.t.Helper()
	var waker sync.WaitGroup
	defer waker.Wait()
	waker.Add(1)
	time.AfterFunc(time.Millisecond, func() {
		defer waker.Done()
		assert.NoError(r.t, r.Wake())
	})
	assert.Empty(r.t, r.waitUntil(deadline))
}

func TestDistantDeadlineNeitherFailsNorDelaysANearOne(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		for _, deadline := range []time.Time{
			{}, time.Now().Add(time.Hour), time.Now().Add(math.MaxInt64), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		} {
			p.interrupt(deadline)
			p.requireQuiet()
		}
	})
}

func TestAbandonedDeadlineDoesNotEndALaterWait(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		abandoned := time.Now().Add(10 * time.Millisecond)
		p.interrupt(abandoned)
		p.poll() // on a busy machine the wake-up came too late

		later := abandoned.Add(10 * time.Millisecond)
		assert.Empty(t, p.waitUntil(later))
		assert.False(t, time.Now().Before(later))
	})
}

func TestInputEndsAWaitWithoutDeadline(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, peer := socketPair(t)
		p.add(ours.fd, 1, Read)
		p.interrupt(time.Now().Add(time.Hour))

		sent := make(chan struct{})
		time.AfterFunc(time.Millisecond, func() {
			defer close(sent)
			peer.send("x")
		})
		assert.Equal(t, []Event{{1, Readable}}, p.waitUntil(time.Time{}))
		<-sent
	})
}

func TestPollAllocatesNothing(t *testing.T) {
	p, events := newPoller(t), make([]Event, 4)
	ours, _ := socketPair(t)
	require.NoError(t, p.Add(ours.fd, 1, Read))
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		for _, interest := range []Interest{Write, Read} {
			_ = p.Modify(ours.fd, 1, interest)
			_, _ = p.Poll(events)
		}
	}))
}

func TestEarlyWakeUpsEndOneWait(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		for range 2 {
			for range 1000 {
				require.NoError(t, p.Wake())
			}
			p.requireWoken()
			p.requireQuiet()
		}
	})
}

func TestPollUsesUpAWakeUp(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		require.NoError(t, p.Wake())
		assert.Empty(t, p.poll())
		p.requireQuiet()

		require.NoError(t, p.Wake())
		p.requireWoken()
	})
}

func TestWakeUpDoesNotTakeTheOnlySlot(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		require.NoError(t, p.Wake())
		ours, _ := socketPair(t)
		p.add(ours.fd, 1, Write)

		events := make([]Event, 1)
		n, err := p.Poll(events)
		require.NoError(t, err)
		assert.Equal(t, []Event{{1, Writable}}, events[:n])
	})
}

func TestWakeUpRacingWithSleepIsNeverLost(t *testing.T) {
	const wakers, rounds = 4, 100
	onEveryBackend(t, func(t *testing.T, p rig) {
		var running sync.WaitGroup
		defer running.Wait()
		work := make(chan chan struct{}, wakers)
		for range wakers {
			running.Go(func() {
				for done, round := make(chan struct{}, 1), 0; round < rounds; round++ {
					work <- done
					assert.NoError(t, p.Wake())
					select {
					case <-done:
					case <-time.After(2 * patience):
						return
					}
				}
			})
		}
		for served := 0; served < wakers*rounds; {
			p.requireWoken()
			for ; len(work) > 0; served++ {
				<-work <- struct{}{}
			}
		}
	})
}
