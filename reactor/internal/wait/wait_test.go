package wait_test

import (
	"context"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor/internal/wait"
)

func TestMovedDeadlineAppliesToEveryWaitInProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d wait.Deadline
		start, ended := time.Now(), make(chan error)
		d.Set(start.Add(time.Second))
		for range 3 {
			go func() { ended <- d.Wait(t.Context(), nil) }()
		}
		synctest.Wait()
		d.Set(start.Add(time.Minute))
		assert.False(t, d.Passed())
		for range 3 {
			assert.ErrorIs(t, <-ended, os.ErrDeadlineExceeded)
			assert.Equal(t, time.Minute, time.Since(start))
		}
		assert.True(t, d.Passed())
	})
}

func TestWaitEndsWithItsSignalOrItsContext(t *testing.T) {
	var d wait.Deadline
	var change wait.Change
	first, second := change.Next(), change.Next()
	change.Announce()
	assert.NoError(t, d.Wait(t.Context(), first))
	assert.NoError(t, d.Wait(t.Context(), second))

	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(io.ErrClosedPipe)
	assert.ErrorIs(t, d.Wait(ctx, change.Next()), io.ErrClosedPipe)
}

func TestLiftedDeadlineCountsAsGiven(t *testing.T) {
	var d wait.Deadline
	_, given := d.Get()
	assert.False(t, given)
	d.Set(time.Time{})
	_, given = d.Get()
	assert.True(t, given)
	assert.False(t, d.Passed())
}
