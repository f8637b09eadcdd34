package reactor_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor"
)

func TestTickerKeepsItsGridWhenEveryCallIsLate(t *testing.T) {
	const period = time.Second / 60
	onVirtualTime(t, func(t *testing.T, r *rig) {
		ticks := 0
		r.SetTicker(period, func(missed int) {
			assert.Zero(t, missed)
			ticks++
			r.SetTimeout(period*9/10, func() { time.Sleep(period / 5) }) // runs over the next tick
		})
		r.SetTimeout(600*period+period/2, r.Stop)
		r.mustRun()
		assert.Equal(t, 600, ticks)
	})
}

func TestTickerCountsTheTicksThatAStallSkipped(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start := time.Now()
		var ticker *reactor.Timer
		ticker = r.SetTicker(time.Second, func(missed int) {
			r.log(fmt.Sprint(time.Since(start), " missed ", missed))
			switch len(r.steps) {
			case 1:
				time.Sleep(3500 * time.Millisecond)
			case 3:
				time.Sleep(2 * time.Second) // to a point of the grid exactly
			case 5:
				assert.True(t, ticker.Stop())
			}
		})
		r.mustRun()
		assert.Equal(t, []string{"1s missed 0", "4.5s missed 2", "5s missed 0", "7s missed 1", "8s missed 0"}, r.steps)
		assert.Zero(t, r.Stats().Timers)
	})
}

func TestTickerSurvivesAPanicAndResetStartsANewGrid(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start := time.Now()
		ticker := r.SetTicker(time.Second, func(int) {
			r.log(time.Since(start).String())
			panic("in a tick")
		})
		ticker.Unref()
		r.SetTimeout(2500*time.Millisecond, func() { ticker.Reset(2 * time.Second) })
		r.SetTimeout(7*time.Second, func() {})
		r.mustRun()
		assert.Equal(t, []string{"1s", "2s", "4.5s", "6.5s"}, r.steps)
		assert.Len(t, r.takeErrors(), 4)
	})
}

func TestTickerWithAnExtremePeriod(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		r.SetTicker(math.MaxInt64, func(int) { r.log("never") })
		r.SetTicker(-1, func(missed int) { r.log(fmt.Sprint(missed)) })
		for range 3 {
			time.Sleep(time.Hour)
			_, err := r.RunNoWait()
			assert.NoError(t, err)
		}
		assert.Equal(t, []string{"0", "0", "0"}, r.steps)
		assert.Panics(t, func() { r.SetTicker(time.Second, nil) })
	})
}
