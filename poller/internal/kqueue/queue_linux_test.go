package kqueue_test

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/poller/internal/kqueue"
	"github.com/evloop/evloop/poller/internal/kqueuetest"
)

// What a caller can see is tested in package poller, on every back end.
// These tests are about what passes between a Queue and its kernel.

const (
	read  = kqueue.Read
	write = kqueue.Write
)

// A rig is a Queue and the kernel under it, which records calls and fails them on demand.
type rig struct {
	*kqueuetest.Kernel
	t     *testing.T
	queue *kqueue.Queue

	changes  []kqueue.Kevent
	timeouts []time.Duration                 // one for each wait
	refusals map[kqueue.Kevent]syscall.Errno // lasting answers to changes
	// instead answers the next waits, which then apply no change.
	instead []func(events []kqueue.Kevent) (int, error)
}

func newRig(t *testing.T, noUserFilter bool) *rig {
	kernel, err := kqueuetest.New()
	require.NoError(t, err)
	r := &rig{Kernel: kernel, t: t, refusals: map[kqueue.Kevent]syscall.Errno{}}
	kernel.NoUserFilter = noUserFilter
	kernel.Refuse = func(c kqueue.Kevent) syscall.Errno {
		r.changes = append(r.changes, c)
		return r.refusals[c]
	}
	r.queue, err = kqueue.New(r)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.queue.Close()) })
	r.changes = nil
	return r
}

func (r *rig) Kevent(changes, events []kqueue.Kevent, timeout time.Duration) (int, error) {
	r.timeouts = append(r.timeouts, timeout)
	if len(r.instead) == 0 {
		return r.Kernel.Kevent(changes, events, timeout)
	}
	answer := r.instead[0]
	r.instead = r.instead[1:]
	return answer(events)
}

func (r *rig) failNextWait(err error) {
	r.instead = append(r.instead, func([]kqueue.Kevent) (int, error) { return 0, err })
}

func (r *rig) answerNextWait(with ...kqueue.Kevent) {
	r.instead = append(r.instead, func(events []kqueue.Kevent) (int, error) { return copy(events, with), nil })
}

// own returns two descriptors that are closed with the test.
func (r *rig) own(fds [2]int, err error) (int, int) {
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _, _ = unix.Close(fds[0]), unix.Close(fds[1]) })
	return fds[0], fds[1]
}

// socket returns a descriptor that is both readable and writable.
func (r *rig) socket() int {
	fd, peer := r.own(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))
	_, err := unix.Write(peer, []byte("x"))
	require.NoError(r.t, err)
	return fd
}

func (r *rig) pipe() (reader, writer int) {
	var fds [2]int
	err := unix.Pipe(fds[:])
	return r.own(fds, err)
}

// add and modify use the descriptor as its token.
func (r *rig) add(fd int, interest kqueue.Filter) int {
	require.NoError(r.t, r.queue.Add(fd, uint64(fd), interest))
	return fd
}

func (r *rig) modify(fd int, interest kqueue.Filter) {
	require.NoError(r.t, r.queue.Modify(fd, uint64(fd), interest))
}

// reports are events by descriptor.
type reports map[int]string

func (r *rig) poll(room int) reports {
	r.t.Helper()
	events, _, err := r.queue.Poll(room)
	require.NoError(r.t, err)
	require.LessOrEqual(r.t, len(events), room)
	got := reports{}
	for _, ev := range events {
		fd := int(ev.Token)
		require.NotContains(r.t, got, fd, "two events for one descriptor")
		got[fd] = map[kqueue.Filter]string{read: "read", write: "write", read | write: "both"}[ev.Ready]
		if ev.Failed {
			got[fd] += " failed"
		}
	}
	return got
}

func adding(fd int, f kqueue.Filter) kqueue.Kevent {
	return kqueue.Kevent{Ident: fd, Filter: f, Flags: kqueue.Add}
}

func deleting(fd int, f kqueue.Filter) kqueue.Kevent {
	return kqueue.Kevent{Ident: fd, Filter: f, Flags: kqueue.Delete}
}

func TestTwoFiltersMakeOneEvent(t *testing.T) {
	r := newRig(t, false)
	a, b := r.add(r.socket(), read), r.add(r.socket(), read|write)
	r.modify(a, read|write) // its two events are now apart in the kernel's list
	assert.Equal(t, reports{a: "both", b: "both"}, r.poll(8))
}

func TestOnlyTheNetChangeTravelsWithTheNextWait(t *testing.T) {
	r := newRig(t, false)
	changed, restored := r.add(r.socket(), read), r.add(r.socket(), read)
	r.changes = nil
	r.modify(changed, read|write)
	r.modify(changed, write)
	r.modify(restored, write)
	r.modify(restored, read)
	assert.Empty(t, r.changes)

	assert.Equal(t, reports{changed: "write", restored: "read"}, r.poll(8))
	assert.Equal(t, []kqueue.Kevent{deleting(changed, read), adding(changed, write)}, r.changes)
	assert.Len(t, r.timeouts, 1)
}

