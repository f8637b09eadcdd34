//go:build linux && amd64

package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/cmd/bench/internal/build"
)

func TestNoCountHasGrownByFivePercent(t *testing.T) {
	dir := t.TempDir()
	builder, err := build.New(dir)
	require.NoError(t, err)
	record, err := os.Open(builder.Source(recordFile))
	require.NoError(t, err)
	defer record.Close()

	for _, s := range subjects {
		var recorded int
		_, err := fmt.Fscanf(record, s.name+" %d\n", &recorded)
		require.NoError(t, err, "%s has no line for %s", recordFile, s.name)
		n, err := s.count(builder, dir)
		require.NoError(t, err)
		t.Logf("%s takes %d instructions; %d are recorded", s.name, n, recorded)
		assert.Less(t, n, recorded*105/100, "%s has grown. If that is meant: go run -C cmd/bench ./instructions -record", s.name)
		assert.Greater(t, n, recorded/2, "%s has shrunk so far that the record guards nothing, or the counting is broken", s.name)
	}
}
