package reactor_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

func TestOneTurnRunsThePhasesInOrder(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		held := &probe{onData: consumeNothing}
		closing := &probe{onClose: func(*reactor.Conn) { r.log("close") }}
		r.send(r.pair(held, reactor.ConnConfig{}), "x")
		r.until(held.saw("data"))
		r.pair(closing, reactor.ConnConfig{})

		r.SetTimeout(0, r.step("timers"))
		closing.conn.Abort(nil)
		r.SetImmediate(r.step("check"))
		require.NoError(t, r.Post(r.step("poll")))
		r.OnPrepare(r.step("prepare"))
		r.OnIdle(r.step("idle"))
		held.onData = func(*reactor.Conn, []byte) int { r.log("pending"); return 1 }
		held.conn.ResumeRead()
		seam.Inside(r.Loop).AfterDrain(r.step("after drain"))
		r.QueueMicrotask(r.step("microtask"))
		r.NextTick(r.step("tick"))
		require.Empty(t, r.steps)

		_, err := r.RunOnce()
		require.NoError(t, err)
		assert.Equal(t, []string{
			"tick", "microtask", "after drain", "pending", "idle", "prepare", "poll", "check", "close", "timers",
		}, r.steps)
	})
}

func TestTicksAndMicrotasksTakeTurnsUntilBothAreEmpty(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		r.SetImmediate(func() {
			seam.Inside(r.Loop).AfterDrain(func() { r.log("after drain"); r.NextTick(r.step("last tick")) })
			seam.Inside(r.Loop).AfterDrain(r.step("second after drain"))
			r.QueueMicrotask(func() {
				r.NextTick(r.step("tick of microtask"))
				r.QueueMicrotask(r.step("microtask of microtask"))
			})
			r.NextTick(func() { r.NextTick(r.step("tick of tick")) })
		})
		r.SetImmediate(r.step("next callback"))
		r.mustRun()
		assert.Equal(t, []string{
			"tick of tick", "microtask of microtask", "tick of microtask",
			"after drain", "last tick", "second after drain", "next callback",
		}, r.steps)
	})
}

func TestManyTicksKeepTheirOrder(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		queued, ran := 0, 0
		var add func()
		add = func() {
			number := queued
			queued++
			r.NextTick(func() {
				require.Equal(t, ran, number)
				if ran++; queued < 50_000 {
					add()
					add()
				}
			})
		}
		add()
		r.mustRun()
		assert.Equal(t, queued, ran)
	})
}

// One callback sets a timer and an immediate, closes one socket and makes another readable.
// The orders are those that Node gives.
func TestSocketEventsComeInNodesOrder(t *testing.T) {
	for _, test := range []struct {
		doneIn string
		want   []string
	}{
		{"timer", []string{"data", "immediate", "close", "timer"}},
		{"data", []string{"immediate", "close", "timer", "data"}},
		{"immediate", []string{"close", "timer", "data", "immediate"}},
		{"close", []string{"timer", "data", "immediate", "close"}},
	} {
		t.Run(test.doneIn, func(t *testing.T) {
			r := onKernel(t)
			doomed := &probe{onClose: func(*reactor.Conn) { r.log("close") }}
			reader := &probe{onData: func(_ *reactor.Conn, data []byte) int { r.log("data"); return len(data) }}
			trigger := new(probe)
			r.pair(doomed, reactor.ConnConfig{})
			toReader, toTrigger := r.pair(reader, reactor.ConnConfig{}), r.pair(trigger, reactor.ConnConfig{})
			scene := func() {
				r.SetTimeout(0, r.step("timer"))
				r.SetImmediate(r.step("immediate"))
				doomed.conn.Abort(nil)
				_, err := io.WriteString(toReader, "x")
				require.NoError(t, err)
				awaitKernel(t, descriptorOf(t, reader.conn))
			}
			switch test.doneIn {
			case "timer":
				r.SetTimeout(0, scene)
			case "data":
				trigger.onData = func(_ *reactor.Conn, data []byte) int { scene(); return len(data) }
				r.send(toTrigger, "x")
			case "immediate":
				r.SetImmediate(scene)
			case "close":
				trigger.onClose = func(*reactor.Conn) { scene() }
				trigger.conn.Abort(nil)
			}
			r.until(func() bool { return len(r.steps) == 4 })
			assert.Equal(t, test.want, r.steps)
		})
	}
}

