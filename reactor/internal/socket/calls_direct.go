//go:build dragonfly || freebsd || netbsd

package socket

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// These three systems let a program make system calls without the C library.

// keepAliveTimes are in seconds, on DragonFly too since 5.8.
var keepAliveTimes = []int{unix.TCP_KEEPIDLE, unix.TCP_KEEPINTVL}

// writev keeps its vectors on the stack, where unix.SendmsgBuffers would allocate them.
func writev(fd int, buffers [][]byte) (int, error) {
	var vectors [seam.MaxBuffers]unix.Iovec
	for i, b := range buffers {
		vectors[i].Base = &b[0]
		vectors[i].SetLen(len(b))
	}
	n, _, errno := syscall.Syscall(unix.SYS_WRITEV, uintptr(fd), uintptr(unsafe.Pointer(&vectors)), uintptr(len(buffers)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// sendQueue uses FIONWRITE, which x/sys does not name and DragonFly lacks.
func (system) sendQueue(fd int) (int, bool) {
	var request uint
	switch runtime.GOOS {
	case "freebsd":
		request = 0x40046677 // _IOR('f', 119, int)
	case "netbsd":
		request = 0x40046679 // _IOR('f', 121, int)
	default:
		return 0, false
	}
	n, err := unix.IoctlGetInt(fd, request)
	return n, err == nil
}

func (system) tcpClosed(int) bool { return false }
