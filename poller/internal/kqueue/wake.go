//go:build unix

package kqueue

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// waker ends a wait from another goroutine: by a user event, or by a pipe where there are none.
type waker struct {
	pipe []int // its reading and writing ends; nil with a user event
}

func (w *waker) open(k Kernel) error {
	if k.HasUserFilter() {
		return change(k, Kevent{Filter: User, Flags: Add | Clear})
	}
	if err := w.openPipe(); err != nil {
		return os.NewSyscallError("pipe", err)
	}
	return change(k, Kevent{Ident: w.pipe[0], Filter: Read, Flags: Add})
}

func (w *waker) openPipe() error {
	// No child may start before both ends are marked.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends := make([]int, 2)
	if err := unix.Pipe(ends); err != nil {
		return err
	}
	w.pipe = ends
	unix.CloseOnExec(ends[0])
	unix.CloseOnExec(ends[1])
	return errors.Join(unix.SetNonblock(ends[0], true), unix.SetNonblock(ends[1], true))
}

func (w *waker) close() {
	for _, fd := range w.pipe {
		_ = unix.Close(fd)
	}
}

func (w *waker) wake(k Kernel) error {
	if w.pipe == nil {
		return change(k, Kevent{Filter: User, Flags: Trigger}) // Clear here would cancel the trigger.
	}
	_, err := unix.Write(w.pipe[1], []byte{0})
	if errors.Is(err, unix.EAGAIN) {
		return nil // A full pipe wakes as well as any.
	}
	return os.NewSyscallError("write", err)
}

// consume reports whether ev is a wake-up, and uses it up.
// The filter comes first, since the user event's ident is also a valid descriptor.
func (w *waker) consume(ev Kevent) bool {
	if ev.Filter == User {
		return true
	}
	if w.pipe == nil || ev.Ident != w.pipe[0] {
		return false
	}
	var discard [512]byte
	for n := len(discard); n == len(discard); {
		n, _ = unix.Read(w.pipe[0], discard[:])
	}
	return true
}
