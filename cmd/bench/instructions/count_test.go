//go:build linux && amd64

package main

import (
	"fmt"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/cmd/bench/internal/build"
)

func TestNoCountHasGrownByFivePercent(t *testing.T) {
	builder, err := build.New(t.TempDir())
	require.NoError(t, err)
	record, err := os.Open(builder.Source(recordFile))
	require.NoError(t, err)
	defer record.Close()

	for _, s := range subjects {
		var recorded int
		_, err := fmt.Fscanf(record, s.name+" %d\n", &recorded)
		require.NoError(t, err, "%s has no line for %s", recordFile, s.name)
		// On a crowded machine Go pre-empts the server more often, which can only add to a count. So the least one is the truest.
		limit, n := recorded*105/100, math.MaxInt
		for try := 0; try < 3 && n >= limit; try++ {
			counted, err := s.count(builder, t.TempDir())
			require.NoError(t, err)
			n = min(n, counted)
		}
		t.Logf("%s takes %d instructions; %d are recorded", s.name, n, recorded)
		assert.Less(t, n, limit, "%s has grown. If that is meant: go run -C cmd/bench ./instructions -record", s.name)
		assert.Greater(t, n, recorded/2, "%s has shrunk so far that the record guards nothing, or the counting is broken", s.name)
	}
}