func TestImmediateSetInAnIOCallbackRunsBeforeAZeroTimer(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := &probe{onData: func(_ *reactor.Conn, data []byte) int {
			r.SetTimeout(0, r.step("timer"))
			r.SetImmediate(r.step("immediate"))
			return len(data)
		}}
		r.send(r.pair(p, reactor.ConnConfig{}), "x")
		r.until(func() bool { return len(r.steps) == 2 })
		assert.Equal(t, []string{"immediate", "timer"}, r.steps)
	})
}

func TestCloseCallbacksRunLatestFirstAndNewOnesWaitATurn(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		probes := map[string]*probe{}
		for _, name := range []string{"a", "b", "c"} {
			probes[name] = &probe{onClose: func(*reactor.Conn) {
				r.log(name)
				probes["c"].conn.Abort(nil)
			}}
			r.pair(probes[name], reactor.ConnConfig{})
		}
		r.SetImmediate(func() {
			probes["a"].conn.Abort(nil)
			probes["b"].conn.Abort(nil)
			r.SetTimeout(0, r.step("timer"))
		})
		r.mustRun()
		assert.Equal(t, []string{"b", "a", "timer", "c"}, r.steps)
	})
}

func TestSelfReschedulingCallbackDoesNotStarveIO(t *testing.T) {
	for name, again := range map[string]func(*rig, func()){
		"timer":     func(r *rig, fn func()) { r.SetTimeout(0, fn) },
		"immediate": func(r *rig, fn func()) { r.SetImmediate(fn) },
		"post":      func(r *rig, fn func()) { _ = r.Post(fn) },
		"drain": func(r *rig, fn func()) {
			p := &probe{onDrain: func(c *reactor.Conn) { _, _ = c.WriteString("x") }}
			client := r.pair(p, reactor.ConnConfig{HighWater: 1})
			go func() { _, _ = io.Copy(io.Discard, client) }()
			p.write(r.t, "x")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := onKernel(t)
			client := r.pair(echo(), reactor.ConnConfig{})
			var spin func()
			spin = func() { again(r, spin) }
			spin()
			r.send(client, "ping")
			r.expect(client, "ping")
		})
	}
}

func TestStoppedImmediateDoesNotRunEvenFromTheBatchInProgress(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		var first, second *reactor.Immediate
		first = r.SetImmediate(func() {
			assert.False(t, first.Stop())
			assert.True(t, second.Stop())
			assert.False(t, second.Stop())
			r.log("first")
		})
		second = r.SetImmediate(r.step("second"))
		r.mustRun()
		assert.Equal(t, []string{"first"}, r.steps)
	})
}

func TestHooksCanBeAddedAndStoppedWhileTheyRun(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		var a, b, c *reactor.Hook
		a = r.OnIdle(func() {
			r.log("a")
			a.Stop()
			b.Stop()
			b.Stop()
			var d *reactor.Hook
			d = r.OnIdle(func() { r.log("d"); c.Stop(); d.Stop() })
		})
		b, c = r.OnIdle(r.step("b")), r.OnIdle(r.step("c"))
		r.OnPrepare(r.step("prepare"))
		r.mustRun()
		assert.Equal(t, []string{"a", "c", "prepare", "c", "d", "prepare"}, r.steps)
	})
}

func TestWhatAPrepareHookQueuesIsNotSleptThrough(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start, far := time.Now(), r.SetTimeout(time.Hour, r.step("far"))
		var hook *reactor.Hook
		hook = r.OnPrepare(func() {
			hook.Stop()
			r.SetImmediate(func() { far.Stop() })
		})
		r.mustRun()
		assert.Empty(t, r.steps)
		assert.Zero(t, time.Since(start))
	})
}
