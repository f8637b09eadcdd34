package socket

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// These calls are raw: with MSG_DONTWAIT they cannot block, or so be interrupted, and telling the scheduler
// about each would cost a sixth of an echo. recvfrom and sendto skip the file layer that read and write
// go through. No helper stands between the method and the call, as each return after one is mispredicted.

const sendFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL

// Recv implements seam.Sockets.
func (d *Driver) Recv(fd int, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM,
		uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_DONTWAIT, 0, 0)
	raceReceived(fd)
	if errno == 0 && n > 0 {
		return int(n), nil
	}
	_, err := result(n, errno)
	return 0, d.receivedNothing(fd, err)
}

// raceReceived is the other half of raceSending.
func raceReceived(fd int) {
	if raceDetector {
		_, _ = syscall.Read(fd, nil)
	}
}

// Send implements seam.Sockets.
func (d *Driver) Send(fd int, p []byte) (int, error) {
	raceSending()
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO,
		uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), sendFlags, 0, 0)
	if errno != 0 {
		return 0, d.outcome(fd, errno)
	}
	d.state(fd).noteSent(int(n))
	return int(n), nil
}

// SendBuffers implements seam.Sockets.
func (d *Driver) SendBuffers(fd int, buffers [][]byte) (int, error) {
	var vectors [seam.MaxBuffers]unix.Iovec
	for i, b := range buffers {
		vectors[i].Base = &b[0]
		vectors[i].SetLen(len(b))
	}
	message := unix.Msghdr{Iov: &vectors[0]}
	message.SetIovlen(len(buffers))
	raceSending()
	moved, _, errno := syscall.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), sendFlags)
	n, err := result(moved, errno)
	return d.sent(fd, n, err)
}
