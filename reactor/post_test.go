package reactor_test

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// flood is enough posts for ten turns.
const flood = 20_000

// postMany makes n posts that each take cost, and returns the count of those that have run.
func (r *rig) postMany(n int, cost time.Duration) (ran *int) {
	ran = new(int)
	for i := range n {
		err := r.Post(func() {
			if *ran != i {
				r.t.Errorf("post %d ran in place %d", i, *ran)
			}
			*ran++
			time.Sleep(cost)
		})
		if err != nil {
			r.t.Error(err)
		}
	}
	return ran
}

func (r *rig) turnWithoutWaiting() {
	r.t.Helper()
	_, err := r.RunNoWait()
	require.NoError(r.t, err)
}

func TestTurnRunsAShareOfThePostsByCountAndByTime(t *testing.T) {
	for cost, share := range map[time.Duration]int{0: 2000, 100 * time.Microsecond: 24, time.Second: 8} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			ran := r.postMany(flood, cost)
			r.turnWithoutWaiting()
			assert.Equal(t, share, *ran, "posts of %v", cost)
			require.NoError(t, r.Close())
			assert.Equal(t, flood, *ran, "Close runs all the rest")
		})
	}
}

func TestCloseRunsABacklogOfManyShares(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		ran := r.postMany(5*flood, 0)
		require.NoError(t, r.Close())
		assert.Equal(t, 5*flood, *ran)
	})
}

func TestPostsGetHalfOfALoopWhoseTurnsAreLong(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		r.OnIdle(func() { time.Sleep(50 * time.Millisecond) })
		start := time.Now()
		ran := r.postMany(1000, time.Millisecond)
		r.until(func() bool { return *ran == 1000 })
		assert.InDelta(t, 2, time.Since(start).Seconds(), 0.2, "virtual seconds for one second of posts")
	})
}

func TestClientIsServedDuringAFloodOfPosts(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := echo()
		client := r.pair(p, reactor.ConnConfig{})
		ran := r.postMany(flood, 0)
		r.turnWithoutWaiting()
		_, err := client.Write([]byte("hello"))
		require.NoError(t, err)
		r.until(p.has("hello"))
		assert.Less(t, *ran, flood)
	})
}

func TestLoopsOwnPostsOvertakeAFlood(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		_, port, err := net.SplitHostPort(r.remote().Addr().String())
		require.NoError(t, err)
		ran := r.postMany(flood, time.Microsecond)
		p, done := new(probe), false
		r.Dial("tcp4", "localhost:"+port, p, nil) // the name is looked up off the loop
		reactor.Work(t.Context(), r.Loop, func(context.Context) (int, error) { return 0, nil }, func(int, error) { done = true })
		r.until(func() bool { return done && p.saw("open")() })
		assert.Less(t, *ran, flood)
	})
}

func TestJobIsDoneAfterItsOwnPostsAndBeforeTheNextJob(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		posted := make(chan struct{})
		reactor.Work(t.Context(), r.Loop, func(context.Context) (*int, error) {
			defer close(posted)
			return r.postMany(flood, 0), nil
		}, func(ran *int, _ error) {
			assert.Equal(t, flood, *ran)
			r.log("first")
		})
		<-posted
		reactor.Work(t.Context(), r.Loop, func(context.Context) (int, error) { return 0, nil }, func(int, error) { r.log("second") })
		synctest.Wait()
		require.NoError(t, r.Post(r.step("later post")))
		r.mustRun()
		assert.Equal(t, []string{"first", "second", "later post"}, r.steps)
	}, reactor.WithWorkers(1))
}

func TestShutdownWaitsForEarlierPostsButNotForLaterOnes(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		var earlier, later *int
		r.pair(&probe{onShutdown: func(c *reactor.Conn) {
			assert.Equal(t, flood, *earlier)
			assert.Less(t, *later, flood)
			r.log("told")
			c.Abort(nil)
		}}, reactor.ConnConfig{})
		earlier = r.postMany(flood, 0)
		r.Shutdown(time.Second)
		r.turnWithoutWaiting()
		later = r.postMany(flood, 0)
		r.mustRun()
		assert.Equal(t, []string{"told"}, r.steps)
	})
}

// A drowsy tracer calls fn when the loop has decided to sleep, but has not yet told other goroutines.
type drowsy struct {
	seam.Tracer // for the methods that the loop does not call here
	fn          func()
}

func (d *drowsy) Phase(p seam.Phase) {
	if p == seam.Sleep {
		d.fn()
	}
}

func (*drowsy) Attach(seam.Probe)   {}
func (*drowsy) Enter(seam.Callback) {}
func (*drowsy) Leave()              {}
func (*drowsy) Detach()             {}

func TestWhatArrivesAsTheLoopDozesOffIsNotSleptThrough(t *testing.T) {
	for name, arrive := range map[string]func(r *rig, release func()){
		"post":     func(r *rig, release func()) { _ = r.Post(release) },
		"release":  func(_ *rig, release func()) { release() },
		"stop":     func(r *rig, _ func()) { r.Stop() },
		"shutdown": func(r *rig, _ func()) { r.Shutdown(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			tracer := new(drowsy)
			onVirtualTime(t, func(t *testing.T, r *rig) {
				release := r.Hold()
				tracer.fn = func() { arrive(r, release) }
				r.mustRun()
			}, func(_ *reactor.Loop, s *seam.Settings) { s.Tracers = append(s.Tracers, tracer) })
		})
	}
}
