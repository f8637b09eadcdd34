package seam

import "syscall"

// Bulk is what a Driver may have beside: ways to move bytes without a copy. Where a call cannot help,
// it says so, and the loop copies. Errors of sockets are as those of Sockets.
type Bulk interface {
	// ReadCached reads as much as it can of a file without waiting for a disk, which may be nothing.
	ReadCached(file syscall.RawConn, p []byte, offset int64) int
	// Cached reports whether n bytes of a file can be sent without waiting for a disk.
	Cached(file syscall.RawConn, offset int64, n int) bool
	// SendBeforeFile is Sockets.Send for bytes that a file follows at once. The kernel may put them in one packet.
	SendBeforeFile(fd int, p []byte) (int, error)
	// SendFile sends bytes that are Cached. It fails with errors.ErrUnsupported if the file is to blame.
	SendFile(fd int, file syscall.RawConn, offset int64, n int) (int, error)
	// SendFileAside returns SendFile for another goroutine, which may wait for a disk. That has its own duplicate
	// of fd, until free is called. The loop must give its result to SentAside, if fd is still open by then.
	SendFileAside(fd int) (send func(file syscall.RawConn, offset int64, n int) (int, error), free func(), err error)
	SentAside(fd, n int, err error) (int, error)
	// WatchUnsent reports whether the kernel has output of fd that it has not sent yet. If so, fd is writable only
	// when it has, until a call returns false. watching is the last call's result.
	WatchUnsent(fd int, watching bool) bool

	// SpliceIn moves input of fd into the Driver's pipe. It returns 0 and nil if Recv has to be used.
	SpliceIn(fd, most int) (int, error)
	// SpliceOut sends from the pipe. What it leaves must be taken with ReadSpliced.
	SpliceOut(fd, n int) (int, error)
	ReadSpliced(p []byte) int
	// FreePipe closes the pipe until SpliceIn needs it again.
	FreePipe()
}
