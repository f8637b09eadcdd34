package inspect

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

const ms = time.Millisecond

func blockForASecond() { time.Sleep(time.Second) }

func blocking(d time.Duration) func() { return func() { time.Sleep(d) } }

// A chain queues its own next link.
type chain struct {
	later func(func())
	each  time.Duration
	left  int
}

func (c *chain) link() {
	time.Sleep(c.each)
	if c.left--; c.left > 0 {
		c.later(c.link)
	}
}

func TestStuckCallbackIsReportedOnceWhileItIsStuck(t *testing.T) {
	atBothLevels(t, func(t *testing.T, cfg Config) {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, cfg)
			b.SetImmediate(nothing) // starts the watchdog's timer early
			b.SetTimeout(30*ms, blockForASecond)
			go b.Run(context.Background()) //nolint:errcheck // the reports are the outcome

			synctest.Wait()
			time.Sleep(130*ms - 1)
			synctest.Wait()
			assert.Empty(t, b.log.reports())

			time.Sleep(time.Nanosecond)
			synctest.Wait()
			require.Len(t, b.log.reports(), 1)
			r := b.log.reports()[0]
			assert.Contains(t, r.Stack, "inspect.blockForASecond(...)\n")
			r.Stack = ""
			assert.Equal(t, report{
				Level: "WARN", Msg: "evloop: a callback is blocking the loop",
				Callback: "inspect.blockForASecond", Kind: "timeout", Held: int64(100 * ms),
			}, r)

			time.Sleep(400 * ms)
			stuck := live(t, b.in)
			assert.True(t, stuck.Stuck)
			assert.Equal(t, "timers", stuck.Phase)
			assert.Equal(t, "inspect.blockForASecond", stuck.Recent.Sites[stuck.Running-1].Name)
			assert.Equal(t, 500*ms, stuck.RunningFor)
			assert.Equal(t, 500*ms, stuck.Lag)
			require.Len(t, stuck.Stalls, 1)
			assert.True(t, stuck.Stalls[0].Ongoing)
			assert.Contains(t, stuck.Stalls[0].Stack, "blockForASecond")

			time.Sleep(time.Hour)
			after := live(t, b.in)
			assert.False(t, after.Stuck)
			assert.Equal(t, time.Second, after.Stalls[0].Held)
			assert.Len(t, b.log.reports(), 1)
			assert.Equal(t, 1.0, metrics(t, b.in)[`stalls_total{loop="0",cause="blocked"}`])
		})
	})
}

func TestWhatCountsAsAStall(t *testing.T) {
	type stall struct {
		cause string
		held  time.Duration
	}
	chained := func(later func(func()), n int, each time.Duration) { later((&chain{later, each, n}).link) }
	for name, tc := range map[string]struct {
		program func(*reactor.Loop)
		want    []stall
		logged  int
	}{
		"just under the threshold": {program: func(l *reactor.Loop) { l.SetImmediate(blocking(99 * ms)) }},
		"just over it":             {func(l *reactor.Loop) { l.SetImmediate(blocking(101 * ms)) }, []stall{{"blocked", 101 * ms}}, 1},
		"a long sleep":             {program: func(l *reactor.Loop) { l.NextTick(nothing); l.SetTimeout(time.Hour, nothing) }},
		"many quick callbacks in one phase": {program: func(l *reactor.Loop) {
			for range 50 {
				l.SetImmediate(func() { l.NextTick(blocking(10 * ms)) })
			}
		}},
		"recursive immediates": {program: func(l *reactor.Loop) { chained(func(fn func()) { l.SetImmediate(fn) }, 50, 10*ms) }},
		"recursive ticks":      {func(l *reactor.Loop) { chained(l.NextTick, 500, ms) }, []stall{{"starvation", 500 * ms}}, 1},
		"recursive microtasks": {func(l *reactor.Loop) { chained(l.QueueMicrotask, 50, 7*ms) }, []stall{{"starvation", 350 * ms}}, 1},
		"slow recursive ticks": {func(l *reactor.Loop) { chained(l.NextTick, 5, 150*ms) }, []stall{{"starvation", 750 * ms}}, 2},
		"one slow tick": {func(l *reactor.Loop) {
			l.NextTick(blocking(ms))
			l.NextTick(blockForASecond)
		}, []stall{{"blocked", 1001 * ms}}, 1},
		"a slow callback with a quick tick": {func(l *reactor.Loop) {
			l.SetImmediate(func() { l.NextTick(blocking(ms)); blockForASecond() })
		}, []stall{{"blocked", time.Second}}, 1},
		"the same callback twice": {func(l *reactor.Loop) {
			l.SetImmediate(blockForASecond)
			l.SetImmediate(blockForASecond)
		}, []stall{{"blocked", time.Second}, {"blocked", time.Second}}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBench(t, Config{MetricsOnly: true})
				tc.program(b.Loop)
				b.run(t)
				time.Sleep(time.Hour)

				var got []stall
				for _, s := range live(t, b.in).Stalls {
					got = append(got, stall{s.Cause, s.Held})
				}
				assert.Equal(t, tc.want, got)
				assert.Len(t, b.log.reports(), tc.logged)
			})
		})
	}
}

