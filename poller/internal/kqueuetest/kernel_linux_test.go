package kqueuetest

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/poller/internal/kqueue"
)

// These tests hold the stand-in to kqueue(2). A lenient one would hide the back end's faults.

type list = []kqueue.Kevent

// setUp returns a Kernel and a pair of sockets. The first is readable and writable.
func setUp(t *testing.T) (k *Kernel, fd, peer int) {
	k, err := New()
	require.NoError(t, err)
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _, _, _ = k.Close(), unix.Close(fds[0]), unix.Close(fds[1]) })
	_, err = unix.Write(fds[1], []byte("x"))
	require.NoError(t, err)
	return k, fds[0], fds[1]
}

func poll(t *testing.T, k *Kernel, room int, changes ...kqueue.Kevent) list {
	events := make(list, room)
	n, err := k.Kevent(changes, events, 0)
	require.NoError(t, err)
	return events[:n]
}

func reading(fd int, flags kqueue.Flags) kqueue.Kevent {
	return kqueue.Kevent{Ident: fd, Filter: kqueue.Read, Flags: flags}
}

func writing(fd int, flags kqueue.Flags) kqueue.Kevent {
	return kqueue.Kevent{Ident: fd, Filter: kqueue.Write, Flags: flags}
}

func TestFiltersAreSeparateLevelTriggeredAndTakeTurns(t *testing.T) {
	k, fd, peer := setUp(t)
	assert.Equal(t, list{reading(fd, 0)}, poll(t, k, 1, reading(fd, kqueue.Add), writing(fd, kqueue.Add)))
	assert.Equal(t, list{writing(fd, 0), reading(fd, 0)}, poll(t, k, 4, reading(fd, kqueue.Add)))

	require.NoError(t, unix.Shutdown(peer, unix.SHUT_WR))
	assert.Equal(t, list{writing(fd, 0), reading(fd, kqueue.EOF)}, poll(t, k, 4))
	assert.Equal(t, list{writing(fd, 0)}, poll(t, k, 4, reading(fd, kqueue.Delete)))
}

func TestFailedChangeIsAnEntryOrElseFailsTheCall(t *testing.T) {
	k, fd, _ := setUp(t)
	changes := list{writing(fd, kqueue.Delete), reading(fd, kqueue.Add)}
	_, err := k.Kevent(changes, nil, kqueue.Forever)
	assert.ErrorIs(t, err, unix.ENOENT)
	assert.Empty(t, poll(t, k, 4), "the change after it is skipped")

	failure := kqueue.Kevent{Ident: fd, Filter: kqueue.Write, Flags: kqueue.Error, Errno: unix.ENOENT}
	assert.Equal(t, list{failure}, poll(t, k, 4, changes...), "errors come alone")
	assert.Equal(t, list{reading(fd, 0)}, poll(t, k, 4))

	assert.ErrorIs(t, k.Change(reading(-1, kqueue.Add)), unix.EBADF)
	k.Refuse = func(kqueue.Kevent) syscall.Errno { return unix.ENOMEM }
	assert.ErrorIs(t, k.Change(reading(fd, kqueue.Add)), unix.ENOMEM)
}

func TestClosingRemovesRegistrations(t *testing.T) {
	k, fd, peer := setUp(t)
	require.NoError(t, k.Change(writing(fd, kqueue.Add)))
	require.NoError(t, unix.Dup2(peer, fd))
	assert.ErrorIs(t, k.Change(writing(fd, kqueue.Delete)), unix.ENOENT)
	assert.Empty(t, poll(t, k, 4))
}

func TestUserEventFiresOnceUnlessClearCancelsIt(t *testing.T) {
	k, _, _ := setUp(t)
	user := func(flags kqueue.Flags) kqueue.Kevent { return kqueue.Kevent{Filter: kqueue.User, Flags: flags} }
	assert.Empty(t, poll(t, k, 4, user(kqueue.Add|kqueue.Clear), user(kqueue.Trigger|kqueue.Clear)))
	assert.Equal(t, list{user(0)}, poll(t, k, 4, user(kqueue.Trigger), user(kqueue.Trigger)))
	assert.Empty(t, poll(t, k, 4))

	k.NoUserFilter = true
	assert.False(t, k.HasUserFilter())
	assert.ErrorIs(t, k.Change(user(kqueue.Add)), unix.EINVAL)
}

func TestClearedFilterFiresOncePerChangeUntilItIsDeleted(t *testing.T) {
	k, fd, peer := setUp(t)
	assert.Equal(t, list{reading(fd, 0)}, poll(t, k, 4, reading(fd, kqueue.Add|kqueue.Clear)))
	assert.Empty(t, poll(t, k, 4, reading(fd, kqueue.Add)), "adding again does not take EV_CLEAR off")

	require.NoError(t, unix.Shutdown(peer, unix.SHUT_WR))
	assert.Equal(t, list{reading(fd, kqueue.EOF)}, poll(t, k, 4))
	assert.Empty(t, poll(t, k, 4))

	assert.Len(t, poll(t, k, 4, reading(fd, kqueue.Delete), reading(fd, kqueue.Add)), 1)
	assert.Len(t, poll(t, k, 4), 1)
}

func TestTimeoutOutOfRangeIsRefused(t *testing.T) {
	k, _, _ := setUp(t)
	for _, timeout := range []time.Duration{-time.Second, longestTimeout + 1} {
		_, err := k.Kevent(nil, make(list, 1), timeout)
		assert.ErrorIs(t, err, unix.EINVAL)
	}
}
