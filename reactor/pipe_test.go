package reactor_test

import (
	"crypto/tls"
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// A relay is a proxy between two peers that the test holds.
type relay struct {
	client, upstream peer
	outcomes         []error
}

func (x *relay) done(err error) { x.outcomes = append(x.outcomes, err) }

func (x *relay) outcome(r *rig) error {
	r.t.Helper()
	r.mustRun()
	require.Len(r.t, x.outcomes, 1)
	return x.outcomes[0]
}

func (r *rig) relayTo(addr string, cfg reactor.ConnConfig) *relay {
	x := new(relay)
	x.client = r.pair(&probe{onOpen: func(c *reactor.Conn) {
		reactor.Pipe(c, r.Dial("tcp", addr, nil, &reactor.DialConfig{ConnConfig: cfg}), x.done)
	}}, cfg)
	return x
}

func (r *rig) relay(cfg reactor.ConnConfig) *relay {
	remote := r.remote()
	x := r.relayTo(remote.Addr().String(), cfg)
	x.upstream = r.accept(remote)
	return x
}

func TestPipeCarriesAHalfCloseEitherWayAndTheReplyAfterIt(t *testing.T) {
	for _, clientFirst := range []bool{true, false} {
		onBoth(t, func(t *testing.T, r *rig) {
			x := r.relay(tight)
			ends := []peer{x.client, x.upstream}
			if !clientFirst {
				ends = []peer{x.upstream, x.client}
			}
			for i, from := range ends {
				sent := noise(backlog + i)
				go func() {
					_, _ = io.WriteString(from, sent)
					_ = from.CloseWrite()
				}()
				r.expectEnd(ends[1-i], sent)
			}
			assert.NoError(t, x.outcome(r))
		})
	}
}

func TestPipeIsBoundedWhileBothPeersOnlyWriteAndThenDeliversEverything(t *testing.T) {
	for _, maxQueued := range []int{0, 1000} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			x, sent := r.relay(reactor.ConnConfig{MaxQueued: maxQueued}), noise(backlog)
			for _, end := range []peer{x.client, x.upstream} {
				go func() { _, _ = io.WriteString(end, sent) }()
			}
			r.pass(time.Hour)
			assert.LessOrEqual(t, r.Stats().Queued, int64(256<<10))
			r.requireIdle()
			r.expect(x.upstream, sent)
			r.expect(x.client, sent)
		})
	}
}

func TestPipePassesAResetOnAsAReset(t *testing.T) {
	for _, byClient := range []bool{true, false} {
		onBoth(t, func(t *testing.T, r *rig) {
			x := r.relay(reactor.ConnConfig{})
			from, to := x.upstream, x.client
			if byClient {
				from, to = to, from
			}
			r.send(from, "partial")
			r.expect(to, "partial")
			reset(t, from)
			_, err := r.readAll(to)
			require.ErrorIs(t, err, syscall.ECONNRESET)
			assert.ErrorIs(t, x.outcome(r), syscall.ECONNRESET)
		})
	}
}

func TestPipeToADeadUpstreamClosesTheClientAndSaysWhy(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		dead := r.remote()
		require.NoError(t, dead.Close())
		x := r.relayTo(dead.Addr().String(), reactor.ConnConfig{})
		r.expectEnd(x.client, "")
		require.NoError(t, x.client.Close())
		assert.ErrorIs(t, x.outcome(r), syscall.ECONNREFUSED)
	})
}

func TestPipeGoesOnRelayingThroughTheGrace(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		x := r.relay(reactor.ConnConfig{})
		r.Shutdown(time.Hour)
		r.pass(time.Minute)
		r.send(x.client, "request")
		require.NoError(t, x.client.CloseWrite())
		r.expectEnd(x.upstream, "request")
		r.send(x.upstream, "reply")
		require.NoError(t, x.upstream.Close())
		r.expectEnd(x.client, "reply")
		assert.NoError(t, x.outcome(r))
	})
}

func TestPipeStartsWithWhatTheOldHandlerLeft(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		remote, x := r.remote(), new(relay)
		x.client = r.pair(&probe{onData: func(c *reactor.Conn, _ []byte) int {
			c.PauseRead()
			reactor.Pipe(c, r.Dial("tcp", remote.Addr().String(), nil, nil), x.done)
			return len("CONNECT\n")
		}}, reactor.ConnConfig{})
		r.send(x.client, "CONNECT\nearly")
		r.expect(r.accept(remote), "early")
	})
}

