package flow

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestIdleCountsOnlyThePeersTime(t *testing.T) {
	send := func(p *Progress, now time.Duration) { p.Sent(100); p.Stamp(now) }
	for name, tc := range map[string]struct {
		history func(*Progress)
		idle    time.Duration // at 100
	}{
		"silence":          {func(*Progress) {}, 100},
		"input":            {func(p *Progress) { p.Received(); p.Stamp(30) }, 70},
		"restart":          {func(p *Progress) { p.Restart(30) }, 70},
		"unsampled output": {func(p *Progress) { send(p, 30) }, 100},
		"taken at once":    {func(p *Progress) { send(p, 30); p.Sample(90, 0) }, 70},
		"found waiting":    {func(p *Progress) { send(p, 30); p.Sample(40, 100) }, 60},
		"stuck":            {func(p *Progress) { send(p, 30); p.Sample(40, 100); p.Sample(90, 100) }, 60},
		"piling up":        {func(p *Progress) { send(p, 30); p.Sample(40, 100); send(p, 50); p.Sample(90, 200) }, 60},
		"moving":           {func(p *Progress) { send(p, 30); p.Sample(40, 100); send(p, 50); p.Sample(90, 199) }, 10},
		"finished":         {func(p *Progress) { send(p, 30); p.Sample(40, 100); p.Sample(90, 0) }, 10},
		"paused":           {func(p *Progress) { p.SetPaused(20, true) }, 20},
		"resumed":          {func(p *Progress) { p.SetPaused(20, true); p.SetPaused(90, false) }, 30},
		"paused and stuck": {func(p *Progress) { p.SetPaused(20, true); send(p, 30); p.Sample(40, 100) }, 60},
		"taken in a pause": {func(p *Progress) { p.SetPaused(20, true); send(p, 30); p.Sample(40, 0) }, 0},
	} {
		var p Progress
		tc.history(&p)
		assert.Equal(t, tc.idle, p.Idle(100, false), name)
		assert.False(t, p.Unstamped(), name)
	}
}

func TestPauseDoesNotExcuseOutputThatIsStuckInTheQueue(t *testing.T) {
	var p Progress
	p.SetPaused(20, true)
	assert.EqualValues(t, 100, p.Idle(100, true))
}
