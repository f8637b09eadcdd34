package reactor_test

import (
	"crypto/tls"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

// stall blocks the loop for d in a callback, in whose first moment the peer acts.
func (r *rig) stall(d time.Duration, act func()) {
	r.SetImmediate(func() {
		act()
		time.Sleep(d)
	})
	r.pass(d)
}

// sip reads size bytes, a few at a time.
func (r *rig) sip(from io.Reader, size int, every time.Duration) {
	r.t.Helper()
	r.while(func() {
		for left := size; left > 0; left -= 32 << 10 {
			time.Sleep(every)
			if _, err := io.CopyN(io.Discard, from, int64(min(left, 32<<10))); !assert.NoError(r.t, err, "with %d bytes left", left) {
				return
			}
		}
	})
}

func TestInputThatCameDuringAStallIsServedBeforeAnyTimeout(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		var expected *reactor.Timer
		idle, awaited := new(probe), &probe{onData: func(_ *reactor.Conn, data []byte) int { expected.Stop(); return len(data) }}
		clients := []peer{r.pair(idle, reactor.ConnConfig{IdleTimeout: time.Minute}), r.pair(awaited, reactor.ConnConfig{})}
		expected = awaited.conn.Expect(time.Minute, r.step("too slow"))
		r.stall(61*time.Second, func() {
			for _, client := range clients {
				_, _ = io.WriteString(client, "in time")
			}
		})
		r.pass(30 * time.Second)
		assert.Equal(t, []string{"open", "data"}, idle.events)
		assert.Equal(t, []string{"open", "data"}, awaited.events)
		assert.Empty(t, r.steps)
	})
}

func TestExpectWaitsOutAPauseAndAStallAndEndsWithItsConnection(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p, start := new(probe), time.Now()
		r.pair(p, reactor.ConnConfig{})
		expect := func() {
			start = time.Now()
			p.conn.Expect(time.Minute, func() { r.log(time.Since(start).String()) })
		}
		expect()
		r.pass(time.Hour)

		expect()
		p.conn.PauseRead()
		r.SetTimeout(150*time.Second, p.conn.ResumeRead)
		r.pass(time.Hour)

		expect()
		r.stall(80*time.Second, func() {})
		r.pass(time.Hour)

		expect()
		p.conn.Abort(nil)
		r.pass(time.Hour)
		assert.Equal(t, []string{"1m0s", "3m0s", "1m40s"}, r.steps)
	})
}

func TestIdleClockStandsStillDuringAPause(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p, start := new(probe), time.Now()
		r.pair(p, reactor.ConnConfig{IdleTimeout: time.Minute})
		r.SetTimeout(20*time.Second, p.conn.PauseRead)
		r.SetTimeout(time.Hour, p.conn.ResumeRead)
		r.mustRun()
		assert.Equal(t, time.Hour+40*time.Second, time.Since(start))
		assert.Less(t, r.Stats().Iterations, uint64(100))
	})
}

func TestOutputThatIsWrittenAsTheTimeRunsOutIsNotTakenForStuck(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		r.pair(p, reactor.ConnConfig{})
		r.SetTimeout(time.Minute, func() { p.write(t, "beat") })
		p.conn.SetIdleTimeout(time.Minute)
		r.pass(90 * time.Second)
		assert.Equal(t, []string{"open"}, p.events)
	})
}

func TestBytesThatTheKernelIsStillDeliveringAreProgress(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{IdleTimeout: time.Minute, WriteBuffer: 2 * backlog})
		p.write(t, noise(backlog))
		r.sip(client, backlog-64<<10, 20*time.Second)
		require.NotContains(t, p.events, "timeout")
		start := time.Now()
		r.mustRun()
		assert.InDelta(t, 65, time.Since(start).Seconds(), 5)
	})
}

