package reactor_test

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket"
	"github.com/evloop/evloop/reactor/reactortest"
)

func TestShutdownClosesListenersThenIdleConnsAndCutsOffOnlyTheStubborn(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start := time.Now()
		noteClose := func(name string) func(*reactor.Conn) {
			return func(*reactor.Conn) { r.log(name + " " + time.Since(start).String()) }
		}
		addr := r.listen(nil, newEcho).Addr().String()
		r.OnShutdown(func() {
			_, err := reactortest.Dial(t, "tcp", addr)
			assert.ErrorIs(t, err, syscall.ECONNREFUSED)
			_, err = r.Listen("tcp", addr, newEcho, nil)
			assert.ErrorIs(t, err, reactor.ErrShutdown)
			assert.True(t, r.ShuttingDown())
			r.log("hook")
		})
		idle := &probe{onClose: noteClose("idle")}
		busy := &probe{onClose: noteClose("busy"), onShutdown: func(c *reactor.Conn) {
			r.SetTimeout(time.Second, func() { _, _ = c.WriteString("finished"); _ = c.Close() })
		}}
		stubborn := &probe{onClose: noteClose("stubborn")}
		r.pair(idle, reactor.ConnConfig{})
		busyClient := r.pair(busy, reactor.ConnConfig{})
		r.pair(stubborn, reactor.ConnConfig{})
		stubborn.write(t, noise(backlog))
		r.work(t.Context(), "job", takes(time.Hour))

		r.Shutdown(3 * time.Second)
		err := r.run()
		require.ErrorIs(t, err, reactor.ErrShutdown)
		assert.Equal(t, &reactor.ShutdownError{Conns: 1, Bytes: backlog - 64<<10, Jobs: 1}, err)
		require.ErrorContains(t, err, "cut off 1 connection with 2031616 bytes undelivered, and 1 job")
		assert.Equal(t, []string{"hook", "idle 500ms", "busy 1.5s", "job: " + reactor.ErrShutdown.Error(), "stubborn 3s"}, r.steps)
		require.NoError(t, idle.err)
		require.NoError(t, busy.err)
		require.ErrorIs(t, stubborn.err, reactor.ErrShutdown)
		r.expectEnd(busyClient, "finished")

		assert.False(t, r.ShuttingDown())
		r.requireEcho(r.listen(nil, newEcho).Addr())
	})
}

func TestCancellingTheContextDeliversEverythingAndReturnsNil(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, tight)
		p.write(t, noise(backlog))
		r.SetInterval(time.Hour, r.step("timer"))
		defer r.Hold()()
		ctx, cancel := context.WithCancel(t.Context())
		received := r.background(func() {
			cancel()
			got := new(strings.Builder)
			_, err := io.Copy(got, client)
			assert.NoError(t, err)
			assert.Equal(t, backlog, got.Len())
			assert.NoError(t, client.Close())
		})
		require.NoError(t, r.Run(ctx))
		received()
		assert.NoError(t, p.err)
		assert.Empty(t, r.steps)
	}, reactor.WithShutdownGrace(patience))
}

func TestOnlyAShorterGraceReplacesTheOneInForce(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start, p := time.Now(), &probe{onShutdown: nothing}
		client := r.pair(p, reactor.ConnConfig{})
		r.Shutdown(time.Minute)
		r.Shutdown(time.Hour)
		time.AfterFunc(time.Second, func() { r.Shutdown(time.Hour) })
		time.AfterFunc(2*time.Second, func() { r.Shutdown(5 * time.Second) })
		require.ErrorIs(t, r.run(), reactor.ErrShutdown)
		assert.Equal(t, 7*time.Second, time.Since(start))
		assert.Equal(t, []string{"open", "shutdown", "close"}, p.events)
		_, err := r.readAll(client)
		assert.ErrorIs(t, err, syscall.ECONNRESET, "a reply that was cut off must not end like a whole one")
	})
}

func TestShutdownWithNoGraceIsCleanIfNothingIsLost(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{})
		r.Shutdown(0)
		alive, err := r.RunOnce()
		require.NoError(t, err)
		assert.False(t, alive)
		assert.Equal(t, []string{"open", "shutdown", "close"}, p.events)
		require.NoError(t, p.err)
		r.expectEnd(client, "")
	})
}

func TestShutdownWaitsForQueuedJobsAfterTheLastConnectionHasGone(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := &probe{onShutdown: func(c *reactor.Conn) { r.SetTimeout(90*time.Second, func() { c.Abort(nil) }) }}
		r.pair(p, reactor.ConnConfig{})
		for _, name := range []string{"a", "b", "c"} {
			r.work(t.Context(), name, takes(time.Minute))
		}
		r.Shutdown(time.Hour)
		r.mustRun()
		assert.Equal(t, []string{"a: done", "b: done", "c: done"}, r.steps)
	}, reactor.WithWorkers(1))
}

func TestShutdownCancelsADialUnlessItHasBytesToDeliver(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		remote := r.remote()
		reactortest.SetHost(t, "slow.test", "10.0.0.1", "127.0.0.1")
		reactortest.Blackhole(t, "10.0.0.1")
		_, port, _ := net.SplitHostPort(remote.Addr().String())
		empty, loaded := new(probe), new(probe)
		r.Dial("tcp", "slow.test:"+port, empty, nil)
		_, _ = r.Dial("tcp", "slow.test:"+port, loaded, nil).WriteString("last words")
		r.Shutdown(time.Minute)
		r.mustRun()

		assert.Equal(t, []string{"close"}, empty.events)
		require.ErrorIs(t, empty.err, reactor.ErrShutdown)
		assert.Equal(t, []string{"open", "shutdown", "close"}, loaded.events)
		r.expectEnd(r.accept(remote), "last words")
	})
}

