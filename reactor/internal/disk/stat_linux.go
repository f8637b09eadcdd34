package disk

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

var noPath byte

// cachedStamp is currentStamp for the loop. It takes what the kernel has in memory, even on a network's file system.
// As it cannot wait, the runtime is not told of the call, which would cost more than the call itself.
func cachedStamp(f *os.File, raw syscall.RawConn) (stamp, error) {
	const wanted = unix.STATX_SIZE | unix.STATX_MTIME | unix.STATX_CTIME
	var s unix.Statx_t
	err := raw.Control(func(fd uintptr) {
		// A failure leaves s.Mask empty.
		_, _, _ = syscall.RawSyscall6(unix.SYS_STATX, fd, uintptr(unsafe.Pointer(&noPath)),
			unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, wanted, uintptr(unsafe.Pointer(&s)), 0)
	})
	if err != nil || s.Mask&wanted != wanted {
		return currentStamp(f)
	}
	return stamp{int64(s.Size), time.Unix(s.Mtime.Sec, int64(s.Mtime.Nsec)), time.Unix(s.Ctime.Sec, int64(s.Ctime.Nsec))}, nil
}
