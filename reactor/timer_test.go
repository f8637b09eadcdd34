package reactor_test

import (
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

func TestWaitingForATimerTakesOneTurnAndOnePoll(t *testing.T) {
	r := onKernel(t)
	r.SetTimeout(50*time.Millisecond, r.step("fired"))
	r.mustRun()
	assert.Equal(t, []string{"fired"}, r.steps)
	assert.EqualValues(t, 1, r.Stats().Iterations)
	assert.LessOrEqual(t, r.kernel.polls, 1)
}

func TestTimerUnderAMillisecondIsNeverEarlyAndDoesNotSpin(t *testing.T) {
	const count = 100
	r := onKernel(t)
	fired := 0
	var next func()
	next = func() {
		delay, set := time.Duration(fired)*7*time.Microsecond, time.Now()
		r.SetTimeout(delay, func() {
			assert.GreaterOrEqual(t, time.Since(set), delay)
			if fired++; fired < count {
				next()
			}
		})
	}
	next()
	r.mustRun()
	assert.Equal(t, count, fired)
	assert.LessOrEqual(t, r.kernel.polls, count)
}

func TestDelayCountsFromTheCallNotFromTheStartOfTheTurn(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start := time.Now()
		r.SetImmediate(func() {
			time.Sleep(time.Minute)
			r.SetTimeout(time.Second, func() { r.log(time.Since(start).String()) })
		})
		r.mustRun()
		assert.Equal(t, []string{"1m1s"}, r.steps)
	})
}

func TestEqualDeadlinesFireInTheOrderSet(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		first := r.SetTimeout(time.Second, r.step("reset"))
		for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
			r.SetTimeout(time.Second, r.step(name))
		}
		first.Reset(time.Second)
		r.mustRun()
		assert.Equal(t, []string{"a", "b", "c", "d", "e", "f", "reset"}, r.steps)
	})
}

func TestExtremeDelaysNeitherOverflowNorBreakThePoll(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.SetTimeout(math.MaxInt64, r.step("maximum"))
		r.SetInterval(90*365*24*time.Hour, r.step("decades"))
		r.SetTimeout(0, r.step("zero"))
		r.SetTimeout(math.MinInt64, r.step("negative"))
		_, err := r.RunOnce()
		require.NoError(t, err)
		r.while(runtime.Gosched)
		r.requireIdle()
		assert.Equal(t, []string{"zero", "negative"}, r.steps)
	})
}

func TestDueTimerThatIsStoppedOrResetDoesNotFire(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start := time.Now()
		var stopped, moved *reactor.Timer
		r.SetTimeout(time.Second, func() {
			assert.True(t, stopped.Stop())
			assert.False(t, stopped.Stop())
			moved.Reset(time.Minute)
		})
		stopped = r.SetTimeout(time.Second, r.step("stopped"))
		moved = r.SetTimeout(time.Second, func() { r.log(time.Since(start).String()) })
		r.mustRun()
		assert.Equal(t, []string{"1m1s"}, r.steps)
	})
}

func TestResetRestartsAFiredOrStoppedTimer(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		timer := r.SetTimeout(time.Second, r.step("fired"))
		r.mustRun()
		assert.False(t, timer.Stop())
		timer.Reset(time.Second)
		assert.Equal(t, 1, r.Stats().Timers)
		r.mustRun()
		assert.Equal(t, []string{"fired", "fired"}, r.steps)
		assert.Zero(t, r.Stats().Timers)
	})
}

func TestSlowIntervalNeitherDriftsNorBursts(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start := time.Now()
		busy := []time.Duration{3 * time.Second, 35 * time.Second, 0, 0}
		var ticker *reactor.Timer
		ticker = r.SetInterval(10*time.Second, func() {
			r.log(time.Since(start).String())
			time.Sleep(busy[0])
			if busy = busy[1:]; len(busy) == 0 {
				assert.True(t, ticker.Stop())
			}
		})
		r.mustRun()
		assert.Equal(t, []string{"10s", "20s", "55s", "1m5s"}, r.steps)
	})
}

func TestResetGivesAnIntervalANewPeriod(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start := time.Now()
		var ticker *reactor.Timer
		ticker = r.SetInterval(time.Second, func() {
			r.log(time.Since(start).String())
			switch len(r.steps) {
			case 1:
				time.Sleep(time.Second)
				ticker.Reset(5 * time.Second)
			case 3:
				ticker.Stop()
			}
		})
		r.mustRun()
		assert.Equal(t, []string{"1s", "7s", "12s"}, r.steps)
	})
}

func TestSignalsThatInterruptThePollDoNotUpsetATimer(t *testing.T) {
	r := onKernel(t)
	stop := make(chan struct{})
	defer close(stop)
	go func() {
		for ticks := time.Tick(200 * time.Microsecond); ; {
			select {
			case <-stop:
				return
			case <-ticks:
				sockettest.Interrupt()
			}
		}
	}()
	set := time.Now()
	r.SetTimeout(30*time.Millisecond, func() {
		assert.GreaterOrEqual(t, time.Since(set), 30*time.Millisecond)
		r.log("fired")
	})
	r.mustRun()
	assert.Equal(t, []string{"fired"}, r.steps)
	assert.EqualValues(t, 1, r.Stats().Iterations)
}

func TestRunOnceRunsTheTimerThatItSleptForAndNoFurtherPass(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.SetTimeout(5*time.Millisecond, func() {
			r.log("slept for")
			r.SetTimeout(0, r.step("next pass"))
		})
		alive, err := r.RunOnce()
		require.NoError(t, err)
		assert.True(t, alive)
		assert.Equal(t, []string{"slept for"}, r.steps)

		alive, err = r.RunOnce()
		require.NoError(t, err)
		assert.False(t, alive)
		assert.Equal(t, []string{"slept for", "next pass"}, r.steps)
	})
}

func TestRunNoWaitDoesNotSleep(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		r.SetTimeout(time.Second, r.step("fired"))
		alive, err := r.RunNoWait()
		require.NoError(t, err)
		assert.True(t, alive)
		assert.Empty(t, r.steps)
	})
}

func TestResetAllocatesNothing(t *testing.T) {
	r := onKernel(t)
	timer := r.SetTimeout(time.Hour, r.step("fired"))
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		timer.Reset(time.Minute)
		timer.Stop()
		timer.Reset(time.Hour)
	}))
}

func TestIntervalThatIsStoppedAndResetInItsCallbackCountsFromTheReset(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start := time.Now()
		var ticker *reactor.Timer
		ticker = r.SetInterval(10*time.Second, func() {
			r.log(time.Since(start).String())
			time.Sleep(8 * time.Second)
			if ticker.Stop(); len(r.steps) == 1 {
				ticker.Reset(10 * time.Second)
			}
		})
		r.mustRun()
		assert.Equal(t, []string{"10s", "28s"}, r.steps)
	})
}
