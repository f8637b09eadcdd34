package reactor_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

func wholeLines(_ *reactor.Conn, data []byte) int { return bytes.LastIndexByte(data, '\n') + 1 }

// oneByteThenPause is a handler that is always part way through its input.
func oneByteThenPause(c *reactor.Conn, _ []byte) int {
	c.PauseRead()
	return 1
}

func TestUnconsumedInputIsOfferedAgainWithMoreAndLastAtEOF(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := &probe{onData: wholeLines}
		client := r.pair(p, reactor.ConnConfig{})
		r.send(client, "one\ntw")
		r.until(p.has("one\n"))
		r.send(client, "o\nthr")
		require.NoError(t, client.CloseWrite())
		r.mustRun()
		assert.Equal(t, "one\ntwo\n", p.consumed.String())
		assert.Equal(t, "thr", p.rest)
		assert.Equal(t, []string{"open", "data", "eof", "close"}, p.events)
	})
}

func TestDataThatComesWithAHangUpIsDeliveredBeforeEOF(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{})
		require.NoError(t, p.conn.CloseWrite())
		r.expectEnd(client, "")
		sent := noise(30_000)
		_, err := io.WriteString(client, sent)
		require.NoError(t, err)
		require.NoError(t, client.Close())
		r.mustRun()
		requireSame(t, sent, p.consumed.String())
		assert.Equal(t, []string{"open", "data", "eof", "close"}, p.events)
		assert.NoError(t, p.err)
	})
}

func TestHalfClosedPeerGetsLaterWritesAndTheLoopIdlesMeanwhile(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := &probe{onEOF: nothing}
		client := r.pair(p, reactor.ConnConfig{})
		require.NoError(t, client.CloseWrite())
		r.until(p.saw("eof"))
		r.requireIdle()
		p.write(t, "late reply")
		require.NoError(t, p.conn.CloseWrite())
		r.expectEnd(client, "late reply")
		r.mustRun()
		assert.Equal(t, []string{"open", "eof", "close"}, p.events)
		assert.NoError(t, p.err)
	})
}

func TestPauseInsideOnDataHoldsTheRestAndResumeNeedsNoNewInput(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := &probe{onData: oneByteThenPause}
		client := r.pair(p, reactor.ConnConfig{MaxUnconsumed: 1})
		r.send(client, "abcd")
		require.NoError(t, client.CloseWrite())
		for _, want := range []string{"a", "ab", "abc", "abcd"} {
			r.until(p.has(want))
			r.requireIdle()
			require.Equal(t, want, p.consumed.String())
			require.False(t, p.conn.Reading())
			p.conn.ResumeRead()
			require.Equal(t, want, p.consumed.String(), "the callback ran inside ResumeRead")
		}
		r.mustRun()
		assert.Equal(t, []string{"open", "data", "eof", "close"}, p.events)
		assert.NoError(t, p.err)
	})
}

func TestPausedConnectionShutBothWaysIdlesAndKeepsItsInput(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := &probe{onOpen: (*reactor.Conn).PauseRead}
		client := r.pair(p, reactor.ConnConfig{})
		require.NoError(t, p.conn.CloseWrite())
		r.send(client, "unread")
		r.expectEnd(client, "")
		require.NoError(t, client.Close())
		r.requireIdle()
		require.Equal(t, []string{"open"}, p.events)

		p.conn.ResumeRead()
		r.mustRun()
		assert.Equal(t, "unread", p.consumed.String())
		assert.NoError(t, p.err)
	})
}

func TestResumeInsideAnOfferThatConsumedNothingDoesNotSpin(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := &probe{onData: func(c *reactor.Conn, _ []byte) int { c.ResumeRead(); return 0 }}
		r.send(r.pair(p, reactor.ConnConfig{}), "half a messa")
		r.until(p.saw("data"))
		r.requireIdle()
	})
}