func TestPeerThatTakesNoneOfItsOutputIsTimedOutWhateverWeDo(t *testing.T) {
	for name, meanwhile := range map[string]func(*reactor.Conn){
		"write more": func(c *reactor.Conn) { _, _ = c.WriteString("more") },
		"pause":      (*reactor.Conn).PauseRead,
		"flicker":    func(c *reactor.Conn) { c.ResumeRead(); c.PauseRead() },
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(t *testing.T, r *rig) {
				p, start := new(probe), time.Now()
				client := r.pair(p, reactor.ConnConfig{IdleTimeout: time.Minute, WriteBuffer: 2 * backlog})
				p.write(t, noise(backlog))
				r.SetInterval(time.Second, func() { meanwhile(p.conn) }).Unref()
				r.mustRun()
				assert.InDelta(t, 68, time.Since(start).Seconds(), 8)
				require.ErrorIs(t, p.err, reactor.ErrIdleTimeout)
				_, err := r.readAll(client)
				assert.ErrorIs(t, err, syscall.ECONNRESET)
			})
		})
	}
}

func TestDialThatWasOnTimeOpensAfterAStall(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "up.test", "second.test"} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			reactortest.SetHost(t, "up.test", "127.0.0.1")
			reactortest.SetHost(t, "second.test", "10.0.0.1", "127.0.0.1")
			reactortest.Blackhole(t, "10.0.0.1")
			_, port, _ := net.SplitHostPort(r.remote().Addr().String())
			p := new(probe)
			dial := func() { r.Dial("tcp", host+":"+port, p, &reactor.DialConfig{Timeout: time.Second}) }
			if host == "second.test" {
				dial()
				r.pass(time.Millisecond)
				dial = func() {}
			}
			r.stall(time.Minute, dial)
			r.pass(time.Minute)
			assert.Equal(t, []string{"open"}, p.events, "%s: %v", host, p.err)
		})
	}
}

func TestHandshakeThatWasOnTimeSucceedsAfterAStall(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client, _ := r.secure(role{false, tls.VersionTLS13}, p, reactor.ConnConfig{})
		r.stall(time.Minute, func() { go func() { _ = client.Handshake() }() })
		r.pass(time.Minute)
		assert.Equal(t, []string{"open"}, p.events, p.err)
	})
}

func TestGraceThatEndsInAStallGivesOneMoreTurn(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := &probe{onShutdown: nothing}
		client := r.pair(p, reactor.ConnConfig{})
		r.Shutdown(time.Second)
		r.SetImmediate(func() {
			_ = client.CloseWrite()
			time.Sleep(time.Minute)
		})
		r.mustRun()
		assert.NoError(t, p.err)
	})
}

func TestPeerIsNotTimedWhileAHandlerYieldsItsWayThroughWhatItSent(t *testing.T) {
	for name, watch := range map[string]func(*reactor.Conn){
		"idle":   func(c *reactor.Conn) { c.SetIdleTimeout(time.Minute) },
		"expect": func(c *reactor.Conn) { c.Expect(time.Minute, func() { c.Abort(reactor.ErrIdleTimeout) }) },
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(t *testing.T, r *rig) {
				p, sent := &probe{onOpen: watch, onData: func(c *reactor.Conn, _ []byte) int {
					time.Sleep(time.Second)
					c.Yield()
					return 1
				}}, noise(200)
				r.send(r.pair(p, reactor.ConnConfig{}), sent)
				r.mustRun()
				requireSame(t, sent, p.consumed.String())
				assert.ErrorIs(t, p.err, reactor.ErrIdleTimeout, "its silence afterwards counts")
			})
		})
	}
}

