package sockettest

import (
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"
)

// descriptorStep is the distance between two handles.
const descriptorStep = 4

var winsock = windows.NewLazySystemDLL("ws2_32.dll")

func closeSocket(handle syscall.Handle) { Close(int(handle)) }

func underWine() bool {
	return windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() == nil
}

// IsOpen reports whether fd is a socket.
func IsOpen(fd int) bool {
	const socketType = 0x1008 // SO_TYPE
	_, err := windows.GetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, socketType)
	return err == nil
}

// AwaitReadable blocks until fd has input, has ended or has failed.
func AwaitReadable(t testing.TB, fd int) {
	t.Helper()
	const readable = 0x100 // POLLRDNORM
	state := struct {
		fd              int
		events, revents int16
	}{fd: fd, events: readable}
	n, _, _ := winsock.NewProc("WSAPoll").Call(uintptr(unsafe.Pointer(&state)), 1, uintptr(patience.Milliseconds()))
	require.EqualValues(t, 1, int32(n), "the socket never became readable")
}

// Option returns an integer socket option.
func Option(t testing.TB, fd, level, name int) int {
	t.Helper()
	value, err := windows.GetsockoptInt(windows.Handle(fd), level, name)
	require.NoError(t, err)
	return value
}

// SetOption sets an integer socket option.
func SetOption(fd, level, name, value int) error {
	return windows.SetsockoptInt(windows.Handle(fd), level, name, value)
}

// SetLinger switches SO_LINGER on.
func SetLinger(fd, seconds int) error {
	return windows.SetsockoptLinger(windows.Handle(fd), windows.SOL_SOCKET, windows.SO_LINGER, &windows.Linger{Onoff: 1, Linger: int32(seconds)})
}

// SetBlocking puts fd in blocking mode.
func SetBlocking(fd int) error {
	const fionbio = 0x8004667e
	var off uint32
	if failed, _, err := winsock.NewProc("ioctlsocket").Call(uintptr(fd), fionbio, uintptr(unsafe.Pointer(&off))); int32(failed) != 0 {
		return err
	}
	return nil
}

// Duplicate returns a duplicate of a socket. Free it with Close.
func Duplicate(t testing.TB, fd int) int {
	t.Helper()
	var info windows.WSAProtocolInfo
	require.NoError(t, windows.WSADuplicateSocket(windows.Handle(fd), windows.GetCurrentProcessId(), &info))
	duplicate, err := windows.WSASocket(-1, -1, -1, &info, 0, windows.WSA_FLAG_OVERLAPPED|windows.WSA_FLAG_NO_HANDLE_INHERIT)
	require.NoError(t, err)
	return int(duplicate)
}

// Close closes a socket.
func Close(fd int) { _ = windows.Closesocket(windows.Handle(fd)) }

// Read reads from a socket.
func Read(fd int, p []byte) (int, error) {
	var n, flags uint32
	err := windows.WSARecv(windows.Handle(fd), &windows.WSABuf{Len: uint32(len(p)), Buf: &p[0]}, 1, &n, &flags, nil, nil)
	return int(n), err
}

// Shutdown ends both directions of a socket.
func Shutdown(fd int) error { return windows.Shutdown(windows.Handle(fd), windows.SHUT_RDWR) }

// LimitDescriptors skips the test.
func LimitDescriptors(t testing.TB, _ int) {
	t.Helper()
	t.Skip("Windows has no limit on descriptors")
}

// Raise skips the test.
func Raise(t testing.TB, _ syscall.Signal) {
	t.Helper()
	t.Skip("a Windows process cannot signal only itself")
}

// Interrupt does nothing, as no call on Windows fails with EINTR.
func Interrupt() {}
