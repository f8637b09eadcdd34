package activity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func read(c *Clock, now time.Duration) [2]time.Duration {
	busy, idle := c.Read(now)
	return [2]time.Duration{busy, idle}
}

func TestTotalsIncludeThePeriodInProgress(t *testing.T) {
	var c Clock
	c.Run.Start(100)
	c.Sleep.Start(103)
	assert.Equal(t, [2]time.Duration{3, 7}, read(&c, 110))
	c.Sleep.Stop(120)
	c.Sleep.Stop(121)
	c.Run.Start(122)
	assert.Equal(t, [2]time.Duration{8, 17}, read(&c, 125))
	c.Run.Stop(130)
	assert.Equal(t, [2]time.Duration{13, 17}, read(&c, 1000))
}

func TestNoTotalFallsWhenTheLoopAndAReaderOvertakeEachOther(t *testing.T) {
	var c Clock
	c.Run.Start(0)
	assert.Equal(t, [2]time.Duration{12, 0}, read(&c, 12))
	c.Sleep.Start(10)
	assert.Equal(t, [2]time.Duration{12, 0}, read(&c, 9))
	assert.Equal(t, [2]time.Duration{12, 15}, read(&c, 25))
	c.Sleep.Stop(20)
	assert.Equal(t, [2]time.Duration{16, 15}, read(&c, 26))
}
