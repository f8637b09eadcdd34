package reactor_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// restlessReaders consume whole lines, and stop their input at every offer, each in another way.
var restlessReaders = map[string]func(*reactor.Conn){
	"yields": (*reactor.Conn).Yield,
	"pauses for a moment": func(c *reactor.Conn) {
		c.PauseRead()
		c.Loop().SetTimeout(time.Millisecond, c.ResumeRead)
	},
	"pauses for the rest of the turn": func(c *reactor.Conn) {
		c.PauseRead()
		c.Loop().SetImmediate(c.ResumeRead)
	},
}

func TestHandlerThatStopsAtEveryOfferGetsASplitLineAndItsEnd(t *testing.T) {
	for name, stop := range restlessReaders {
		for _, resets := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " resets=", resets), func(t *testing.T) {
				onBoth(t, func(t *testing.T, r *rig) {
					p := &probe{onData: func(c *reactor.Conn, data []byte) int {
						stop(c)
						return wholeLines(c, data)
					}}
					client := r.pair(p, reactor.ConnConfig{})
					for _, piece := range []string{"one\ntw", "o\nthr"} {
						_, err := io.WriteString(client, piece)
						require.NoError(t, err)
						before := p.consumed.Len()
						r.until(func() bool { return p.consumed.Len() > before })
					}
					if resets {
						reset(t, client)
					} else {
						require.NoError(t, client.CloseWrite())
						r.until(p.saw("eof"))
						assert.Equal(t, "thr", p.rest)
					}
					r.until(p.saw("close"))
					assert.Equal(t, "one\ntwo\n", p.consumed.String())
				})
			})
		}
	}
}

func TestYieldThatLeadsToNothingIsOfferedEverLessOftenButNeverForgotten(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		ready, offers := false, 0
		p := &probe{onData: func(c *reactor.Conn, data []byte) int {
			if offers++; ready {
				return len(data)
			}
			c.Yield()
			return 0
		}}
		r.send(r.pair(p, reactor.ConnConfig{}), "work")
		r.pass(time.Hour)
		assert.Less(t, offers, 200)
		ready = true
		r.pass(15 * time.Minute)
		assert.Equal(t, "work", p.consumed.String())
	})
}

func TestReplyThatIsMadeInManyStepsIsFinishedBeforeEOF(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		steps := 0
		client := r.pair(&probe{onData: func(c *reactor.Conn, data []byte) int {
			if steps++; steps > 200 {
				return len(data)
			}
			_, _ = c.WriteString("x")
			c.Yield()
			return 0
		}}, reactor.ConnConfig{})
		_, err := io.WriteString(client, "request")
		require.NoError(t, errors.Join(err, client.CloseWrite()))
		r.expectEnd(client, strings.Repeat("x", 200))
	})
}

func TestConnectionThatIsYieldedInEveryTurnIsStillRead(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{})
		hook := r.OnPrepare(p.conn.Yield)
		_, err := io.WriteString(client, "hello")
		require.NoError(t, err)
		synctest.Wait()
		for range 3 {
			_, err := r.RunOnce()
			require.NoError(t, err)
		}
		hook.Stop()
		assert.Equal(t, "hello", p.consumed.String())
	})
}

func TestPausedHandlerIsNotBlamedForTheSizeOfARead(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		waited := false
		p := &probe{onData: func(c *reactor.Conn, data []byte) int {
			if waited = !waited; !waited {
				return len(data)
			}
			c.PauseRead()
			r.SetTimeout(time.Second, c.ResumeRead)
			return 0
		}}
		r.send(r.pair(p, reactor.ConnConfig{MaxUnconsumed: 1000}), noise(backlog))
		r.until(p.has(noise(backlog)))
	})
}

func TestPeerBehindASteadyFeedIsHeardAndItsRepliesStayBounded(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		const request = 1000
		mostQueued, update := 0, make([]byte, 8<<10)
		p := &probe{onData: func(c *reactor.Conn, data []byte) (consumed int) {
			for ; len(data)-consumed >= request && c.Reading(); consumed += request {
				_, _ = c.Write(update)
			}
			mostQueued = max(mostQueued, c.Queued())
			return consumed
		}}
		client := r.pair(p, reactor.ConnConfig{})
		r.SetInterval(time.Millisecond, func() {
			for p.conn.Queued() < 256<<10 {
				_, _ = p.conn.Write(update)
			}
		})
		r.pass(time.Second)
		r.send(client, noise(50*request))
		r.pass(time.Second)
		require.Empty(t, p.consumed.String(), "a peer that does not read was read")

		r.while(func() {
			for range 400 {
				_, _ = io.CopyN(io.Discard, client, 8<<10)
				time.Sleep(5 * time.Millisecond)
			}
		})
		assert.Equal(t, 50*request, p.consumed.Len())
		assert.NotContains(t, p.events, "drain", "the feed was meant never to let up")
		assert.Less(t, mostQueued, 400<<10)
	})
}

func TestAutoPauseCanBeSwitchedWhileFull(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{})
		p.write(t, noise(backlog))
		r.send(client, "hello")
		r.pass(time.Second)
		require.Empty(t, p.consumed.String())
		p.conn.SetAutoPause(false)
		assert.True(t, p.conn.Config().NoAutoPause)
		r.until(p.has("hello"))
		p.conn.SetAutoPause(true)
		assert.False(t, p.conn.Reading())
		assert.False(t, p.conn.Paused())
	})
}

func TestOneConnectionSendsOnlyItsBudgetAtOneGo(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		r.pair(p, reactor.ConnConfig{WriteBuffer: 64 << 20})
		for range 512 {
			p.write(t, largeBlock)
		}
		r.NextTick(func() { r.OnPrepare(func() { r.log(fmt.Sprint(r.Stats().BytesWritten >> 20)) }) })
		_, err := r.RunOnce()
		require.NoError(t, err)
		assert.Equal(t, []string{"4"}, r.steps)
	})
}

var largeBlock = noise(32 << 10)

func TestOfferThatIsOwedComesBeforeNewInput(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := &probe{onData: consumeNothing}
		client := r.pair(p, reactor.ConnConfig{})
		r.send(client, "old")
		r.until(p.saw("data"))
		next := &probe{onData: func(_ *reactor.Conn, data []byte) int { r.log(string(data)); return len(data) }}
		_, err := io.WriteString(client, "new")
		require.NoError(t, err)
		synctest.Wait()
		r.OnPrepare(func() { p.conn.SetHandler(next) })
		_, err = r.RunOnce()
		require.NoError(t, err)
		assert.Equal(t, []string{"old", "new"}, r.steps)
	})
}

func TestBurstThatTheKernelWouldTakeDoesNotCountAgainstMaxQueued(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{MaxQueued: 10_000})
		for range 50 {
			p.write(t, noise(1000))
		}
		r.expect(client, strings.Repeat(noise(1000), 50))
	})
}
