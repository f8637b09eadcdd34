package promise_test

import (
	"context"
	"math"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
)

// inTask runs test as a task, to its end, and returns how long the loop stayed alive.
func inTask(t *testing.T, test func(*testing.T, *promise.Task, *reactor.Loop)) (lived time.Duration) {
	onLoop(t, func(t *testing.T, l *reactor.Loop) {
		start, finished := time.Now(), false
		spawn(t.Context(), l, func(task *promise.Task) {
			test(t, task, l)
			finished = true
		})
		require.NoError(t, l.Run(t.Context()))
		require.True(t, finished)
		lived = time.Since(start)
	})
	return lived
}

func TestTimeoutPassesOnAnOutcomeInTimeAndFreesTheLoop(t *testing.T) {
	assert.Equal(t, 2*time.Second, inTask(t, func(t *testing.T, task *promise.Task, l *reactor.Loop) {
		v, err := promise.Await(task, promise.Timeout(after(l, time.Second, 1, nil), math.MaxInt64))
		assert.Equal(t, promise.Result[int]{Value: 1}, promise.Result[int]{Value: v, Err: err})
		assert.Equal(t, errFirst, errorOf(task, promise.Timeout(after(l, time.Second, 0, errFirst), time.Hour)))
		assert.NoError(t, errorOf(task, promise.Timeout(promise.Resolved(l, 1), 0)))
	}))
}

func TestTimeoutRejectsAndTheLateRejectionIsNotReported(t *testing.T) {
	inTask(t, func(t *testing.T, task *promise.Task, l *reactor.Loop) {
		err := errorOf(task, promise.Timeout(after(l, time.Hour, 0, errFirst), time.Second))
		assert.EqualError(t, err, "promise: timed out after 1s")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.True(t, os.IsTimeout(err))
	})
}

func TestTimerThatNobodyWaitsForAnyLongerFreesTheLoop(t *testing.T) {
	assert.Equal(t, 3*time.Second, inTask(t, func(t *testing.T, task *promise.Task, l *reactor.Loop) {
		assert.NoError(t, errorOf(task, promise.Race(l, promise.Sleep(l, time.Hour), promise.Sleep(l, time.Second))))
		assert.Error(t, errorOf(task, promise.Timeout(promise.All(l, promise.Sleep(l, time.Hour)), time.Second)))
		assert.Error(t, errorOf(task, promise.Timeout(promise.Timeout(promise.Sleep(l, time.Hour), time.Minute), time.Second)))
	}))
}

func TestPromiseThatTimedOutCanBeAwaitedAgainAndKeepsItsDeadline(t *testing.T) {
	for name, slow := range map[string]func(*reactor.Loop) *promise.Promise[struct{}]{
		"Sleep": func(l *reactor.Loop) *promise.Promise[struct{}] { return promise.Sleep(l, 10*time.Second) },
		"Race": func(l *reactor.Loop) *promise.Promise[struct{}] {
			return promise.Race(l, promise.Sleep(l, 10*time.Second))
		},
		"Timeout": func(l *reactor.Loop) *promise.Promise[struct{}] {
			return promise.Timeout(promise.Sleep(l, time.Hour), 10*time.Second).Catch(func(error) (struct{}, error) { return struct{}{}, nil })
		},
	} {
		for pause, want := range map[time.Duration]time.Duration{time.Second: 10 * time.Second, 20 * time.Second: 23 * time.Second} {
			assert.Equal(t, want, inTask(t, func(t *testing.T, task *promise.Task, l *reactor.Loop) {
				p := slow(l)
				assert.Error(t, errorOf(task, promise.Timeout(p, 3*time.Second)))
				assert.NoError(t, errorOf(task, promise.Sleep(l, pause)))
				assert.NoError(t, errorOf(task, p))
			}), name)
		}
	}
	assert.Equal(t, 10*time.Second, inTask(t, func(t *testing.T, task *promise.Task, l *reactor.Loop) {
		p := promise.Timeout(promise.Sleep(l, time.Hour), 10*time.Second)
		assert.ErrorContains(t, errorOf(task, promise.Timeout(p, 3*time.Second)), "3s")
		assert.ErrorContains(t, errorOf(task, p), "10s")
	}))
}

func TestSleepGoesOnForItsOtherWaiters(t *testing.T) {
	assert.Equal(t, time.Hour, inTask(t, func(t *testing.T, task *promise.Task, l *reactor.Loop) {
		shared := promise.Sleep(l, time.Hour)
		first, patient, last := promise.Timeout(shared, time.Second), promise.All(l, shared), promise.Timeout(shared, time.Minute)
		assert.Error(t, errorOf(task, first))
		assert.Error(t, errorOf(task, last))
		assert.NoError(t, errorOf(task, patient))
	}))
}