func TestHandlerThatAlwaysRedialsCannotKeepTheLoopFromEnding(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		reactortest.Blackhole(t, "10.0.0.1")
		p := new(probe)
		p.onClose = func(*reactor.Conn) { r.Dial("tcp", "10.0.0.1:1", p, nil) }
		p.onClose(nil)
		r.Shutdown(time.Second)
		require.ErrorIs(t, r.run(), reactor.ErrShutdown)
		require.NoError(t, r.Close())
		assert.ErrorIs(t, p.err, reactor.ErrClosed)
		assert.ErrorContains(t, errors.Join(r.takeErrors()...), "gave up")
	})
}

// requireNoGoroutineIn allows for one that has done its last act and has yet to vanish.
func requireNoGoroutineIn(t *testing.T, function string) {
	t.Helper()
	stacks := make([]byte, 1<<20)
	for deadline := time.Now().Add(patience); ; runtime.Gosched() {
		all := string(stacks[:runtime.Stack(stacks, true)])
		if !strings.Contains(all, function) {
			return
		}
		require.True(t, time.Now().Before(deadline), all)
	}
}

func TestCloseRunsWhatIsOwedAndFreesEveryDescriptorAndGoroutine(t *testing.T) {
	require.NoError(t, onKernel(t).Close()) // so that the runtime has its own descriptors
	fd, _ := pipe(t)
	before := openDescriptors(t)
	r := onKernel(t)
	p := new(probe)
	client := r.pair(p, reactor.ConnConfig{})
	r.listen(nil, newEcho)
	_, err := r.Watch(fd, poller.Read, func(poller.Ready) {})
	require.NoError(t, err)
	r.SetTimeout(0, r.step("timer"))
	r.SetImmediate(r.step("immediate"))
	r.work(t.Context(), "job", takes(time.Hour))
	r.OnClose(r.step("hook"))
	require.NoError(t, r.Post(func() { r.log("post"); p.write(t, "goodbye") }))

	require.NoError(t, r.Close())
	assert.Equal(t, []string{"post", "hook", "job: " + reactor.ErrClosed.Error()}, r.steps)
	require.ErrorIs(t, p.err, reactor.ErrClosed)
	got := new(strings.Builder)
	_, err = io.Copy(got, client)
	require.ErrorIs(t, socket.Portable(err), syscall.ECONNRESET)
	if runtime.GOOS != "windows" { // where a reset destroys unread input
		assert.Equal(t, "goodbye", got.String())
	}
	require.NoError(t, client.Close())
	assert.Equal(t, before, openDescriptors(t))
	requireNoGoroutineIn(t, "reactor.(*Loop).spawn")
	stats := r.Stats()
	assert.Zero(t, stats.Conns+stats.Listeners+stats.Watchers+stats.Timers+stats.Jobs)
}

func TestClosedLoopRefusesEverythingWithoutHarm(t *testing.T) {
	r := onKernel(t)
	require.NoError(t, r.Close())
	require.ErrorIs(t, r.Run(t.Context()), reactor.ErrClosed)
	require.ErrorIs(t, r.Post(r.step("post")), reactor.ErrClosed)
	_, err := r.Listen("tcp", "127.0.0.1:0", newEcho, nil)
	require.ErrorIs(t, err, reactor.ErrClosed)
	p := new(probe)
	r.Dial("tcp", "127.0.0.1:1", p, nil)
	require.ErrorIs(t, p.err, reactor.ErrClosed)
	assert.False(t, r.SetTimeout(0, r.step("timer")).Stop())
	r.Shutdown(0)
	r.Hold()()
	assert.Empty(t, r.steps)
}

func TestCloseFromACallbackTakesEffectAsRunReturns(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := new(probe)
		r.pair(p, reactor.ConnConfig{})
		r.SetImmediate(func() {
			assert.NoError(t, r.Close())
			assert.Equal(t, []string{"open"}, p.events)
		})
		r.mustRun()
		require.ErrorIs(t, p.err, reactor.ErrClosed)
		assert.ErrorIs(t, r.Post(r.step("post")), reactor.ErrClosed)
	})
}

func TestNewThatFailsHalfWayLeavesNoDescriptor(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	require.NoError(t, onKernel(t).Close())
	freeOne := useUpDescriptors(t)
	for failures := 0; ; failures++ {
		before := openDescriptors(t)
		l, err := reactor.New()
		if err == nil {
			require.NoError(t, l.Close())
			require.Positive(t, failures)
			return
		}
		require.ErrorIs(t, err, syscall.EMFILE)
		require.Equal(t, before, openDescriptors(t))
		freeOne()
	}
}

func TestGoexitDuringShutdownOrCloseCostsNobodyElseTheirCallback(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		aside := func(fn func()) {
			var runner sync.WaitGroup
			runner.Go(fn)
			runner.Wait()
		}
		other := new(probe)
		r.pair(&probe{onShutdown: func(*reactor.Conn) { runtime.Goexit() }}, reactor.ConnConfig{})
		r.pair(other, reactor.ConnConfig{})
		r.Shutdown(time.Hour)
		aside(func() { _ = r.Run(t.Context()) })
		r.mustRun()
		assert.Equal(t, []string{"open", "shutdown", "close"}, other.events)

		require.NoError(t, r.Post(runtime.Goexit))
		require.NoError(t, r.Post(r.step("post")))
		r.OnClose(runtime.Goexit)
		r.OnClose(r.step("hook"))
		aside(func() { _ = r.Close() })
		assert.Equal(t, []string{"post", "hook"}, r.steps)
	})
}
