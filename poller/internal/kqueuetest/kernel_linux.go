package kqueuetest

import (
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/poller/internal/kqueue"
)

// longestTimeout is about where macOS starts to answer EINVAL.
const longestTimeout = 1e8 * time.Second

// Kernel implements kqueue.Kernel. Set its fields before the first call.
type Kernel struct {
	// NoUserFilter makes it like NetBSD and OpenBSD.
	NoUserFilter bool
	// Refuse, if set, may fail a change by returning an errno other than 0.
	Refuse func(kqueue.Kevent) syscall.Errno

	doorbell int // an eventfd, readable while the user event is triggered

	mu    sync.Mutex
	notes []note // those that were reported last are at the back

	// Room for the wait in progress, so that tests which count allocations see only the back end's.
	waiting, reported []note
	states            []unix.PollFd
}

// A note is one registration: a pair of ident and filter.
type note struct {
	ident  int
	filter kqueue.Filter
	clear  bool   // EV_CLEAR, which adding the note again does not change
	seen   int16  // with clear, the states that have been reported, and so do not count again
	inode  uint64 // tells a descriptor from the next one with its number
	pipe   bool
}

// New returns a Kernel with no registrations.
func New() (*Kernel, error) {
	doorbell, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return &Kernel{doorbell: doorbell}, nil
}

// HasUserFilter implements kqueue.Kernel.
func (k *Kernel) HasUserFilter() bool { return !k.NoUserFilter }

// Close implements kqueue.Kernel.
func (k *Kernel) Close() error { return unix.Close(k.doorbell) }

// Change implements kqueue.Kernel.
func (k *Kernel) Change(change kqueue.Kevent) error {
	_, err := k.Kevent([]kqueue.Kevent{change}, nil, kqueue.Forever)
	return err
}

// Kevent implements kqueue.Kernel.
func (k *Kernel) Kevent(changes, events []kqueue.Kevent, timeout time.Duration) (n int, err error) {
	if timeout < kqueue.Forever || timeout > longestTimeout {
		return 0, unix.EINVAL
	}
	for _, change := range changes {
		errno, failed := errors.AsType[syscall.Errno](k.apply(change))
		if !failed {
			continue
		}
		if n == len(events) {
			return 0, errno // and the later changes are skipped
		}
		events[n] = kqueue.Kevent{Ident: change.Ident, Filter: change.Filter, Flags: kqueue.Error, Errno: errno}
		n++
	}
	if n > 0 || len(events) == 0 {
		return n, nil // without waiting or collecting events
	}
	return k.collect(events, timeout)
}

func (k *Kernel) apply(change kqueue.Kevent) error {
	if k.Refuse != nil {
		if errno := k.Refuse(change); errno != 0 {
			return errno
		}
	}
	fresh := note{ident: change.Ident, filter: change.Filter, clear: change.Flags&kqueue.Clear != 0}
	if change.Filter != kqueue.User {
		var stat unix.Stat_t
		if err := unix.Fstat(change.Ident, &stat); err != nil {
			return err
		}
		fresh.inode, fresh.pipe = stat.Ino, stat.Mode&unix.S_IFMT == unix.S_IFIFO
	} else if k.NoUserFilter {
		return unix.EINVAL
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	at := slices.IndexFunc(k.notes, func(n note) bool {
		return n.ident == fresh.ident && n.filter == fresh.filter && n.inode == fresh.inode
	})
	switch {
	case at < 0 && change.Flags&kqueue.Add != 0:
		k.notes = append(k.notes, fresh)
	case at < 0:
		return unix.ENOENT
	case change.Flags&kqueue.Delete != 0:
		k.notes = slices.Delete(k.notes, at, at+1)
	case change.Flags&(kqueue.Trigger|kqueue.Clear) == kqueue.Trigger: // Clear cancels a trigger
		_, err := unix.Write(k.doorbell, []byte{1, 0, 0, 0, 0, 0, 0, 0})
		return err
	}
	return nil
}

// collect may return nothing before the timeout, as a kernel does when it shortens a long one.
func (k *Kernel) collect(events []kqueue.Kevent, timeout time.Duration) (n int, err error) {
	k.mu.Lock()
	k.waiting = append(k.waiting[:0], k.notes...)
	k.mu.Unlock()
	if err := k.await(timeout); err != nil {
		return 0, err
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	k.notes, k.reported = k.notes[:0], k.reported[:0]
	for i, note := range k.waiting {
		state := k.states[i].Revents
		ev, ready := note.event(state | note.seen)
		ready = ready && state != 0
		switch {
		case state != 0 && note.wasClosed(): // closing removes a descriptor's notes
		case !ready || n == len(events):
			k.notes = append(k.notes, note)
		default:
			events[n] = ev
			n++
			if note.filter == kqueue.User && note.clear {
				_, _ = unix.Read(k.doorbell, make([]byte, 8))
			} else if note.clear {
				note.seen |= state
			}
			k.reported = append(k.reported, note)
		}
	}
	k.notes = append(k.notes, k.reported...)
	return n, nil
}

func (k *Kernel) await(timeout time.Duration) error {
	k.states = k.states[:0]
	for _, n := range k.waiting {
		switch {
		case n.seen&(unix.POLLHUP|unix.POLLERR) != 0: // poll(2) cannot mask these, and nothing follows them
			k.states = append(k.states, unix.PollFd{Fd: -1})
		case n.filter == kqueue.Read:
			k.states = append(k.states, unix.PollFd{Fd: int32(n.ident), Events: (unix.POLLIN | unix.POLLRDHUP) &^ n.seen})
		case n.filter == kqueue.Write:
			k.states = append(k.states, unix.PollFd{Fd: int32(n.ident), Events: unix.POLLOUT})
		default:
			k.states = append(k.states, unix.PollFd{Fd: int32(k.doorbell), Events: unix.POLLIN})
		}
	}
	var limit *unix.Timespec
	if timeout != kqueue.Forever {
		limit = new(unix.NsecToTimespec(int64(timeout)))
	}
	_, err := unix.Ppoll(k.states, limit, nil)
	return err
}

func (n note) wasClosed() bool {
	var stat unix.Stat_t
	return n.filter != kqueue.User && (unix.Fstat(n.ident, &stat) != nil || stat.Ino != n.inode)
}

// event translates what poll(2) says of the note's descriptor.
func (n note) event(state int16) (ev kqueue.Kevent, ready bool) {
	ev = kqueue.Kevent{Ident: n.ident, Filter: n.filter}
	failed, shut := state&unix.POLLERR != 0, state&(unix.POLLHUP|unix.POLLRDHUP) != 0
	switch {
	case n.pipe && failed && n.filter == kqueue.Write:
		return ev, state&unix.POLLOUT != 0 // only the read filter says that the reader left
	case n.pipe && failed, shut && !failed:
		ev.Flags = kqueue.EOF
	case shut:
		ev.Flags, ev.Errno = kqueue.EOF, unix.ECONNRESET // Linux cannot name the error without clearing it
	}
	return ev, state != 0
}
