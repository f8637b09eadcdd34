package inspect

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

func TestCountersAgreeWithWhatClientsDid(t *testing.T) {
	atBothLevels(t, func(t *testing.T, cfg Config) {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, cfg)
			ln, err := b.Listen("tcp", ":0", newEcho, nil)
			require.NoError(t, err)
			go b.Run(t.Context()) //nolint:errcheck // the counters are the outcome
			for i := range 5 {
				c, err := reactortest.Dial(t, "tcp", ln.Addr().String())
				require.NoError(t, err)
				_, err = c.Write(make([]byte, 1000))
				require.NoError(t, err)
				_, err = io.ReadFull(c, make([]byte, 1000))
				require.NoError(t, err)
				if i < 2 {
					require.NoError(t, c.Close())
				}
			}
			synctest.Wait()

			got := metrics(t, b.in)
			assert.Subset(t, got, map[string]float64{
				`connections_opened_total{loop="0"}`: 5, `connections{loop="0"}`: 3, `listeners{loop="0"}`: 1,
				`read_bytes_total{loop="0"}`: 5000, `written_bytes_total{loop="0"}`: 5000, `queued_bytes{loop="0"}`: 0,
				`iterations_total{loop="0"}`: float64(b.Stats().Iterations),
			})
			assert.Positive(t, got["process_goroutines"])
		})
	})
}

// A hoarder holds a thousand bytes for each one that it is sent.
type hoarder struct{ reactor.BaseHandler }

func (hoarder) OnData(c *reactor.Conn, data []byte) int {
	c.Charge(1000 * len(data))
	return len(data)
}

func TestMemoryHeldAndConnectionsShedAreShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{}, reactor.WithMemoryLimit(1e6), reactor.WithErrorHandler(func(error) {}))
		ln, err := b.Listen("tcp", ":0", func() reactor.Handler { return hoarder{} }, nil)
		require.NoError(t, err)
		go b.Run(t.Context()) //nolint:errcheck // the counters are the outcome
		for _, size := range []int{300, 800} {
			c, err := reactortest.Dial(t, "tcp", ln.Addr().String())
			require.NoError(t, err)
			_, err = c.Write(make([]byte, size))
			require.NoError(t, err)
			synctest.Wait()
		}
		assert.Subset(t, metrics(t, b.in), map[string]float64{`held_bytes{loop="0"}`: 300_000, `connections_shed_total{loop="0"}`: 1})
	})
}

func TestTimeIsChargedToItsPhaseAndLagToItsTurn(t *testing.T) {
	atBothLevels(t, func(t *testing.T, cfg Config) {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, cfg)
			b.NextTick(blocking(ms))
			b.OnPrepare(blocking(2 * ms)) // in each of two turns
			require.NoError(t, b.Post(blocking(8*ms)))
			b.SetImmediate(blocking(16 * ms))
			b.SetTimeout(936*ms, blocking(64*ms))
			b.run(t)

			assert.Subset(t, metrics(t, b.in), map[string]float64{
				`phase_seconds_total{loop="0",phase="start"}`:   0.001,
				`phase_seconds_total{loop="0",phase="idle"}`:    0,
				`phase_seconds_total{loop="0",phase="prepare"}`: 0.004,
				`phase_seconds_total{loop="0",phase="poll"}`:    0.008,
				`phase_seconds_total{loop="0",phase="check"}`:   0.016,
				`phase_seconds_total{loop="0",phase="timers"}`:  0.064,
				`busy_seconds_total{loop="0"}`:                  0.093,
				`sleep_seconds_total{loop="0"}`:                 0.907,
				`utilisation_ratio{loop="0"}`:                   0.093,

				// 3 ms before the first poll, 26 ms before the second, and 64 ms after it.
				`lag_seconds_bucket{loop="0",le="0.0025"}`: 0,
				`lag_seconds_bucket{loop="0",le="0.025"}`:  1,
				`lag_seconds_bucket{loop="0",le="0.05"}`:   2,
				`lag_seconds_bucket{loop="0",le="0.1"}`:    3,
				`lag_seconds_bucket{loop="0",le="+Inf"}`:   3,
				`lag_seconds_count{loop="0"}`:              3,
				`lag_seconds_sum{loop="0"}`:                0.093,
			})
			assert.Equal(t, 64*ms, live(t, b.in).Lag)
			time.Sleep(time.Second)
			assert.Zero(t, live(t, b.in).Lag, "an old peak is still shown")
		})
	})
}

func TestUtilisationIsRecent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		assert.Zero(t, metrics(t, b.in)[`utilisation_ratio{loop="0"}`])
		for _, share := range []float64{0, 1, 0.25} {
			busy := time.Duration(share * float64(time.Minute))
			b.SetTimeout(time.Minute-busy, blocking(busy))
			b.run(t)
			assert.Equal(t, share, metrics(t, b.in)[`utilisation_ratio{loop="0"}`])
			assert.Equal(t, share, metrics(t, b.in)[`utilisation_ratio{loop="0"}`], "for a second scraper")
		}
	})
}

func TestEachLoopIsShownApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		assert.Nil(t, live(t, New(nil)))
		second := reactortest.New(t, b.in.Option())
		second.SetImmediate(blockForASecond)
		require.NoError(t, second.Run(t.Context()))

		assert.Subset(t, metrics(t, b.in), map[string]float64{`callbacks_total{loop="0"}`: 0, `callbacks_total{loop="1"}`: 1})
		assert.Equal(t, 1, b.log.reports()[0].Loop)
		view := getJSON[liveView](t, b.in, "/live.json?loop=1")
		assert.Len(t, view.Loops, 2)
		assert.Equal(t, []string{"check inspect.blockForASecond"}, callbacks(view.Loop.Recent))
		assert.Equal(t, 0, getJSON[liveView](t, b.in, "/live.json?loop=7").Loop.ID)
		assert.Contains(t, get(t, b.in, "/trace.json"), `"tid":2,"args":{"name":"loop 1"}`)
	})
}

func TestOldClosedLoopsAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{MetricsOnly: true})
		for range 30 {
			require.NoError(t, reactortest.New(t, b.in.Option()).Close())
		}
		loops := getJSON[liveView](t, b.in, "/live.json").Loops
		require.Len(t, loops, 18)
		assert.Equal(t, loopSummary{ID: 0}, loops[0])
		assert.Equal(t, loopSummary{ID: 14, Closed: true}, loops[1])
	})
}