func TestPipeOfConnsThatHaveEndedAlreadyStillFinishes(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		ended, open, gone := &probe{onEOF: nothing}, new(probe), new(probe)
		client, upstream := r.pair(ended, reactor.ConnConfig{}), r.pair(open, reactor.ConnConfig{})
		require.NoError(t, client.CloseWrite())
		r.until(ended.saw("eof"))
		x := new(relay)
		reactor.Pipe(ended.conn, open.conn, x.done)
		r.expectEnd(upstream, "")
		require.NoError(t, upstream.Close())
		require.NoError(t, x.outcome(r))

		r.pair(gone, reactor.ConnConfig{})
		x = new(relay)
		reactor.Pipe(gone.conn, open.conn, x.done)
		require.ErrorIs(t, x.outcome(r), io.ErrClosedPipe)
		assert.Panics(t, func() { reactor.Pipe(gone.conn, gone.conn, nil) })
	})
}

func TestPipeTakesABareFINUnderTLSForAHalfClose(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		remote, x := r.remote(), new(relay)
		client, w := r.secure(role{false, tls.VersionTLS13}, &probe{onOpen: func(c *reactor.Conn) {
			reactor.Pipe(c, r.Dial("tcp", remote.Addr().String(), nil, nil), x.done)
		}}, reactor.ConnConfig{})
		r.send(client, "request")
		require.NoError(t, w.CloseWrite())
		upstream := r.accept(remote)
		r.expectEnd(upstream, "request")
		r.send(upstream, "reply")
		require.NoError(t, upstream.Close())
		r.expectEnd(client, "reply")
		assert.ErrorIs(t, x.outcome(r), io.ErrUnexpectedEOF)
	})
}

func TestPipeMadeInOnEOFRelaysTheRest(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		remote := r.remote()
		client := r.pair(&probe{onData: consumeNothing, onEOF: func(c *reactor.Conn) {
			reactor.Pipe(c, r.Dial("tcp", remote.Addr().String(), nil, nil), nil)
		}}, reactor.ConnConfig{})
		r.send(client, "request")
		require.NoError(t, client.CloseWrite())
		r.expectEnd(r.accept(remote), "request")
	})
}

func TestPipeThatTheUserClosesEarlyDoesNotReportSuccess(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		client, upstream, x := new(probe), new(probe), new(relay)
		x.client, x.upstream = r.pair(client, reactor.ConnConfig{}), r.pair(upstream, reactor.ConnConfig{})
		reactor.Pipe(client.conn, upstream.conn, x.done)
		require.NoError(t, upstream.conn.Close())
		r.send(x.upstream, "never relayed")
		r.expectEnd(x.client, "")
		assert.ErrorIs(t, x.outcome(r), io.ErrClosedPipe)
	})
}

func TestPipeThatTimesOutResetsBothPeers(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		x := r.relay(reactor.ConnConfig{IdleTimeout: time.Minute})
		r.send(x.upstream, "half a rep")
		for _, end := range []peer{x.client, x.upstream} {
			_, err := r.readAll(end)
			require.ErrorIs(t, err, syscall.ECONNRESET)
		}
		assert.ErrorIs(t, x.outcome(r), reactor.ErrIdleTimeout)
	})
}

func TestPipeMadeDuringAShutdownRelaysToo(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		remote, x := r.remote(), new(relay)
		p := &probe{onData: consumeNothing, onShutdown: func(c *reactor.Conn) {
			reactor.Pipe(c, r.Dial("tcp", remote.Addr().String(), nil, nil), x.done)
		}}
		x.client = r.pair(p, reactor.ConnConfig{})
		r.send(x.client, "request")
		r.until(p.saw("data"))
		r.Shutdown(time.Hour)
		x.upstream = r.accept(remote)
		require.NoError(t, x.client.CloseWrite())
		r.expectEnd(x.upstream, "request")
		require.NoError(t, x.upstream.Close())
		assert.NoError(t, x.outcome(r))
	})
}
