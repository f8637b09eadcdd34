package measure

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFiguresAreWrittenInTheirUnits(t *testing.T) {
	assert.Equal(t, "412 ns", CPU.Format(412.4))
	assert.Equal(t, "6.83 µs", CPU.Format(6830))
	assert.Equal(t, "13.0 ms", P99.Format(13e6))
	assert.Equal(t, "1.25M", Rate.Format(1_250_000))
	assert.Equal(t, "265 B", Memory.Format(265))
	assert.Equal(t, "-1.50 KiB", Memory.Format(-1536))
	assert.Equal(t, "97%", Busy.Format(0.97))
}

func TestQuartilesInterpolateAndIgnoreOrder(t *testing.T) {
	assert.Equal(t, Spread{1.75, 2.5, 3.25}, SpreadOf([]float64{4, 1, 3, 2}))
	assert.Equal(t, Spread{7, 7, 7}, SpreadOf([]float64{7}))
}
