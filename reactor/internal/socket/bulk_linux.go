package socket

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pipeSize is the most that Linux gives an ordinary user by default.
const pipeSize = 1 << 20

// bulk implements seam.Bulk. One pipe serves all connections, since it is empty between calls of the loop.
type bulk struct {
	*Driver
	pipe    [2]int
	hasPipe bool
}

// ReadCached implements seam.Bulk. File systems that cannot keep this promise, such as NFS, refuse the flag.
func (*bulk) ReadCached(file syscall.RawConn, p []byte, offset int64) (n int) {
	_ = file.Control(func(fd uintptr) {
		into := unix.Iovec{Base: unsafe.SliceData(p)}
		into.SetLen(len(p))
		// The offset goes in two words, of which a 64-bit kernel needs only the first.
		moved, _, errno := syscall.RawSyscall6(unix.SYS_PREADV2,
			fd, uintptr(unsafe.Pointer(&into)), 1, uintptr(offset), uintptr(offset>>32), unix.RWF_NOWAIT)
		n, _ = result(moved, errno)
	})
	return max(n, 0)
}

// Cached implements seam.Bulk. The kernel counts pages that are still on their way from the disk,
// so the last byte is read too. It tells only the file's owner or writer, and only since Linux 6.5.
func (b *bulk) Cached(file syscall.RawConn, offset int64, n int) bool {
	if hasCallFilter() {
		return false
	}
	var found unix.Cachestat_t
	_ = file.Control(func(fd uintptr) {
		_ = unix.Cachestat(uint(fd), &unix.CachestatRange{Off: uint64(offset), Len: uint64(n)}, &found, 0)
	})
	page, last := int64(os.Getpagesize()), offset+int64(n)-1
	return int64(found.Cache) > last/page-offset/page && b.ReadCached(file, make([]byte, 1), last) == 1
}

// hasCallFilter reports whether seccomp restricts the process. A filter cannot be asked what it allows, and
// systemd's usual one ends a process that calls cachestat or mincore. It can be installed at any time.
func hasCallFilter() bool {
	mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	return mode != 0 && !errors.Is(err, unix.EINVAL) // EINVAL is from a kernel without seccomp.
}

// WatchUnsent implements seam.Bulk. Only TCP has these calls. For another socket they fail, and the answer is no.
func (*bulk) WatchUnsent(fd int, watching bool) bool {
	var unsent int32
	_, _, _ = syscall.RawSyscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCOUTQNSD, uintptr(unsafe.Pointer(&unsent)))
	watch := unsent != 0
	if watch == watching {
		return watch
	}
	mark := 0 // the system's default
	if watch {
		mark = 1
	}
	err := unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, mark)
	return watch && err == nil
}

// SendBeforeFile implements seam.Bulk.
func (b *bulk) SendBeforeFile(fd int, p []byte) (int, error) {
	raceSending()
	moved, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO,
		uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), sendFlags|unix.MSG_MORE, 0, 0)
	n, err := result(moved, errno)
	return b.sent(fd, n, err)
}

// SpliceIn implements seam.Bulk.
func (b *bulk) SpliceIn(fd, most int) (int, error) {
	if !b.hasPipe {
		if unix.Pipe2(b.pipe[:], unix.O_NONBLOCK|unix.O_CLOEXEC) != nil {
			return 0, nil
		}
		b.hasPipe = true
		_, _ = unix.FcntlInt(uintptr(b.pipe[1]), unix.F_SETPIPE_SZ, pipeSize) // a smaller one only takes more calls
	}
	b.keepNonblocking(fd)
	n, err := splice(fd, b.pipe[1], most)
	if err == nil || isAny(err, unix.EAGAIN, unix.EINVAL, unix.ENOSYS, unix.EPERM, unix.ENOMEM) { // EAGAIN also stands for urgent data
		return n, nil
	}
	return 0, b.outcome(fd, err)
}

// SpliceOut implements seam.Bulk.
func (b *bulk) SpliceOut(fd, n int) (int, error) {
	b.keepNonblocking(fd)
	raceSending()
	n, err := splice(b.pipe[0], fd, n)
	if isAny(err, unix.EINVAL, unix.EINTR) {
		err = unix.EAGAIN // an ordinary send takes over
	}
	return b.sent(fd, n, err)
}

func isAny(err error, errnos ...unix.Errno) bool {
	errno, ok := errors.AsType[unix.Errno](err)
	return ok && slices.Contains(errnos, errno)
}

func splice(from, to, n int) (int, error) {
	moved, _, errno := syscall.RawSyscall6(unix.SYS_SPLICE, uintptr(from), 0, uintptr(to), 0, uintptr(n), unix.SPLICE_F_NONBLOCK)
	return result(moved, errno)
}

// ReadSpliced implements seam.Bulk.
func (b *bulk) ReadSpliced(p []byte) int {
	n, _ := unix.Read(b.pipe[0], p) // it fails only when the pipe is empty
	return max(n, 0)
}

// FreePipe implements seam.Bulk.
func (b *bulk) FreePipe() {
	if b.hasPipe {
		closeSocket(b.pipe[0])
		closeSocket(b.pipe[1])
		b.hasPipe = false
	}
}
