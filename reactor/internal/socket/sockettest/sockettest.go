// Package sockettest gives tests the system calls that differ between Unix and Windows,
// so that they need no build tags. What a system cannot do skips the test, with the reason.
package sockettest

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience turns a hang into a failure.
const patience = 30 * time.Second

// Descriptor returns c's descriptor, and leaves it non-blocking.
func Descriptor(t testing.TB, c syscall.Conn) (fd int) {
	t.Helper()
	raw, err := c.SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(number uintptr) { fd = int(number) }))
	return fd
}

// SkipOnWindows skips the test there, for the given reason.
func SkipOnWindows(t testing.TB, reason string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip(reason)
	}
}

// SkipUnderWine skips the test there, for the given reason.
func SkipUnderWine(t testing.TB, reason string) {
	t.Helper()
	if underWine() {
		t.Skip(reason)
	}
}

// SkipUnlessLinux skips the test on every other system, for the given reason.
func SkipUnlessLinux(t testing.TB, reason string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip(reason)
	}
}

// NeedUnixSockets skips the test on a system that has none, such as Wine.
func NeedUnixSockets(t testing.TB) {
	t.Helper()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Skipf("this system has no Unix sockets: %v", err)
	}
	closeSocket(fd)
}

// CountOpen returns how many descriptors are open; on Windows, how many sockets.
func CountOpen() (count int) {
	for fd := 0; fd < 1024*descriptorStep; fd += descriptorStep {
		if IsOpen(fd) {
			count++
		}
	}
	return count
}
