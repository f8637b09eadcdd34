//go:build unix

package poller

import (
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// What the shared tests need from the system, and the tests that need pipes, signals or a descriptor limit.

const (
	errWouldBlock     = unix.EAGAIN
	errReset          = unix.ECONNRESET
	errCannotBePolled = unix.EPERM
)

var (
	read, write, duplicate, closeDescriptor = unix.Read, unix.Write, unix.Dup, unix.Close

	pairs = []func(*testing.T) (*end, *end){socketPair, tcpPair, pipe}
)

func handle(fd int) int           { return fd }
func setNonblocking(fd int) error { return unix.SetNonblock(fd, true) }

func socketPair(t *testing.T) (ours, peer *end) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	return own(t, fds[0]), own(t, fds[1])
}

func pipe(t *testing.T) (reader, writer *end) {
	fds := make([]int, 2)
	require.NoError(t, unix.Pipe(fds))
	return own(t, fds[0]), own(t, fds[1])
}

// openDescriptors returns the flags of each, by number.
func openDescriptors() map[int]int {
	open := map[int]int{}
	for fd := range 256 {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil {
			open[fd] = flags
		}
	}
	return open
}

func TestDescriptorsAreCloseOnExecAndFreedByClose(t *testing.T) {
	require.NoError(t, newPoller(t).Close()) // the runtime's own are open from here on
	for name, open := range backends {
		before := openDescriptors()
		p, err := open()
		require.NoError(t, err)
		during := openDescriptors()
		assert.Greater(t, len(during), len(before), name)
		for fd, flags := range during {
			if _, old := before[fd]; !old {
				assert.Equal(t, unix.FD_CLOEXEC, flags&unix.FD_CLOEXEC, name)
			}
		}
		require.NoError(t, p.Close())
		assert.Equal(t, before, openDescriptors(), name)
	}
}

func TestOpeningAtTheDescriptorLimitLeaksNothing(t *testing.T) {
	const inChild = "POLLER_TEST_OWN_PROCESS"
	if os.Getenv(inChild) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1", "GORACE=atexit_sleep_ms=0")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	require.NoError(t, newPoller(t).Close())
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 32, Max: 32}))
	var ballast []int
	for name, open := range backends {
		for fd, err := unix.Dup(2); err == nil; fd, err = unix.Dup(2) {
			ballast = append(ballast, fd)
		}
		// Free one descriptor at a time, so that each step of opening fails in turn.
		for ; ; ballast = ballast[1:] {
			before := openDescriptors()
			p, err := open()
			if err == nil {
				require.NoError(t, p.Close())
				break
			}
			require.ErrorIs(t, err, unix.EMFILE, name)
			require.Equal(t, before, openDescriptors(), name)
			require.NoError(t, unix.Close(ballast[0]))
		}
	}
	for _, fd := range ballast { // a coverage report needs some
		require.NoError(t, unix.Close(fd))
	}
}

func TestBlockedWriterLearnsThatThePipesReaderLeft(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		reader, writer := pipe(t)
		writer.fill()
		p.add(writer.fd, 1, Write)
		p.requireQuiet()

		reader.close()
		assert.NotZero(t, p.next().Ready&Writable)
	})
}

func TestPipeWithoutAReaderCanBeAdded(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		reader, writer := pipe(t)
		reader.close()
		p.add(writer.fd, 1, Write)
		assert.NotZero(t, p.next().Ready&Writable)
	})
}

func TestReusedNumberInheritsNothing(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		ours, _ := socketPair(t)
		successor, peer := socketPair(t)
		p.add(ours.fd, 1, Read)
		p.modify(ours.fd, 1, Write)
		require.NoError(t, p.Remove(ours.fd))
		require.NoError(t, unix.Dup2(successor.fd, ours.fd))

		p.add(ours.fd, 2, Read)
		p.requireQuiet()
		peer.send("x")
		assert.Equal(t, Event{2, Readable}, p.next())
	})
}

func TestSignalsDoNotMoveTheDeadline(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, p rig) {
		var over atomic.Bool
		var sender sync.WaitGroup
		defer sender.Wait()
		defer over.Store(true)
		sender.Go(func() {
			for !over.Load() {
				assert.NoError(t, unix.Kill(unix.Getpid(), unix.SIGURG))
				runtime.Gosched()
			}
		})
		for range 5 {
			p.requireQuiet()
		}
	})
}