func TestWriteTimeoutEndsAPeerThatTakesNothingWhateverElseHappens(t *testing.T) {
	for name, meanwhile := range map[string]func(*reactor.Conn, peer){
		"we write more":     func(c *reactor.Conn, _ peer) { _, _ = c.WriteString("more") },
		"we pause":          func(c *reactor.Conn, _ peer) { c.PauseRead() },
		"we set it again":   func(c *reactor.Conn, _ peer) { c.SetWriteTimeout(time.Minute) },
		"we lift the idle":  func(c *reactor.Conn, _ peer) { c.SetIdleTimeout(0) },
		"we renew the idle": func(c *reactor.Conn, _ peer) { c.SetIdleTimeout(time.Hour) },
		"we hand over":      func(c *reactor.Conn, _ peer) { c.HandOver(c.Handler()) },
		"the peer sends":    func(_ *reactor.Conn, client peer) { _, _ = io.WriteString(client, "x") },
	} {
		for _, inKernel := range []int{0, 2 * backlog} {
			t.Run(name, func(t *testing.T) {
				onVirtualTime(t, func(t *testing.T, r *rig) {
					p, start := new(probe), time.Now()
					client := r.pair(p, reactor.ConnConfig{WriteTimeout: time.Minute, WriteBuffer: inKernel, NoAutoPause: true})
					p.write(t, noise(backlog))
					r.SetInterval(time.Second, func() { meanwhile(p.conn, client) }).Unref()
					r.mustRun()
					assert.InDelta(t, 68, time.Since(start).Seconds(), 8)
					require.ErrorIs(t, p.err, reactor.ErrWriteTimeout)
					assert.ErrorIs(t, p.err, os.ErrDeadlineExceeded)
				})
			})
		}
	}
}

func TestWriteTimeoutSparesASlowReaderAndAnIdlePeerAndThenRests(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{})
		p.conn.SetWriteTimeout(time.Minute)
		p.write(t, noise(backlog))
		r.sip(client, backlog, 40*time.Second)
		r.pass(time.Hour)
		turns := r.Stats().Iterations
		r.pass(100 * time.Hour)
		assert.LessOrEqual(t, r.Stats().Iterations-turns, uint64(2))

		p.write(t, noise(backlog))
		r.pass(50 * time.Second)
		p.conn.SetWriteTimeout(0)
		r.pass(time.Hour)
		assert.False(t, p.conn.Closed())
		assert.GreaterOrEqual(t, p.conn.OutputIdle(), time.Hour)
	})
}

func TestPipeGivesItsWriteTimeoutToBothSidesAndSparesAnIdleOne(t *testing.T) {
	for _, toClient := range []bool{true, false} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			x := r.relayBetween(reactor.ConnConfig{WriteTimeout: time.Minute}, reactor.ConnConfig{})
			r.send(x.client, "hello")
			r.expect(x.upstream, "hello")
			r.pass(time.Hour)
			require.Empty(t, x.outcomes)
			from := x.client
			if toClient {
				from = x.upstream
			}
			go func() { _, _ = io.WriteString(from, noise(backlog)) }()
			assert.ErrorIs(t, x.outcome(r), reactor.ErrWriteTimeout)
		})
	}
}

func TestExpectDoesNotFireWhileOurOwnFullOutputPausesReading(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{})
		p.write(t, noise(backlog))
		p.conn.Expect(time.Minute, r.step("too slow"))
		r.pass(time.Hour)
		require.Empty(t, r.steps)
		r.expect(client, noise(backlog))
		r.pass(time.Hour)
		assert.Equal(t, []string{"too slow"}, r.steps)
	})
}

func TestOnlyCloseNowEndsInOrderAndOnlyWithNothingLeft(t *testing.T) {
	for name, c := range map[string]struct {
		end     func(*reactor.Conn, error)
		written int
		want    error
	}{
		"Abort":                {(*reactor.Conn).Abort, 10, syscall.ECONNRESET},
		"CloseNow":             {(*reactor.Conn).CloseNow, 10, nil},
		"CloseNow with output": {(*reactor.Conn).CloseNow, backlog, syscall.ECONNRESET},
	} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			p := new(probe)
			client := r.pair(p, reactor.ConnConfig{})
			p.write(t, noise(c.written))
			r.pass(time.Second)
			c.end(p.conn, reactor.ErrIdleTimeout)
			_, err := r.readAll(client)
			assert.ErrorIs(t, err, c.want, name)
			assert.ErrorIs(t, p.err, reactor.ErrIdleTimeout)
		})
	}
}
