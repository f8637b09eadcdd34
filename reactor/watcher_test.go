package reactor_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

func TestWatcherReadsAPipeToItsEndAfterTheWriterHasGone(t *testing.T) {
	r := onKernel(t)
	fd, w := pipe(t)
	var watcher *reactor.Watcher
	watcher, err := r.Watch(fd, poller.Read, func(ready poller.Ready) {
		assert.Equal(t, poller.Readable, ready)
		buf := make([]byte, 2)
		n, err := sockettest.Read(fd, buf)
		require.NoError(t, err)
		if r.log(string(buf[:n])); n == 0 {
			watcher.Stop()
		}
	})
	require.NoError(t, err)
	r.requireIdle()
	_, err = w.WriteString("abc")
	require.NoError(t, err)
	require.NoError(t, w.Close())
	r.mustRun()

	assert.Equal(t, []string{"ab", "c", ""}, r.steps)
	assert.True(t, isOpen(fd))
	watcher.Stop()
	assert.Zero(t, r.Stats().Watchers)
	assert.ErrorIs(t, watcher.SetInterest(poller.Read), os.ErrClosed)
}

func TestWatcherWithoutInterestIsQuietThroughAHangUp(t *testing.T) {
	r := onKernel(t)
	fd, w := pipe(t)
	watcher, err := r.Watch(fd, poller.Read, func(poller.Ready) { r.log("ready") })
	require.NoError(t, err)
	require.NoError(t, watcher.SetInterest(0))
	require.NoError(t, watcher.SetInterest(0))
	require.NoError(t, w.Close())
	r.requireIdle()
	require.Empty(t, r.steps)
	require.NoError(t, watcher.SetInterest(poller.Read))
	r.until(func() bool { return len(r.steps) > 0 })
}

func TestWatcherThatPanicsIsStopped(t *testing.T) {
	r := onKernel(t)
	_, w := pipe(t)
	_, err := r.Watch(descriptorOf(t, w), poller.Write, func(poller.Ready) { panic("boom") })
	require.NoError(t, err)
	r.mustRun()
	assert.Len(t, r.takeErrors(), 1)
}

func TestWatchRefusesWhatCannotBePolled(t *testing.T) {
	r := onKernel(t)
	watch := func(fd int) error {
		_, err := r.Watch(fd, poller.Read, func(poller.Ready) {})
		return err
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "regular"))
	require.NoError(t, err)
	defer file.Close()
	fd, _ := pipe(t)

	require.ErrorIs(t, watch(descriptorOf(t, file)), syscall.EPERM)
	require.ErrorIs(t, watch(-1), syscall.EBADF)
	require.ErrorIs(t, watch(1<<31-1), syscall.EBADF)
	require.NoError(t, watch(fd))
	require.ErrorIs(t, watch(fd), syscall.EEXIST)
	require.NoError(t, r.Close())
	require.ErrorIs(t, watch(fd), reactor.ErrClosed)
	assert.Zero(t, r.Stats().Watchers)
}
