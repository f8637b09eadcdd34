package socket

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"
)

// RefusePolls has poll answer as it does for /dev/tty on macOS, until the test ends.
func RefusePolls(t *testing.T) {
	t.Cleanup(func() { systemPoll = unix.Poll })
	systemPoll = func(states []unix.PollFd, _ int) (int, error) {
		states[0].Revents = unix.POLLNVAL
		return 1, nil
	}
}

func TestDescriptorThatSelectCannotHoldIsRefused(t *testing.T) {
	RefusePolls(t)
	assert.ErrorIs(t, pollFiles([]unix.PollFd{{Fd: 1024, Events: unix.POLLIN}}, 0), errors.ErrUnsupported)
}