func TestNewHandlerIsOfferedWhatTheOldOneLeft(t *testing.T) {
	for _, greeting := range []string{"", "upgrade\n"} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			second := new(probe)
			first := &probe{onData: func(c *reactor.Conn, data []byte) int {
				c.SetHandler(second)
				return len(greeting)
			}}
			client := r.pair(first, reactor.ConnConfig{})
			first.conn.AfterClose(func() { r.log("after " + strings.Join(second.events, " ")) })
			r.send(client, greeting+"early bytes")
			r.until(second.has("early bytes"))
			assert.Same(t, second, first.conn.Handler())
			require.NoError(t, client.Close())
			r.mustRun()
			first.conn.AfterClose(r.step("too late"))
			r.mustRun()

			assert.Equal(t, []string{"open", "data"}, first.events)
			assert.Equal(t, "early bytes", second.consumed.String())
			assert.Equal(t, []string{"after data eof close", "too late"}, r.steps)
		})
	}
}

func TestInputPastMaxUnconsumedAbortsThatConnection(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := &probe{onData: wholeLines}
		client := r.pair(p, reactor.ConnConfig{MaxUnconsumed: 10})
		r.send(client, "a long line is fine\n0123456789")
		r.pass(time.Second)
		require.Equal(t, []string{"open", "data"}, p.events)
		r.send(client, "!")
		r.mustRun()
		assert.ErrorIs(t, p.err, reactor.ErrInputTooLarge)
	})
}

func TestHandlerThatPausesAndNeverConsumesIsStillBounded(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		offered := 0
		p := &probe{onData: func(c *reactor.Conn, data []byte) int {
			assert.Less(t, len(data), 200_000)
			if len(data) > offered {
				offered = len(data)
				c.PauseRead()
				r.SetTimeout(time.Second, c.ResumeRead)
			}
			return 0
		}}
		client := r.pair(p, reactor.ConnConfig{MaxUnconsumed: 100_000})
		r.while(func() { _, _ = io.WriteString(client, noise(backlog)) })
		r.mustRun()
		assert.ErrorIs(t, p.err, reactor.ErrInputTooLarge)
	})
}

func TestFaultyHandlerCostsOnlyItsOwnConnection(t *testing.T) {
	for want, onData := range map[string]func(*reactor.Conn, []byte) int{
		"boom":                   func(*reactor.Conn, []byte) int { panic("boom") },
		"consumed 2 of 1 bytes":  func(*reactor.Conn, []byte) int { return 2 },
		"consumed -1 of 1 bytes": func(*reactor.Conn, []byte) int { return -1 },
	} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			faulty := &probe{onData: onData, onClose: func(*reactor.Conn) { panic("again") }}
			victim, bystander := r.pair(faulty, reactor.ConnConfig{}), r.pair(echo(), reactor.ConnConfig{})
			r.send(victim, "x")
			_, err := r.readAll(victim)
			require.Error(t, err)
			r.send(bystander, "ping")
			r.expect(bystander, "ping")

			assert.Equal(t, []string{"open", "data", "close"}, faulty.events)
			assert.ErrorContains(t, faulty.err, want)
			assert.Len(t, r.takeErrors(), 2)
		})
	}
}

func TestDataStaysIntactThroughoutTheCallbackEvenAfterAbort(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		other := new(probe)
		r.pair(other, reactor.ConnConfig{})
		p := &probe{onData: func(c *reactor.Conn, data []byte) int {
			if len(data) < len("first second") {
				return 0
			}
			c.Abort(nil)
			other.write(t, "bytes of another connection")
			r.log(string(data))
			return len(data)
		}}
		client := r.pair(p, reactor.ConnConfig{})
		r.send(client, "first ")
		r.until(p.saw("data"))
		r.send(client, "second")
		r.until(p.saw("close"))
		assert.Equal(t, []string{"first second"}, r.steps)
	})
}

func TestFirehoseIsReadOnceATurnSoOthersProgress(t *testing.T) {
	r := onKernel(t)
	var lastTurn uint64
	hose := &probe{onData: func(_ *reactor.Conn, data []byte) int {
		turn := r.Stats().Iterations
		assert.Greater(t, turn, lastTurn)
		lastTurn = turn
		return len(data)
	}}
	flood, pinger := r.pair(hose, reactor.ConnConfig{}), r.pair(echo(), reactor.ConnConfig{})
	sent := noise(4 * backlog)
	flooded := r.background(func() { _, _ = io.WriteString(flood, sent) })
	r.until(hose.saw("data"))
	r.send(pinger, "ping")
	r.expect(pinger, "ping")
	flooded()
	r.until(hose.has(sent))
}

