package files

import (
	"bytes"
	"compress/gzip"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNewerTwinIsNotSentForAnOlderVersionThatWasPutBack(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	require.NoError(t, err)
	defer root.Close()
	d := folder{root: root}
	place := func(name string, content []byte, age time.Duration) entry {
		require.NoError(t, root.WriteFile(name, content, 0o600))
		require.NoError(t, root.Chtimes(name, time.Time{}, time.Now().Add(-age)))
		e, err := d.find(name)
		require.NoError(t, err)
		return e
	}
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, _ = z.Write([]byte("second"))
	require.NoError(t, z.Close())
	twin := place("a.gz", zipped.Bytes(), time.Hour)
	twin.Sys().(*syscall.Stat_t).Ctim.Sec -= 3600 // No call can set that on the disk.

	assert.False(t, d.isCurrent(twin, place("a", []byte("first"), 2*time.Hour)))
	assert.True(t, d.isCurrent(twin, place("a", []byte("second"), 2*time.Hour)))
}