func TestSlowWorkAfterTheLastTickIsNotStarvation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{}, reactor.WithErrorHandler(func(error) { blockForASecond() }))
		b.NextTick(func() { panic("for the error handler") })
		b.run(t)
		assert.Empty(t, b.log.reports())
	})
}

func TestWatchdogAloneNamesStarvation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := new(logbook)
		l := reactortest.New(t, Watchdog(20*ms, log.logger()))
		l.NextTick((&chain{l.NextTick, 3 * ms, 10}).link)
		require.NoError(t, l.Run(t.Context()))

		require.Len(t, log.reports(), 1)
		r := log.reports()[0]
		assert.Contains(t, r.Msg, "starvation")
		assert.Equal(t, "inspect.(*chain).link", r.Callback)
		assert.Equal(t, "tick", r.Kind)
		assert.Contains(t, r.Stack, "inspect.(*chain).link")
	})
}

func TestCallbackThatSpinsAfterASleepIsReported(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	log := new(logbook)
	l, err := reactor.New(Watchdog(5*ms, log.logger()))
	require.NoError(t, err)
	defer l.Close()
	l.SetTimeout(100*ms, func() { // long enough for Go's monitor thread to fall asleep
		giveUp := time.Now().Add(10 * time.Second)
		for len(log.reports()) == 0 && time.Now().Before(giveUp) {
			continue
		}
		assert.Len(t, log.reports(), 1)
	})
	require.NoError(t, l.Run(t.Context()))
}

func TestSleepingLoopLeavesNoTimerRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		dog := &b.in.tracers()[0].watchdog
		b.SetImmediate(nothing)
		b.SetTimeout(time.Hour, nothing)
		go func() {
			time.Sleep(101 * ms)
			assert.False(t, dog.timer.Load().Stop(), "the timer is still set")
		}()
		b.run(t)
		require.NoError(t, b.Close())
		assert.False(t, dog.timer.Load().Stop(), "Close left the timer set")
	})
}

func TestStallsCannotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		for range 30 {
			b.SetImmediate(blockForASecond)
		}
		b.SetTimeout(2*time.Minute, blockForASecond)
		b.run(t)

		reports := b.log.reports()
		require.Len(t, reports, 11)
		assert.Equal(t, 20, reports[10].Skipped)
		assert.Len(t, live(t, b.in).Stalls, 20)
		assert.Equal(t, 31.0, metrics(t, b.in)[`stalls_total{loop="0",cause="blocked"}`])
	})
}

func waitForGood(ctx context.Context) { <-ctx.Done() }

