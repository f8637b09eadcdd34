package reactor_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

func TestKeptInputIsSpoiltAndNeverShowsAnotherPeer(t *testing.T) {
	test := func(t *testing.T, r *rig) {
		var kept [][]byte
		for _, name := range []string{"alice", "bobby"} {
			p := &probe{onData: func(_ *reactor.Conn, data []byte) int {
				kept = append(kept, data)
				return 0 // so that the second offer comes from a buffer of the pool
			}}
			client := r.pair(p, reactor.ConnConfig{})
			for range 2 {
				before := len(kept)
				r.send(client, name)
				r.until(func() bool { return len(kept) > before })
			}
			require.NoError(t, client.CloseWrite())
			r.until(p.saw("close"))
			assert.Equal(t, name+name, p.rest)
		}
		for _, data := range kept {
			assert.Equal(t, strings.Repeat("\xdd", len(data)), string(data))
		}
		assert.Zero(t, r.Stats().Held)
	}
	test(t, onKernel(t, reactor.WithGoroutineCheck()))
	onVirtualTime(t, test)
}

func TestLoopCloseEndsInOrderOnlyAStreamThatWasComplete(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*reactor.Conn)
		want   error
	}{
		"in mid-stream":    {nothing, syscall.ECONNRESET},
		"after CloseWrite": {func(c *reactor.Conn) { _ = c.CloseWrite() }, nil},
		"after Close":      {func(c *reactor.Conn) { _ = c.Close() }, nil},
		"between requests": {func(c *reactor.Conn) { c.SetEvictable(true) }, nil},
	} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			p := new(probe)
			client := r.pair(p, reactor.ConnConfig{})
			p.write(t, "some")
			c.before(p.conn)
			require.NoError(t, r.Close())
			_, err := io.ReadAll(client)
			assert.ErrorIs(t, err, c.want, name)
		})
	}
}

func TestShutdownThatDropsInputEndsInAReset(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*testing.T, *probe)
		input  string
		want   error
	}{
		"behind full output": {func(t *testing.T, p *probe) { p.write(t, noise(backlog)) }, "request", syscall.ECONNRESET},
		"behind a pause":     {func(_ *testing.T, p *probe) { p.conn.PauseRead() }, "request", syscall.ECONNRESET},
		"left unconsumed":    {func(_ *testing.T, p *probe) { p.onData = consumeNothing }, "requ", syscall.ECONNRESET},
		"full with no input": {func(t *testing.T, p *probe) { p.write(t, noise(backlog)) }, "", nil},
		"served":             {func(*testing.T, *probe) {}, "request", nil},
	} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			p := new(probe)
			client := r.pair(p, reactor.ConnConfig{})
			c.before(t, p)
			written := p.conn.Queued()
			r.send(client, c.input)
			r.Shutdown(time.Hour)
			r.until(p.saw("shutdown"))
			read := make(chan error, 1)
			go func() {
				got, err := io.ReadAll(client)
				assert.Len(t, got, written, name)
				read <- err
			}()
			r.mustRun()
			assert.ErrorIs(t, <-read, c.want, name)
			assert.Equal(t, c.want != nil, errors.Is(p.err, reactor.ErrShutdown), name)
		})
	}
}

func TestShutdownRunsWaitingJobsOrSaysHowManyItDropped(t *testing.T) {
	for grace, dropped := range map[time.Duration]int{time.Minute: 0, 3500 * time.Millisecond: 7} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			succeeded := 0
			for range 10 {
				reactor.Work(t.Context(), r.Loop, func(context.Context) (int, error) {
					time.Sleep(time.Second)
					return 1, nil
				}, func(n int, _ error) { succeeded += n })
			}
			r.Shutdown(grace)
			if err := r.run(); dropped == 0 {
				assert.NoError(t, err)
			} else {
				assert.Equal(t, &reactor.ShutdownError{Jobs: dropped}, err)
			}
			assert.Equal(t, 10-dropped, succeeded)
			time.Sleep(time.Second)
		}, reactor.WithWorkers(1))
	}
}

func TestMemoryIsLimitedByDefaultAndTheLimitCanBeRaisedOrLifted(t *testing.T) {
	for _, c := range []struct {
		options []reactor.Option
		shed    bool
	}{{nil, true}, {[]reactor.Option{reactor.WithMemoryLimit(1 << 30)}, false}, {[]reactor.Option{reactor.WithMemoryLimit(0)}, false}} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			p := new(probe)
			r.pair(p, reactor.ConnConfig{})
			p.conn.Charge(512 << 20)
			r.pass(time.Second)
			require.False(t, p.conn.Closed())
			p.conn.Charge(1)
			r.pass(time.Second)
			assert.Equal(t, c.shed, errors.Is(p.err, reactor.ErrMemoryLimit))
		}, c.options...)
	}
}

func TestBlockedLogDoesNotHoldUpTheLoopAndRunWaitsForIt(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	synctest.Test(t, func(t *testing.T) {
		unread, log := io.Pipe()
		slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
		l, start := reactortest.New(t, reactor.WithErrorHandler(nil)), time.Now()
		l.NextTick(func() {
			l.ReportError(errors.New("first"))
			l.Logger().Info("second")
		})
		l.SetTimeout(time.Minute, func() { assert.Equal(t, time.Minute, time.Since(start)) })
		read := make(chan []byte)
		go func() {
			time.Sleep(time.Minute + time.Second)
			text, _ := io.ReadAll(unread)
			read <- text
		}()
		require.NoError(t, l.Run(t.Context()))
		require.NoError(t, log.Close())
		assert.Regexp(t, "(?s)first.*second", string(<-read))
	})
}
