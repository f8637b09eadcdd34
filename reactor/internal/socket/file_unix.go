//go:build unix

package socket

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/poller"
)

// A file is a pipe, a terminal, a regular file or the like, served as if it were a socket.
//
// O_NONBLOCK is shared by all who have the file open, such as the shell and standard output for a terminal,
// so it is never changed here. A file that has it, and that the kernel can poll, is used directly. Any other
// goes through a relay, and so does one from the moment when somebody else clears the flag.
type file struct {
	driver *fileDriver
	spawn  func(func())
	fd     int
	mode   fs.FileMode

	reads, writes bool
	written       bool // send has been called
	ended         bool // it could only be written, and that is over
	// A regular file that is open both ways is read by position, and no further than it
	// went when it was adopted. So reading neither moves the writes nor meets them.
	readAt, readEnd int64
	// keepsOpen says that such a file is an output. The end of its input is then not reported
	// until the writing is over too, because a handler would close the file in response.
	keepsOpen bool

	stopReader func() // see seam.Files.GuardPipe; nil once the pipe has been ended or closed

	token    poller.Token
	interest poller.Interest
	relay    *relay // nil while it is used directly
}

func openFile(original *os.File) (*file, error) {
	info, err := original.Stat()
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if info.IsDir() {
		return nil, syscall.EISDIR
	}
	raw, err := original.SyscallConn()
	if err != nil {
		return nil, err
	}
	f := &file{mode: info.Mode()}
	var dupErr error
	err = raw.Control(func(fd uintptr) {
		flags, _ := unix.FcntlInt(fd, unix.F_GETFL, 0) // if it fails, so does the next call
		// A terminal is open for reading as standard output too, but what is typed is for standard input.
		// And FreeBSD opens both ends of a pipe both ways, so that only their names tell them apart.
		output := int(fd) == unix.Stdout || int(fd) == unix.Stderr || original.Name() == "|1"
		f.writes = flags&unix.O_ACCMODE != unix.O_RDONLY && original.Name() != "|0"
		f.reads = flags&unix.O_ACCMODE != unix.O_WRONLY && (!output || !f.writes)
		if f.readsByPosition() {
			f.readAt, _ = unix.Seek(int(fd), 0, io.SeekCurrent) // cannot fail on a regular file
			f.readEnd = max(f.readAt, info.Size())
			f.keepsOpen = int(fd) != unix.Stdin && (f.readAt == f.readEnd || flags&unix.O_APPEND != 0)
		}
		f.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	})
	return f, cmp.Or(err, os.NewSyscallError("dup", dupErr))
}

func (f *file) readsByPosition() bool { return f.mode.IsRegular() && f.reads && f.writes }

func isNonblocking(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	return err == nil && flags&unix.O_NONBLOCK != 0
}

func (f *file) kernelInterest() poller.Interest {
	if !f.reads {
		return f.interest &^ poller.Read
	}
	return f.interest
}

func (f *file) startRelay() (err error) {
	if f.relay != nil {
		return nil
	}
	f.relay, err = newRelay(f)
	if err != nil {
		return err
	}
	_ = f.driver.Driver.Remove(f.fd) // it may never have been added
	f.driver.relayed = append(f.driver.relayed, f)
	return nil
}

// relayIfBlocking must come before every read and write.
func (f *file) relayIfBlocking() error {
	if f.relay == nil && isNonblocking(f.fd) {
		return nil
	}
	return f.startRelay()
}

// ready is for a file with a relay. A direction that no goroutine is at work on is worth a call.
func (f *file) ready() (ready poller.Ready) {
	if f.interest&poller.Read != 0 && (f.ended || f.reads && !f.relay.in.busy.Load()) {
		ready |= poller.Readable
	}
	if f.interest&poller.Write != 0 && !f.relay.out.busy.Load() {
		ready |= poller.Writable
	}
	return ready
}

func (f *file) recv(p []byte) (int, error) {
	switch {
	case f.ended:
		return 0, nil
	case !f.reads:
		return 0, syscall.EAGAIN
	}
	if err := f.relayIfBlocking(); err != nil {
		return 0, err
	}
	if f.relay == nil {
		// A read returns 0 at the end, but also on a FIFO that has had no writer yet, and on a raw terminal
		// with no input. Only the end is readable. Ask first, because the read consumes a terminal's Ctrl-D.
		if !ready(f.fd, false) {
			return 0, syscall.EAGAIN
		}
		return f.read(p)
	}
	n, err := f.relay.recv(p)
	if n == 0 && err == nil && f.keepsOpen {
		f.reads = false // From here on it is like a file that can only be written.
		return 0, syscall.EAGAIN
	}
	return n, err
}

func (f *file) send(buffers ...[]byte) (sent int, err error) {
	if !f.writes {
		return 0, syscall.EBADF
	}
	f.written, f.keepsOpen = true, f.readsByPosition()
	if err := f.relayIfBlocking(); err != nil {
		return 0, err
	}
	if f.relay != nil {
		return f.relay.send(buffers)
	}
	for _, b := range buffers {
		n, err := f.write(b)
		sent += n
		if sent == 0 && err != nil {
			return 0, err
		}
		if n < len(b) {
			break
		}
	}
	return sent, nil
}

// read and write are the system calls, and any goroutine may make them.
func (f *file) read(p []byte) (int, error) {
	if f.readsByPosition() {
		pread := func(fd int, p []byte) (int, error) { return syscall.Pread(fd, p, f.readAt) }
		n, err := uninterrupted(pread, f.fd, p[:min(int64(len(p)), f.readEnd-f.readAt)])
		f.readAt += int64(n)
		return n, err
	}
	n, err := uninterrupted(syscall.Read, f.fd, p)
	if errors.Is(err, syscall.EIO) && f.mode&fs.ModeCharDevice != 0 {
		return 0, nil // this is how a terminal says that its other side has closed
	}
	return n, err
}

func (f *file) write(p []byte) (int, error) { return uninterrupted(syscall.Write, f.fd, p) }

func uninterrupted(call func(int, []byte) (int, error), fd int, p []byte) (int, error) {
	for {
		n, err := call(fd, p)
		if !errors.Is(err, syscall.EINTR) {
			return max(n, 0), err
		}
	}
}

// shutdownWrite lets the reader see the end. Where the file is read too, only a socket can.
func (f *file) shutdownWrite() error {
	f.keepsOpen, f.stopReader = false, nil
	if f.reads {
		if f.mode&fs.ModeSocket != 0 {
			_ = unix.Shutdown(f.fd, unix.SHUT_WR) // fails if the peer has gone, which the next read says
		}
		return nil
	}
	// A pipe ends only by being closed, but the loop still knows it by its number. So the number is
	// given to a file of the relay's, which takes over from the kernel to report the end.
	if err := f.startRelay(); err != nil {
		return err
	}
	f.ended = true
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	defer unix.CloseOnExec(f.fd)
	return unix.Dup2(f.relay.closing, f.fd)
}

// Written implements seam.PipeGuard.
func (f *file) Written() bool { return f.written }

// ReaderExpectsMore implements seam.PipeGuard.
func (f *file) ReaderExpectsMore() bool {
	if f.stopReader == nil {
		return false
	}
	state := []unix.PollFd{{Fd: int32(f.fd), Events: unix.POLLOUT}}
	_ = pollFiles(state, 0) // If it fails, it is safer to assume a reader.
	return state[0].Revents&(unix.POLLERR|unix.POLLHUP) == 0
}