func TestIdleTimeoutCountsFromTheLastByteEitherWay(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start := time.Now()
		p := &probe{onTimeout: func(*reactor.Conn) { r.log(time.Since(start).String()) }}
		client := r.pair(p, reactor.ConnConfig{IdleTimeout: time.Hour})
		r.pass(30 * time.Minute)
		r.send(client, "x")
		r.pass(50 * time.Minute)
		p.write(t, "y")
		r.until(func() bool { return len(r.steps) == 2 })
		p.conn.SetIdleTimeout(0)
		r.pass(10 * time.Hour)
		assert.Equal(t, []string{"2h20m0s", "3h20m0s"}, r.steps)

		p.onTimeout = nil
		p.conn.SetIdleTimeout(time.Second)
		r.expectEnd(client, "y")
		assert.ErrorIs(t, p.err, reactor.ErrIdleTimeout)
	})
}

func TestSlowReaderIsNotIdleButAStalledOneIs(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{IdleTimeout: time.Minute, WriteBuffer: 1 << 20})
		p.write(t, noise(2*backlog))
		for range 10 {
			r.pass(50 * time.Second)
			r.while(func() { _, _ = io.CopyN(io.Discard, client, 64<<10) })
		}
		require.Equal(t, []string{"open"}, p.events)
		r.mustRun()
		assert.ErrorIs(t, p.err, reactor.ErrIdleTimeout)
	})
}

func TestYieldTakesOneStepATurnAndLosesNothingToAReset(t *testing.T) {
	for _, replies := range []string{"", "a reply that cannot be sent"} {
		onBoth(t, func(t *testing.T, r *rig) {
			var lastTurn uint64
			p := new(probe)
			client := r.pair(p, reactor.ConnConfig{})
			p.onData = func(c *reactor.Conn, _ []byte) int {
				if lastTurn == 0 {
					reset(t, client)
				}
				assert.Greater(t, r.Stats().Iterations, lastTurn)
				lastTurn = r.Stats().Iterations
				_, _ = c.WriteString(replies)
				c.Yield()
				assert.False(t, c.Reading())
				return 1
			}
			_, err := io.WriteString(client, "one step at a time")
			require.NoError(t, err)
			r.mustRun()
			assert.Equal(t, "one step at a time", p.consumed.String())
			assert.Error(t, p.err)
		})
	}
}

func TestDeferredEOFComesAgainWhenReadingGoesOn(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := &probe{onData: wholeLines}
		p.onEOF = func(c *reactor.Conn) {
			p.onEOF = nil
			seam.DeferEOF(c)
			c.PauseRead()
			r.SetTimeout(time.Minute, func() {
				p.write(t, "reply to "+p.rest)
				c.ResumeRead()
			})
		}
		client := r.pair(p, reactor.ConnConfig{})
		r.send(client, "no ending")
		require.NoError(t, client.CloseWrite())
		r.expectEnd(client, "reply to no ending")
		r.mustRun()
		assert.Equal(t, []string{"open", "data", "eof", "eof", "close"}, p.events)
		assert.Empty(t, p.rest)
	})
}

func TestInputWaitsInTheKernelWhileTheHandlerIsBehind(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		const request = 1 << 10
		reply, mostOffered := make([]byte, 2*request), 0
		client := r.pair(&probe{onData: func(c *reactor.Conn, data []byte) (consumed int) {
			mostOffered = max(mostOffered, len(data))
			for ; len(data)-consumed >= request && c.Reading(); consumed += request {
				_, _ = c.Write(reply)
			}
			return consumed
		}}, reactor.ConnConfig{HighWater: 16 << 10, WriteBuffer: 4 * backlog})
		r.background(func() {
			_, _ = io.WriteString(client, noise(backlog))
			_ = client.CloseWrite()
		})
		r.expectEnd(client, string(make([]byte, 2*backlog)))
		assert.LessOrEqual(t, mostOffered, 128<<10)
	})
}
