package reactor_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"runtime"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

func (r *rig) relayBetween(client, upstream reactor.ConnConfig) *relay {
	x, front, back := new(relay), new(probe), new(probe)
	x.client, x.upstream = r.pair(front, client), r.pair(back, upstream)
	reactor.Pipe(front.conn, back.conn, x.done)
	return x
}

// eitherSideTimed runs test with an idle timeout of a minute on the client, on the upstream, and on both.
func eitherSideTimed(t *testing.T, test func(*testing.T, *rig, *relay)) {
	for _, timeouts := range [][2]time.Duration{{time.Minute, 0}, {0, time.Minute}, {time.Minute, time.Minute}, {time.Hour, time.Minute}} {
		t.Run(fmt.Sprint(timeouts), func(t *testing.T) {
			onVirtualTime(t, func(t *testing.T, r *rig) {
				test(t, r, r.relayBetween(reactor.ConnConfig{IdleTimeout: timeouts[0], WriteBuffer: 1 << 20}, reactor.ConnConfig{IdleTimeout: timeouts[1]}))
			})
		})
	}
}

func TestPipeIsNotIdleWhileASlowDownloadMoves(t *testing.T) {
	eitherSideTimed(t, func(t *testing.T, r *rig, x *relay) {
		go func() { _, _ = io.WriteString(x.upstream, noise(backlog)) }()
		r.sip(x.client, backlog, 20*time.Second)
		r.send(x.client, "next")
		r.expect(x.upstream, "next")
	})
}

func TestPipeInWhichNothingMovesIsTimedOut(t *testing.T) {
	for _, size := range []int{0, 500_000, 2 * backlog} {
		eitherSideTimed(t, func(t *testing.T, r *rig, x *relay) {
			start := time.Now()
			go func() { _, _ = io.WriteString(x.upstream, noise(size)) }()
			require.ErrorIs(t, x.outcome(r), reactor.ErrIdleTimeout)
			assert.InDelta(t, 68, time.Since(start).Seconds(), 8)
			_, err := r.readAll(x.client)
			assert.ErrorIs(t, err, syscall.ECONNRESET)
		})
	}
}

func TestPipeDeliversTheReplyThatCameBeforeAResetToASlowClient(t *testing.T) {
	for _, size := range []int{10, 230_000} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			x := r.relayBetween(reactor.ConnConfig{}, reactor.ConnConfig{ReadBuffer: 256 << 10, WriteBuffer: 256 << 10})
			for rest := noise(size); rest != ""; rest = rest[min(len(rest), 60_000):] {
				_, err := io.WriteString(x.upstream, rest[:min(len(rest), 60_000)])
				require.NoError(t, err)
				synctest.Wait()
			}
			reset(t, x.upstream)
			r.pass(20 * time.Second)
			got, err := r.readAll(x.client)
			requireSame(t, noise(size), got)
			require.ErrorIs(t, err, syscall.ECONNRESET)
			assert.ErrorIs(t, x.outcome(r), syscall.ECONNRESET)
		})
	}
}

func TestPipeLetsAClientFinishItsUploadAndReadTheRefusal(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		x := r.relayBetween(reactor.ConnConfig{}, reactor.ConnConfig{})
		uploaded := r.background(func() { _, _ = io.WriteString(x.client, noise(backlog)) })
		r.send(x.upstream, noise(240_000))
		r.pass(time.Second)
		reset(t, x.upstream)
		uploaded()
		got, _ := r.readAll(x.client)
		requireSame(t, noise(240_000), got)
		assert.Error(t, x.outcome(r))
	})
}

func TestPipeDeliversWhatAClientSentBeforeItResetDuringTheDial(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		reactortest.SetHost(t, "slow.test", "10.0.0.1", "127.0.0.1")
		reactortest.Blackhole(t, "10.0.0.1")
		remote := r.remote()
		_, port, _ := net.SplitHostPort(remote.Addr().String())
		x := r.relayTo("slow.test:"+port, reactor.ConnConfig{})
		r.Shutdown(time.Hour) // which must not cancel the dial either
		r.pass(time.Millisecond)
		r.send(x.client, "request")
		reset(t, x.client)
		got, err := r.readAll(r.accept(remote))
		assert.Equal(t, "request", got)
		assert.ErrorIs(t, err, syscall.ECONNRESET)
	})
}

