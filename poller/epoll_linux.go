package poller

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	wakeToken = MaxToken + 1 + iota
	alarmToken
)

// backend is an epoll descriptor. sleep_linux.go says how it waits.
type backend struct {
	epfd    int
	wakefd  int
	alarm   alarm
	gate    gate
	lease   lease
	monitor monitor
	raw     []unix.EpollEvent

	// The wait in progress. It lives here, with a bound method, so that waiting allocates nothing.
	waiting struct {
		events   []Event
		deadline time.Time
		n        int
		woken    bool
		err      error

		expectEvents bool // the last wait found some at once, or this one has been woken
		parked       bool
		mayYield     bool // a Wake ended the last wait
	}
	tryWait func(uintptr) bool
}

func (b *backend) open() (err error) {
	b.epfd, b.wakefd, b.alarm.fd = -1, -1, -1
	b.tryWait = b.waitIsOver
	defer func() {
		if err != nil {
			_ = b.close()
		}
	}()

	b.monitor.open()
	b.epfd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	b.wakefd, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	err = b.alarm.open()
	if err != nil {
		return err
	}
	err = b.gate.open(b.epfd, b.wakefd)
	if err != nil {
		return err
	}
	// Edge-triggered, so that neither ever has to be read.
	return errors.Join(
		b.control(unix.EPOLL_CTL_ADD, b.wakefd, wakeToken, unix.EPOLLIN|unix.EPOLLET),
		b.control(unix.EPOLL_CTL_ADD, b.alarm.fd, alarmToken, unix.EPOLLIN|unix.EPOLLET),
	)
}

func (b *backend) close() error {
	b.monitor.timer.Stop()
	for _, fd := range []int{b.epfd, b.wakefd, b.alarm.fd} {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
	return b.gate.file.Close()
}

func (b *backend) add(fd int, t Token, i Interest) error {
	return b.control(unix.EPOLL_CTL_ADD, fd, t, epollMask(i))
}

func (b *backend) modify(fd int, t Token, i Interest) error {
	return b.control(unix.EPOLL_CTL_MOD, fd, t, epollMask(i))
}

func (b *backend) remove(fd int) error {
	return b.control(unix.EPOLL_CTL_DEL, fd, 0, 0)
}

func (b *backend) control(op, fd int, t Token, mask uint32) error {
	ev := unix.EpollEvent{Events: mask, Fd: int32(t), Pad: int32(t >> 32)}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(b.epfd, op, fd, &ev))
}

func epollMask(i Interest) (mask uint32) {
	if i&Read != 0 {
		mask |= unix.EPOLLIN
	}
	if i&Write != 0 {
		mask |= unix.EPOLLOUT
	}
	if mask == 0 {
		// Hang-ups and errors cannot be masked, and would be reported by every wait.
		return unix.EPOLLONESHOT
	}
	return mask
}

func readiness(mask uint32) (r Ready) {
	if mask&(unix.EPOLLIN|unix.EPOLLHUP|unix.EPOLLERR) != 0 {
		r |= Readable
	}
	if mask&(unix.EPOLLOUT|unix.EPOLLHUP|unix.EPOLLERR) != 0 {
		r |= Writable
	}
	if mask&unix.EPOLLERR != 0 {
		r |= Failed
	}
	return r
}

func (b *backend) poll(events []Event) (n int, woken bool, err error) {
	return b.collect(events, noWait)
}

// The timeouts of epoll_wait that collect takes.
const (
	noWait    = 0
	untilRung = -1
)

// collect keeps the processor while it sleeps, so with untilRung the alarm must be set.
// A signal ends the sleep too, which is how the runtime gets the processor back at once.
func (b *backend) collect(events []Event, timeout int) (n int, woken bool, err error) {
	if len(b.raw) < len(events) {
		b.raw = make([]unix.EpollEvent, len(events))
	}
	for ; ; timeout = noWait {
		got, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT,
			uintptr(b.epfd), uintptr(unsafe.Pointer(&b.raw[0])), uintptr(len(events)), uintptr(timeout), 0, 0)
		if errno != 0 && errno != unix.EINTR {
			return 0, woken, os.NewSyscallError("epoll_wait", errno)
		}
		if errno != 0 {
			continue
		}
		for _, ev := range b.raw[:got] {
			switch t := Token(uint32(ev.Fd)) | Token(uint32(ev.Pad))<<32; t {
			case wakeToken:
				woken = true
			case alarmToken:
				b.alarm.rang()
			default:
				events[n] = Event{Token: t, Ready: readiness(ev.Events)}
				n++
			}
		}
		// If our own events took every slot, the caller's may be waiting behind them.
		if n > 0 || int(got) < len(events) {
			return n, woken, nil
		}
	}
}

func (b *backend) wake() error {
	one := uint64(1)
	_, _, errno := unix.RawSyscall(unix.SYS_WRITE, uintptr(b.wakefd), uintptr(unsafe.Pointer(&one)), unsafe.Sizeof(one))
	if errno != 0 {
		return os.NewSyscallError("write", errno)
	}
	return nil
}
