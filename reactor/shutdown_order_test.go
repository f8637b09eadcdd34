package reactor_test

import (
	"context"
	"crypto/tls"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

func TestShutdownServesTheBacklogAndInputThatWasNotReadYet(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ln := r.listen(nil, newEcho)
		var clients []peer
		for range 100 {
			client := r.connect(ln.Addr())
			_, err := io.WriteString(client, "request")
			require.NoError(t, err)
			clients = append(clients, client)
		}
		if r.kernel == nil {
			synctest.Wait()
		}
		r.Shutdown(patience)
		for _, client := range clients {
			r.expectEnd(client, "request")
			require.NoError(t, client.Close())
		}
	})
}

func TestShutdownFinishesAHandshakeButWaitsOnlyAMomentForASilentClient(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		server, client := tlsConfigs(t, tls.VersionTLS13)
		client.VerifyConnection = func(tls.ConnectionState) error { time.Sleep(2 * time.Second); return nil }
		start := time.Now()
		silent, slow := &probe{onClose: func(*reactor.Conn) { r.log(time.Since(start).String()) }}, echo()
		slow.onShutdown = nothing
		r.pair(silent, withTLS(server))
		secured := tls.Client(r.pair(slow, withTLS(server)), client)
		r.Shutdown(time.Minute)
		r.send(secured, "request")
		r.expect(secured, "request")
		assert.Equal(t, []string{"500ms"}, r.steps)
		assert.ErrorIs(t, silent.err, reactor.ErrShutdown)
		assert.Contains(t, slow.events, "shutdown")
	})
}

func TestConnectionThatShutsDownLastOutlivesClientsAndHolds(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start, remote := time.Now(), r.remote()
		dial := func(name string) {
			r.Dial("tcp", remote.Addr().String(), &probe{onShutdown: func(c *reactor.Conn) {
				r.log(name + " " + time.Since(start).String())
				c.Abort(nil)
			}}, nil).ShutdownLast()
		}
		r.pair(&probe{onShutdown: func(c *reactor.Conn) {
			dial("late")
			r.SetTimeout(time.Second, func() {
				time.AfterFunc(time.Second, r.HoldShutdown())
				assert.Equal(t, 1, r.Stats().Jobs)
				c.Abort(nil)
			})
		}}, reactor.ConnConfig{})
		dial("early")
		r.Shutdown(time.Minute)
		r.mustRun()
		assert.ElementsMatch(t, []string{"early 2s", "late 2s"}, r.steps)
	})
}

func TestHoldThatOutlastsTheGraceIsReported(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		defer r.HoldShutdown()()
		r.Shutdown(time.Second)
		assert.Equal(t, &reactor.ShutdownError{Jobs: 1}, r.run())
	})
}

func TestWorkThatRetriesOnAClosedLoopIsDoneEveryTime(t *testing.T) {
	r, dones := onKernel(t), 0
	require.NoError(t, r.Close())
	var try func()
	try = func() {
		reactor.Work(t.Context(), r.Loop, func(context.Context) (int, error) { return 0, nil }, func(_ int, err error) {
			if dones++; assert.ErrorIs(t, err, reactor.ErrClosed) && dones < 1000 {
				try()
			}
		})
	}
	try()
	assert.Equal(t, 1000, dones)
	assert.Zero(t, r.Stats().Jobs)
}

func TestShutdownServesClientsThatWereWaitingForRoom(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ln := r.listen(&reactor.ListenConfig{MaxConns: 2, SurplusWaits: true}, newEcho)
		var clients []peer
		for range 7 {
			clients = append(clients, r.connect(ln.Addr()))
			r.send(clients[len(clients)-1], "request")
		}
		r.Shutdown(patience)
		read := make(chan string, len(clients))
		for _, client := range clients {
			go func() {
				got, _ := io.ReadAll(client)
				_ = client.Close()
				read <- string(got)
			}()
		}
		r.mustRun()
		for range clients {
			assert.Equal(t, "request", <-read)
		}
		assert.Zero(t, r.Stats().Listeners)
	})
}

func TestListenerThatNeverHasRoomClosesWithTheGrace(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := &probe{onShutdown: nothing}
		r.connect(r.listen(&reactor.ListenConfig{MaxConns: 1, SurplusWaits: true}, func() reactor.Handler { return p }).Addr())
		r.until(p.saw("open"))
		r.Shutdown(time.Second)
		assert.Equal(t, &reactor.ShutdownError{Conns: 1}, r.run())
		assert.Zero(t, r.Stats().Listeners)
		assert.Less(t, r.Stats().Iterations, uint64(20))
	})
}

func TestPostsPrecedeAShutdownThatFollowsAnInterruptedOne(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		late := 0
		flood := func() {
			for range 10_000 {
				require.NoError(t, r.Post(func() {
					if r.ShuttingDown() {
						late++
					}
				}))
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		require.NoError(t, r.Post(func() { cancel(); r.Stop() }))
		flood()
		require.NoError(t, r.Run(ctx))
		r.mustRun()

		flood()
		r.Shutdown(time.Second)
		r.mustRun()
		assert.Zero(t, late)
	})
}