func TestRemoveDeletesAtOnceAndDropsUnsentChanges(t *testing.T) {
	r := newRig(t, false)
	fd := r.add(r.socket(), read)
	r.modify(fd, write)
	r.changes = nil
	require.NoError(t, r.queue.Remove(fd))
	assert.Equal(t, []kqueue.Kevent{deleting(fd, read)}, r.changes)

	assert.Empty(t, r.poll(8))
	assert.Len(t, r.changes, 1)
	assert.ErrorIs(t, r.queue.Remove(fd), unix.ENOENT)
	assert.ErrorIs(t, r.queue.Modify(fd, 0, read), unix.ENOENT)
}

func TestRemoveAfterCloseIsHarmless(t *testing.T) {
	r := newRig(t, false)
	closed, err := unix.Dup(r.socket())
	require.NoError(t, err)
	reused := r.add(r.socket(), read|write)
	r.add(closed, read|write)
	require.NoError(t, unix.Dup2(r.socket(), reused))
	require.NoError(t, unix.Close(closed))

	assert.Empty(t, r.poll(8))
	assert.NoError(t, r.queue.Remove(closed))
	assert.NoError(t, r.queue.Remove(reused))
}

func TestRefusedAddLeavesNothingBehind(t *testing.T) {
	r := newRig(t, false)
	fd := r.socket()
	r.refusals[adding(fd, write)] = unix.ENOMEM
	require.ErrorIs(t, r.queue.Add(fd, 0, read|write), unix.ENOMEM)
	assert.Contains(t, r.changes, deleting(fd, read))
	assert.Empty(t, r.poll(8))

	r.add(fd, read)
	assert.Equal(t, reports{fd: "read"}, r.poll(8))
	assert.ErrorIs(t, r.queue.Add(fd, 0, read), unix.EEXIST)
}