func TestDeadlockIsLoggedWithItsOwnStackWhateverCameBefore(t *testing.T) {
	for name, program := range map[string]func(l *reactor.Loop, deadlock func()){
		"short stalls": func(l *reactor.Loop, deadlock func()) {
			for range reportsPerMinute {
				l.SetImmediate(blocking(150 * ms))
			}
			l.SetImmediate(deadlock)
		},
		"long stalls": func(l *reactor.Loop, deadlock func()) {
			for range 18 {
				l.SetImmediate(blocking(3 * time.Second))
			}
			l.SetImmediate(deadlock)
		},
		"a slow start": func(l *reactor.Loop, deadlock func()) {
			l.SetImmediate(func() { blockForASecond(); deadlock() })
		},
		"starvation": func(l *reactor.Loop, deadlock func()) {
			for range 30 {
				l.NextTick(blocking(10 * ms))
			}
			l.NextTick(deadlock)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBench(t, Config{})
				program(b.Loop, func() { waitForGood(t.Context()) })
				go b.Run(t.Context()) //nolint:errcheck // the reports are the outcome
				time.Sleep(5 * time.Minute)

				reports := b.log.reports()
				last := len(reports) - 1
				assert.Less(t, last, reportsPerMinute+5)
				assert.Contains(t, reports[last].Msg, "blocking")
				assert.Contains(t, reports[last].Stack, "waitForGood")
				assert.NotContains(t, reports[last-1].Stack, "waitForGood")
				stalls := live(t, b.in).Stalls
				assert.Contains(t, stalls[len(stalls)-1].Stack, "waitForGood")
			})
		})
	}
}

func TestAmongManyGoroutinesOnlyAStallThatLastsCostsADump(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range manyGoroutines {
			go waitForGood(t.Context())
		}
		b := newBench(t, Config{})
		b.SetImmediate(blockForASecond)
		b.SetImmediate(blocking(3 * time.Second))
		b.run(t)

		reports := b.log.reports()
		require.Len(t, reports, 3)
		assert.Contains(t, reports[0].Callback, "blockForASecond")
		assert.Empty(t, reports[0].Stack+reports[1].Stack)
		assert.Contains(t, reports[2].Stack, "time.Sleep")
	})
}

func TestPageGetsAStackThatTheLogHasNoRoomFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		for range reportsPerMinute + 1 {
			b.SetImmediate(blockForASecond)
		}
		go b.Run(t.Context()) //nolint:errcheck // the reports are the outcome
		time.Sleep(reportsPerMinute*time.Second + 200*ms)
		assert.Contains(t, live(t, b.in).Stalls[reportsPerMinute].Stack, "blockForASecond")
		assert.Len(t, b.log.reports(), reportsPerMinute)
		time.Sleep(time.Second)
	})
}

func stuckElsewhere() { time.Sleep(5 * time.Second) }

func TestPageShowsWhereAStuckCallbackIsNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		b.SetImmediate(func() {
			time.Sleep(7 * time.Second)
			reactor.Attribute(b.Loop, stuckElsewhere)
			stuckElsewhere()
		})
		go b.Run(t.Context()) //nolint:errcheck // the page is the outcome
		time.Sleep(6900 * ms)
		assert.NotContains(t, live(t, b.in).Stalls[0].Stack, "stuckElsewhere")
		time.Sleep(600 * ms)
		stall := live(t, b.in).Stalls[0]
		assert.Contains(t, stall.Stack, "stuckElsewhere")
		assert.Equal(t, "inspect.stuckElsewhere", stall.Name)
		time.Sleep(time.Minute)
	})
}

func TestStuckImmediateIsNoLongerQueued(t *testing.T) {
	atBothLevels(t, func(t *testing.T, cfg Config) {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, cfg)
			b.SetImmediate(blockForASecond)
			b.SetImmediate(nothing)
			go b.Run(t.Context()) //nolint:errcheck // the page is the outcome
			time.Sleep(500 * ms)
			stuck := live(t, b.in)
			assert.EqualValues(t, 1, stuck.Counts["immediates"])
			if events := stuck.Recent.Events; !cfg.MetricsOnly {
				assert.Equal(t, [7]uint64{2: 1}, events[len(events)-1].Counts)
			}
			time.Sleep(time.Second)
		})
	})
}

func TestEachRunMayHaveAnotherGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		b.SetImmediate(nothing)
		b.run(t)
		b.SetImmediate(blockForASecond)
		done := make(chan error)
		go func() { done <- b.Run(t.Context()) }()
		require.NoError(t, <-done)

		require.Len(t, b.log.reports(), 1)
		assert.Contains(t, b.log.reports()[0].Stack, "blockForASecond")
	})
}
