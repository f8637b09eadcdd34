//go:build unix

package sockettest

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const descriptorStep = 1

var closeSocket = Close

func underWine() bool { return false }

// IsOpen reports whether fd is open; on Windows, whether it is a socket.
func IsOpen(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil
}

// AwaitReadable blocks until fd has input, has ended or has failed.
func AwaitReadable(t testing.TB, fd int) {
	t.Helper()
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(patience.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			require.NoError(t, err)
			require.Equal(t, 1, n, "the descriptor never became readable")
			return
		}
	}
}

// Option returns an integer socket option.
func Option(t testing.TB, fd, level, name int) int {
	t.Helper()
	value, err := unix.GetsockoptInt(fd, level, name)
	require.NoError(t, err)
	return value
}

// SetOption sets an integer socket option.
func SetOption(fd, level, name, value int) error { return unix.SetsockoptInt(fd, level, name, value) }

// SetLinger switches SO_LINGER on.
func SetLinger(fd, seconds int) error {
	return unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1, Linger: int32(seconds)})
}

// SetBlocking puts fd and its duplicates in blocking mode, as os/exec does to a file that it passes on.
func SetBlocking(fd int) error { return unix.SetNonblock(fd, false) }

// Duplicate returns a duplicate of a socket, with the lowest free number. Free it with Close.
func Duplicate(t testing.TB, fd int) int {
	t.Helper()
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	require.NoError(t, err)
	return duplicate
}

// Close closes a socket.
func Close(fd int) { _ = unix.Close(fd) }

// Read reads from a socket or, except on Windows, any other descriptor.
func Read(fd int, p []byte) (int, error) { return unix.Read(fd, p) }

// Shutdown ends both directions of a socket.
func Shutdown(fd int) error { return unix.Shutdown(fd, unix.SHUT_RDWR) }

// LimitDescriptors sets the process's soft limit to n, for good: use it in a process of the test's own.
func LimitDescriptors(t testing.TB, n int) {
	t.Helper()
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	setLimit(&limit.Cur, n)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
}

// setLimit serves both types that the systems have for a limit.
func setLimit[T int64 | uint64](limit *T, n int) { *limit = T(n) }

// Raise sends sig to this process.
func Raise(t testing.TB, sig syscall.Signal) {
	t.Helper()
	require.NoError(t, unix.Kill(os.Getpid(), sig))
}

// Interrupt makes a system call of this process fail with EINTR, now and then. On Windows nothing can.
func Interrupt() { _ = unix.Kill(os.Getpid(), unix.SIGURG) }
