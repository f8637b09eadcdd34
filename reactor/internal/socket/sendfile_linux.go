package socket

import (
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sendfileFromMemory does not tell the runtime of the call. It cannot wait, but lasts long enough for the
// runtime to take the processor away, and getting that back costs a switch of threads.
func sendfileFromMemory(to, from int, offset *int64, n int) (int, error) {
	if strconv.IntSize < 64 { // Such a system has another call for 64-bit offsets.
		return unix.Sendfile(to, from, offset, n)
	}
	raceSending()
	sent, _, errno := syscall.RawSyscall6(unix.SYS_SENDFILE, uintptr(to), uintptr(from), uintptr(unsafe.Pointer(offset)), uintptr(n), 0, 0)
	return result(sent, errno)
}
