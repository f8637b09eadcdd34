package poller

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// longestAlarm fits the seconds of a 32-bit timespec. A later deadline takes several rings.
const longestAlarm = (1 << 30) * time.Second

// alarm is a timerfd. Unlike the timeout of epoll_wait, it is finer than a millisecond.
type alarm struct {
	fd    int
	armed time.Time // when it will ring; zero if it will not
}

func (a *alarm) open() (err error) {
	a.fd, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	return os.NewSyscallError("timerfd_create", err)
}

func (a *alarm) rang() { a.armed = time.Time{} }

func (a *alarm) isSet() bool { return !a.armed.IsZero() }

// ringsBy reports whether the alarm is set, and for no later than deadline if there is one.
func (a *alarm) ringsBy(deadline time.Time) bool {
	return a.isSet() && (deadline.IsZero() || !deadline.Before(a.armed))
}

// ringBy makes the alarm ring no later than deadline, unless that has passed.
// An earlier setting is left alone: one early ring is cheaper than a system call for each wait.
func (a *alarm) ringBy(deadline time.Time) (passed bool, err error) {
	if deadline.IsZero() {
		if !a.isSet() {
			return false, nil
		}
		return false, a.set(deadline, 0)
	}
	left := time.Until(deadline)
	if left <= 0 {
		return true, nil
	}
	if a.ringsBy(deadline) {
		return false, nil
	}
	return false, a.set(deadline, min(left, longestAlarm))
}

func (a *alarm) set(at time.Time, left time.Duration) error {
	a.armed = at
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(left))}
	return os.NewSyscallError("timerfd_settime", unix.TimerfdSettime(a.fd, 0, &spec, nil))
}
