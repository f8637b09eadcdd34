package poller

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newPoller(t *testing.T) *Poller {
	p, err := New()
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func TestEveryMethodFailsAfterClose(t *testing.T) {
	p := newPoller(t)
	ours, peer := socketPair(t)
	require.NoError(t, p.Add(ours.fd, 1, Read))
	require.NoError(t, p.Close())

	events := make([]Event, 1)
	_, pollErr := p.Poll(events)
	_, waitErr := p.Wait(events, time.Time{})
	for _, err := range []error{
		p.Add(peer.fd, 1, Read), p.Modify(ours.fd, 1, Read), p.Remove(ours.fd), pollErr, waitErr, p.Wake(), p.Close(),
	} {
		assert.ErrorIs(t, err, ErrClosed)
	}
	peer.send("still open")
	assert.Equal(t, "still open", ours.receive())
}

func TestReservedTokenAndEmptySliceAreRefused(t *testing.T) {
	p := newPoller(t)
	ours, _ := socketPair(t)
	assert.ErrorIs(t, p.Add(ours.fd, MaxToken+1, Read), errReservedToken)
	require.NoError(t, p.Add(ours.fd, 1, Read))
	assert.ErrorIs(t, p.Modify(ours.fd, MaxToken+1, Read), errReservedToken)

	_, err := p.Poll(nil)
	assert.ErrorIs(t, err, errNoRoom)
	_, err = p.Wait(nil, time.Time{})
	assert.ErrorIs(t, err, errNoRoom)
}

func TestWakeRacingWithCloseTouchesNoClosedDescriptor(t *testing.T) {
	for range 50 {
		p := newPoller(t)
		var waker sync.WaitGroup
		waker.Go(func() {
			if err := p.Wake(); err != nil {
				assert.ErrorIs(t, err, ErrClosed)
			}
		})
		require.NoError(t, p.Close())
		waker.Wait()
	}
}