func TestPipeThatTheLoopCutsOffIsResetOnBothSides(t *testing.T) {
	for want, cut := range map[error]func(*rig){
		reactor.ErrShutdown: func(r *rig) { r.Shutdown(time.Second); require.ErrorIs(r.t, r.run(), reactor.ErrShutdown) },
		reactor.ErrClosed:   func(r *rig) { require.NoError(r.t, r.Close()) },
	} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			x := r.relay(reactor.ConnConfig{})
			r.send(x.client, "half of an upl")
			r.expect(x.upstream, "half of an upl")
			cut(r)
			for _, end := range []peer{x.client, x.upstream} {
				_, err := io.ReadAll(end)
				require.ErrorIs(t, err, syscall.ECONNRESET)
			}
			require.Len(t, x.outcomes, 1)
			assert.ErrorIs(t, x.outcomes[0], want)
		})
	}
}

func TestPipeNeverSendsALargeReadPastTLS(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		front, back, sent := new(probe), new(probe), noise(backlog)
		client, _ := r.secure(role{false, tls.VersionTLS13}, front, reactor.ConnConfig{})
		r.shakeHands(client, front)
		upstream := r.pair(back, reactor.ConnConfig{})
		reactor.Pipe(front.conn, back.conn, nil)
		for _, way := range [][2]net.Conn{{upstream, client}, {client, upstream}} {
			go func() { _, _ = io.WriteString(way[0], sent) }()
			r.expect(way[1], sent)
		}
	})
}

func TestLargeTransferIsSplicedInOrderAndLeavesNoDescriptor(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux splices")
	}
	for _, cfg := range []reactor.ConnConfig{{}, {WriteBuffer: 40 << 10, MaxQueued: 100 << 10}} {
		r, sent := onKernel(t), noise(8*backlog)
		x := r.relayBetween(cfg, reactor.ConnConfig{})
		before, most := openDescriptors(t), 0
		probing := r.OnPrepare(func() {
			if r.Stats().BytesRead > 0 && most <= before {
				most = openDescriptors(t)
			}
		})
		go func() { _, _ = io.WriteString(x.upstream, sent) }()
		r.expect(x.client, sent)
		probing.Stop()
		assert.Equal(t, before+2, most, "nothing was spliced")
		assert.EqualValues(t, len(sent), r.Stats().BytesRead)
		assert.EqualValues(t, len(sent), r.Stats().BytesWritten)
		r.pass(20 * time.Millisecond)
		assert.Equal(t, before, openDescriptors(t))

		go func() { _, _ = io.WriteString(x.upstream, sent) }()
		r.expect(x.client, sent[:backlog])
		reset(t, x.client)
		assert.Error(t, x.outcome(r))
		assert.Zero(t, r.Stats().Held)
	}
}

func TestStuckPipeIsTimedOutThoughOneSideHasReset(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		x, front, back := new(relay), new(probe), new(probe)
		x.client, x.upstream = r.pair(front, reactor.ConnConfig{}), r.pair(back, reactor.ConnConfig{})
		reactor.Pipe(front.conn, back.conn, x.done)
		go func() { _, _ = io.WriteString(x.client, noise(8*backlog)) }()
		r.until(func() bool { return front.conn.Paused() && back.conn.Queued() > 0 })
		for front.conn.Undelivered() == 0 { // until a reply is stuck in the kernel, and none of it in the queue
			r.send(x.upstream, noise(16<<10))
			r.pass(time.Millisecond)
		}
		reset(t, x.client)
		back.conn.SetIdleTimeout(time.Minute)
		r.pass(2 * time.Minute)
		assert.Len(t, x.outcomes, 1)
	})
}
