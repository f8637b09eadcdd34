//go:build unix

package kqueue

import (
	"errors"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// A Queue gives a Kernel the contract of poller.Poller.
type Queue struct {
	kernel  Kernel
	waker   waker
	entries []entry // by descriptor: udata is a pointer on most systems, and unsafe for a token
	stale   []int   // the descriptors whose filters may have to change at the next wait

	changes, raw []Kevent // buffers for the kernel's two lists
	batch        batch
}

// entry is what is known of one descriptor.
type entry struct {
	token      uint64
	registered bool
	socket     bool
	stale      bool   // it is listed in Queue.stale
	interest   Filter // what the caller asked for
	sent       Filter // what the kernel may hold
	refused    Filter // the part of sent that it answered with an error, to be sent again
	// watchReader is set for a pipe. Some kernels tell a writer
	// that the reader has left only through the read filter.
	watchReader bool
	slot        int32 // its place in the batch, counted from 1; 0 between waits
}

// resetWatch is the read filter with EV_CLEAR. A socket with no filter would report nothing. With this one it
// reports a reset once, and unread input does not end every wait. The kernel holds it in place of Read.
const resetWatch = User << 1

// mostChanges is the most that appendChanges appends.
const mostChanges = 3

// needed returns the filters that the kernel should hold.
func (e *entry) needed() Filter {
	switch {
	case e.watchReader && e.interest&Write != 0:
		return e.interest | Read
	case e.socket && e.interest == 0:
		return resetWatch
	}
	return e.interest
}

// appendChanges appends what brings the kernel up to date, and counts it as sent.
// Deletions come first, since adding a filter again does not switch EV_CLEAR on or off.
func (e *entry) appendChanges(changes []Kevent, fd int) []Kevent {
	needed := e.needed()
	missing, surplus := needed&^(e.sent&^e.refused), e.sent&^needed
	e.sent, e.refused = needed, 0
	for _, step := range [...]struct {
		due    Filter
		filter Filter
		flags  Flags
	}{
		{surplus & (Read | resetWatch), Read, Delete},
		{surplus & Write, Write, Delete},
		{missing & Read, Read, Add},
		{missing & resetWatch, Read, Add | Clear},
		{missing & Write, Write, Add},
	} {
		if step.due != 0 {
			changes = append(changes, Kevent{Ident: fd, Filter: step.filter, Flags: step.flags})
		}
	}
	return changes
}

// New returns a Queue that owns k. If it fails, it closes k.
func New(k Kernel) (*Queue, error) {
	q := &Queue{kernel: k}
	if err := q.waker.open(k); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

// Close frees the kqueue and the means of waking it.
func (q *Queue) Close() error {
	q.waker.close()
	return os.NewSyscallError("close", q.kernel.Close())
}

// Wake ends a Wait. Any goroutine may call it, until Close.
func (q *Queue) Wake() error { return q.waker.wake(q.kernel) }

// Add registers fd at once, so that the caller learns if it cannot be watched.
func (q *Queue) Add(fd int, token uint64, interest Filter) error {
	if q.lookup(fd) != nil {
		return os.NewSyscallError("kevent", unix.EEXIST)
	}
	isPipe, isSocket, err := classify(fd)
	if err != nil {
		return err
	}
	if missing := fd + 1 - len(q.entries); missing > 0 {
		q.entries = slices.Grow(q.entries, missing)[:fd+1]
	}
	e := &q.entries[fd]
	*e = entry{token: token, registered: true, stale: e.stale, interest: interest, socket: isSocket, watchReader: isPipe}

	var room [mostChanges]Kevent
	for _, c := range e.appendChanges(room[:0], fd) {
		err := change(q.kernel, c)
		if err == nil {
			continue
		}
		// EPIPE only means that a pipe's other end has gone, which is an event to report.
		if q.refuse(fd, c.Filter) && !errors.Is(err, unix.EPIPE) {
			return errors.Join(err, q.Remove(fd))
		}
	}
	return nil
}

// Modify costs no system call: the difference travels with the next wait.
func (q *Queue) Modify(fd int, token uint64, interest Filter) error {
	e := q.lookup(fd)
	if e == nil {
		return os.NewSyscallError("kevent", unix.ENOENT)
	}
	e.token, e.interest = token, interest
	q.markStale(fd)
	return nil
}

// Remove deletes the filters at once and drops unsent changes. By the next
// wait the number may belong to another descriptor, which they must not hit.
func (q *Queue) Remove(fd int) error {
	e := q.lookup(fd)
	if e == nil {
		return os.NewSyscallError("kevent", unix.ENOENT)
	}
	*e = entry{stale: e.stale, sent: e.sent}

	var failure error
	var room [mostChanges]Kevent
	for _, c := range e.appendChanges(room[:0], fd) {
		if err := change(q.kernel, c); !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EBADF) {
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

func (q *Queue) lookup(fd int) *entry {
	if fd < 0 || fd >= len(q.entries) || !q.entries[fd].registered {
		return nil
	}
	return &q.entries[fd]
}

func (q *Queue) markStale(fd int) {
	if e := &q.entries[fd]; !e.stale {
		e.stale = true
		q.stale = append(q.stale, fd)
	}
}

// refuse notes that a change to filter f of fd failed, and reports whether the caller is affected.
// If so, every wait tries again and reports the failure again, as it would any lasting condition.
func (q *Queue) refuse(fd int, f Filter) bool {
	e := &q.entries[fd]
	e.refused |= f & e.sent
	if e.interest&f == 0 {
		// A filter that could not be deleted was gone already. One that only watched for a reader is given up.
		e.watchReader = e.watchReader && e.sent&f == 0
		return false
	}
	q.markStale(fd)
	return true
}

// change applies one change. Without an event list, its error is the call's.
func change(k Kernel, c Kevent) error {
	for {
		if err := k.Change(c); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("kevent", err)
		}
	}
}

// classify refuses what kqueue would accept and then report wrongly: a regular file or directory
// is ready always or only once, and on macOS a named FIFO never says that its last writer left.
func classify(fd int) (isPipe, isSocket bool, err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return false, false, os.NewSyscallError("fstat", err)
	}
	kind := stat.Mode & unix.S_IFMT
	isPipe = kind == unix.S_IFIFO
	namedOnMac := isPipe && runtime.GOOS == "darwin" && stat.Dev != 0 // a plain pipe is on no device
	if kind == unix.S_IFREG || kind == unix.S_IFDIR || namedOnMac {
		return false, false, os.NewSyscallError("kevent", unix.EPERM)
	}
	return isPipe, kind == unix.S_IFSOCK, nil
}
