//go:build unix

package socket

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// systemPoll is a variable so that a test can answer as macOS does.
var systemPoll = unix.Poll

// pollFiles is poll(2) for open files, each of which asks for either POLLIN or POLLOUT.
// On macOS poll answers POLLNVAL for devices such as /dev/tty, and only select(2) can wait for those.
func pollFiles(states []unix.PollFd, timeoutMillis int) error {
	for {
		_, err := systemPoll(states, timeoutMillis)
		if err == nil && slices.ContainsFunc(states, func(s unix.PollFd) bool { return s.Revents&unix.POLLNVAL != 0 }) {
			err = selectFiles(states, timeoutMillis)
		}
		if !errors.Is(err, syscall.EINTR) && !errors.Is(err, syscall.EAGAIN) {
			return err
		}
	}
}

func selectFiles(states []unix.PollFd, timeoutMillis int) error {
	var reading, writing unix.FdSet
	sets := map[int16]*unix.FdSet{unix.POLLIN: &reading, unix.POLLOUT: &writing}
	const setSize = 8 * int32(unsafe.Sizeof(reading))
	highest := 0
	for _, s := range states {
		if s.Fd >= setSize {
			return fmt.Errorf("this device can be waited for only with descriptors below %d: %w", setSize, errors.ErrUnsupported)
		}
		sets[s.Events].Set(int(s.Fd))
		highest = max(highest, int(s.Fd))
	}
	var timeout *unix.Timeval
	if timeoutMillis >= 0 {
		timeout = new(unix.NsecToTimeval(int64(timeoutMillis) * int64(time.Millisecond)))
	}
	if _, err := unix.Select(highest+1, &reading, &writing, nil, timeout); err != nil {
		return err
	}
	for i, s := range states {
		states[i].Revents = 0
		if sets[s.Events].IsSet(int(s.Fd)) {
			states[i].Revents = s.Events
		}
	}
	return nil
}