func TestFilesThatKqueueWouldMisreportAreRefused(t *testing.T) {
	r := newRig(t, false)
	dir, err := os.Open(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	assert.ErrorIs(t, r.queue.Add(int(dir.Fd()), 0, read), unix.EPERM)
	assert.ErrorIs(t, r.queue.Add(-1, 0, read), unix.EBADF)
	assert.Empty(t, r.changes)
}

func TestRefusedChangeFailsOneDescriptorUntilItSucceeds(t *testing.T) {
	r := newRig(t, false)
	unlucky, other := r.add(r.socket(), 0), r.add(r.socket(), 0)
	r.refusals[adding(unlucky, write)] = unix.ENOMEM
	r.modify(unlucky, write)
	r.modify(other, read)
	for range 2 {
		assert.Equal(t, reports{unlucky: "both failed", other: "read"}, r.poll(8))
	}
	clear(r.refusals)
	assert.Equal(t, reports{unlucky: "write", other: "read"}, r.poll(8))
}

func TestMoreRefusalsThanRoomSkipNoChange(t *testing.T) {
	r := newRig(t, false)
	var unlucky []int
	for range 5 {
		fd := r.add(r.socket(), 0)
		r.refusals[adding(fd, write)] = unix.ENOMEM
		r.modify(fd, write)
		unlucky = append(unlucky, fd)
	}
	last := r.add(r.socket(), 0)
	r.modify(last, read)

	for len(unlucky) > 0 {
		got := r.poll(2)
		require.NotEmpty(t, got)
		left := slices.DeleteFunc(slices.Clone(unlucky), func(fd int) bool {
			return got[fd] == "both failed" && assert.NoError(t, r.queue.Remove(fd))
		})
		require.Less(t, len(left), len(unlucky))
		unlucky = left
	}
	assert.Equal(t, reports{last: "read"}, r.poll(2))
}

func TestErrorEntryIsNotATimeout(t *testing.T) {
	r := newRig(t, false)
	gone, other := r.add(r.socket(), read), r.add(r.socket(), read)
	require.NoError(t, r.Change(deleting(gone, read))) // so that the Queue's own deletion fails
	r.modify(gone, 0)
	assert.Equal(t, reports{other: "read"}, r.poll(8))
}

func TestRefusedWatchForAResetDoesNotFailTheResumedSocket(t *testing.T) {
	r := newRig(t, false)
	fd := r.socket()
	r.refusals[kqueue.Kevent{Ident: fd, Filter: read, Flags: kqueue.Add | kqueue.Clear}] = unix.ENOMEM
	r.add(fd, 0)
	assert.Empty(t, r.poll(8))
	r.modify(fd, read) // which first deletes the watch that the kernel never had
	assert.Equal(t, reports{fd: "read"}, r.poll(8))
}

func TestEOFMeansWhatItsFilterSays(t *testing.T) {
	for _, tc := range []struct {
		event kqueue.Kevent
		want  string
	}{
		{kqueue.Kevent{Filter: read}, "read"},
		{kqueue.Kevent{Filter: write}, "write"},
		{kqueue.Kevent{Filter: read, Errno: unix.ECONNRESET}, "both failed"},
		{kqueue.Kevent{Filter: write, Errno: unix.ECONNREFUSED}, "both failed"},
	} {
		r := newRig(t, false)
		fd := r.add(r.socket(), read|write)
		tc.event.Ident, tc.event.Flags = fd, kqueue.EOF
		r.answerNextWait(tc.event)
		assert.Equal(t, reports{fd: tc.want}, r.poll(8))
	}
}

func TestPipesWriterIsToldThroughTheReadFilter(t *testing.T) {
	r := newRig(t, false)
	_, writer := r.pipe()
	r.add(writer, write)
	assert.Contains(t, r.changes, adding(writer, read))
	r.answerNextWait(kqueue.Kevent{Ident: writer, Filter: read, Flags: kqueue.EOF})
	assert.Equal(t, reports{writer: "write"}, r.poll(8))
}

func TestUnwantedInputOnATwoWayPipeDoesNotSpin(t *testing.T) {
	r := newRig(t, false)
	_, writer := r.pipe()
	r.add(writer, write)
	r.answerNextWait(kqueue.Kevent{Ident: writer, Filter: read})
	assert.Empty(t, r.poll(8))
	r.poll(8)
	assert.Contains(t, r.changes, deleting(writer, read))
}

func TestFilterRefusedWhileUnwantedIsSentWhenWanted(t *testing.T) {
	r := newRig(t, false)
	reader, writer := r.pipe()
	r.refusals[adding(reader, read)] = unix.ENOMEM
	r.add(reader, write)
	clear(r.refusals)

	_, err := unix.Write(writer, []byte("x"))
	require.NoError(t, err)
	r.modify(reader, read)
	assert.Equal(t, reports{reader: "read"}, r.poll(8))
}

func TestEPIPEOnAddIsAnEvent(t *testing.T) {
	r := newRig(t, false)
	_, writer := r.pipe()
	r.refusals[adding(writer, write)] = unix.EPIPE
	r.add(writer, write)
	assert.Equal(t, reports{writer: "both failed"}, r.poll(8))
}

func TestInterruptedWaitKeepsItsChangesAndItsDeadline(t *testing.T) {
	r := newRig(t, false)
	fd := r.add(r.socket(), 0)
	r.modify(fd, read)
	r.failNextWait(unix.EINTR)
	events, _, err := r.queue.Wait(8, time.Now().Add(10*time.Second))
	require.NoError(t, err)
	assert.Len(t, events, 1)
	assert.Less(t, r.timeouts[1], r.timeouts[0])
}

func TestEarlyTimeoutIsWaitedOut(t *testing.T) {
	r := newRig(t, false)
	r.add(r.socket(), read)
	r.failNextWait(unix.ETIMEDOUT)
	r.answerNextWait()
	events, _, err := r.queue.Wait(8, time.Now().AddDate(100, 0, 0))
	require.NoError(t, err)
	assert.Len(t, events, 1)
	assert.Equal(t, slices.Repeat([]time.Duration{24 * time.Hour}, 3), r.timeouts)
}

func TestFailedWaitIsReported(t *testing.T) {
	r := newRig(t, false)
	r.failNextWait(unix.EBADF)
	_, _, err := r.queue.Wait(8, time.Time{})
	assert.ErrorIs(t, err, unix.EBADF)
	assert.Equal(t, []time.Duration{kqueue.Forever}, r.timeouts)
}

func TestWakeUpIsReportedOnce(t *testing.T) {
	for _, noUserFilter := range []bool{false, true} {
		r := newRig(t, noUserFilter)
		for range 70_000 { // more than a pipe holds
			require.NoError(t, r.queue.Wake())
			r.changes = r.changes[:0]
		}
		for _, want := range []bool{true, false} {
			events, woken, err := r.queue.Poll(1)
			require.NoError(t, err)
			assert.Empty(t, events)
			assert.Equal(t, want, woken)
		}
	}
}

func TestUserEventIsNotTakenForTheDescriptorWithItsIdent(t *testing.T) {
	r := newRig(t, false)
	fd := r.add(r.socket(), read)
	r.answerNextWait(kqueue.Kevent{Ident: fd, Filter: kqueue.User})
	events, woken, err := r.queue.Poll(8)
	require.NoError(t, err)
	assert.Empty(t, events)
	assert.True(t, woken)
}

func TestNewClosesAKernelThatCannotBeWoken(t *testing.T) {
	kernel, err := kqueuetest.New()
	require.NoError(t, err)
	kernel.Refuse = func(kqueue.Kevent) syscall.Errno { return unix.ENOMEM }
	_, err = kqueue.New(kernel)
	assert.ErrorIs(t, err, unix.ENOMEM)
	assert.ErrorIs(t, kernel.Close(), unix.EBADF)
}
