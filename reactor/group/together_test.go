package group

import (
	"context"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

// callbacks is an echo that outlasts the start of a shutdown.
type callbacks struct {
	stubborn
	onShutdown func(*reactor.Conn)
	onClose    func(*reactor.Conn)
}

func (h callbacks) OnShutdown(c *reactor.Conn) { h.onShutdown(c) }

func (h callbacks) OnClose(c *reactor.Conn, _ error) {
	if h.onClose != nil {
		h.onClose(c)
	}
}

func (r *rig) siblingOf(l *reactor.Loop) *reactor.Loop { return r.loops[1-slices.Index(r.loops, l)] }

func virtually(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newVirtualRig(t)) })
}

func TestIdleLoopServesItsSiblingThroughTheShutdown(t *testing.T) {
	for name, shutDown := range map[string]func(*rig, context.CancelFunc){
		"Shutdown": func(r *rig, _ context.CancelFunc) { r.Shutdown(time.Minute) },
		"context":  func(_ *rig, cancel context.CancelFunc) { cancel() },
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, r *rig) {
				const jobs = 100 // more than run at once
				r.listen(callbacks{onShutdown: func(c *reactor.Conn) {
					l, sibling, done := c.Loop(), r.siblingOf(c.Loop()), 0
					finish := func(_ struct{}, err error) {
						assert.NoError(t, err)
						assert.True(t, sibling.ShuttingDown())
						if done++; done == jobs {
							_ = l.Post(func() { _, _ = c.WriteString("finished"); _ = c.Close() })
						}
					}
					work := func(context.Context) (struct{}, error) { time.Sleep(time.Second); return struct{}{}, nil }
					l.SetTimeout(time.Second, func() {
						for range jobs {
							_ = sibling.Post(func() { reactor.Work(context.Background(), sibling, work, finish) })
						}
					})
				}}, nil)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				r.start(ctx)
				c, began := r.dial(), time.Now()
				require.NoError(t, ping(c))
				shutDown(r, cancel)
				reply, err := io.ReadAll(c)
				require.NoError(t, err)
				assert.Equal(t, "finished", string(reply))
				require.NoError(t, c.Close())
				assert.NoError(t, receive(t, r.result))
				assert.Less(t, time.Since(began), 4*time.Second)
			})
		})
	}
}

func TestLastConnectionsPostsAreAnsweredButCannotGoOnForEver(t *testing.T) {
	inEveryWay(t, func(t *testing.T, r *rig) {
		hops := make(chan struct{}, 10)
		var bounce func(*reactor.Loop)
		bounce = func(from *reactor.Loop) {
			to := r.siblingOf(from)
			_ = to.Post(func() {
				select {
				case hops <- struct{}{}:
				default:
				}
				bounce(to)
			})
		}
		r.listen(callbacks{
			onShutdown: func(c *reactor.Conn) { c.Abort(nil) },
			onClose:    func(c *reactor.Conn) { bounce(c.Loop()) },
		}, nil)
		r.start(t.Context())
		require.NoError(t, ping(r.dial()))
		r.Shutdown(time.Hour)
		assert.NoError(t, receive(t, r.result))
		assert.Len(t, hops, cap(hops))
	})
}

func TestLoopWithNothingToDoWaitsAsleepForItsSibling(t *testing.T) {
	virtually(t, func(t *testing.T, r *rig) {
		for range 2 { // a group can be run again
			ran := false
			r.loops[0].SetTimeout(time.Hour, func() {
				_ = r.loops[1].Post(func() { r.loops[1].SetTimeout(time.Hour, func() { ran = true }) })
			})
			require.NoError(t, r.Run(t.Context()))
			assert.True(t, ran)
		}
		assert.Less(t, r.Stats().Iterations, uint64(100))
	})
}

func TestShuttingOneLoopDownEndsAGroupThatListens(t *testing.T) {
	inEveryWay(t, func(t *testing.T, r *rig) {
		r.listen(echo{}, nil)
		r.start(t.Context())
		r.loops[0].Shutdown(time.Hour)
		assert.NoError(t, receive(t, r.result))
	})
}

func TestSeedGivesAGroupTheSameRunEveryTime(t *testing.T) {
	play := func(seed uint64) (logs [2][]string) {
		synctest.Test(t, func(t *testing.T) {
			reactortest.Inject(t, reactortest.Faults{Seed: seed, MaxDelay: 50 * time.Microsecond})
			r, began := newVirtualRig(t), time.Now()
			tell := func(from *reactor.Loop, what string) {
				to := r.siblingOf(from)
				log := &logs[slices.Index(r.loops, to)]
				_ = to.Post(func() { *log = append(*log, fmt.Sprint(time.Since(began), what, to.Stats().Iterations)) })
			}
			r.listen(callbacks{
				onShutdown: func(c *reactor.Conn) { c.Abort(nil) },
				onClose:    func(c *reactor.Conn) { tell(c.Loop(), c.RemoteAddr().String()) },
			}, nil)
			for _, l := range r.loops {
				l.SetTicker(200*time.Microsecond, func(int) { tell(l, "tick") })
			}
			r.start(t.Context())
			for range 6 {
				require.NoError(t, ping(r.dial()))
			}
			r.Shutdown(time.Second)
			require.NoError(t, receive(t, r.result))
		})
		return logs
	}
	first := play(1)
	for range 30 {
		require.Equal(t, first, play(1))
	}
	assert.NotEqual(t, first, play(2))
}

func TestUpstreamThatShutsDownLastOutlastsTheClientsOfOtherLoops(t *testing.T) {
	for name, shutDown := range map[string]func(*rig, context.CancelFunc){
		"Shutdown":      func(r *rig, _ context.CancelFunc) { r.Shutdown(time.Minute) },
		"context":       func(_ *rig, cancel context.CancelFunc) { cancel() },
		"from its loop": func(r *rig, _ context.CancelFunc) { r.loops[1].Shutdown(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, r *rig) {
				database, err := r.listenAside("tcp", "127.0.0.1:0")
				require.NoError(t, err)
				defer database.Close()
				var toldAt time.Time
				r.loops[1].Dial("tcp", database.Addr().String(), callbacks{onShutdown: func(c *reactor.Conn) {
					toldAt = time.Now()
					c.Abort(nil)
				}}, nil).ShutdownLast()
				r.listen(callbacks{onShutdown: func(c *reactor.Conn) {
					c.Loop().SetTimeout(time.Second, func() { c.Abort(nil) })
				}}, nil)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				r.start(ctx)
				require.NoError(t, ping(r.dial())) // the first client is the first loop's
				began := time.Now()
				shutDown(r, cancel)
				assert.NoError(t, receive(t, r.result))
				assert.Equal(t, time.Second, toldAt.Sub(began))
			})
		})
	}
}
