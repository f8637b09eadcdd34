package poller

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A gate is an epoll descriptor that stands between ours and Go's poller. While it is open, a goroutine can
// park until ours has events. While it is shut, those events do not wake a thread of the runtime for nothing.
type gate struct {
	fd     int
	file   *os.File // owns fd
	parker syscall.RawConn

	epfd int // what the gate lets through
	bell int // a descriptor that is always writable

	rung     bool
	ringOnce func(uintptr) bool // bound once, so that visit allocates nothing
}

func (g *gate) open(epfd, bell int) (err error) {
	g.epfd, g.bell, g.ringOnce = epfd, bell, g.ring
	g.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	err = unix.SetNonblock(g.fd, true) // only then does NewFile hand it to Go's poller
	g.file = os.NewFile(uintptr(g.fd), "epoll")
	if err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	g.parker, err = g.file.SyscallConn()
	if err != nil {
		return err
	}
	if err := g.control(unix.EPOLL_CTL_ADD, bell, 0); err != nil {
		return err
	}
	return g.control(unix.EPOLL_CTL_ADD, epfd, unix.EPOLLIN)
}

func (g *gate) shut() error { return g.control(unix.EPOLL_CTL_MOD, g.epfd, 0) }

func (g *gate) reopen() error { return g.control(unix.EPOLL_CTL_MOD, g.epfd, unix.EPOLLIN) }

// hasEvents must have said no before a goroutine parks. Until then gVisor
// takes the gate for ready already, and does not announce the next event.
func (g *gate) hasEvents() (bool, error) {
	var event unix.EpollEvent
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(g.fd), uintptr(unsafe.Pointer(&event)), 1, noWait, 0, 0)
	if errno != 0 && errno != unix.EINTR {
		return false, os.NewSyscallError("epoll_wait", errno)
	}
	return n != 0, nil // after a signal it may have
}

// visit parks the goroutine with its wake-up already due, so that the runtime looks at its own poller.
// Goroutines whose sockets are ready then become runnable.
func (g *gate) visit() error {
	g.rung = false
	return g.parker.Read(g.ringOnce)
}

func (g *gate) ring(uintptr) (done bool) {
	if g.rung {
		_, _ = g.hasEvents() // the bell rings again only once this has been collected
		return true
	}
	g.rung = true
	return g.control(unix.EPOLL_CTL_MOD, g.bell, unix.EPOLLOUT|unix.EPOLLONESHOT) != nil // then nothing would wake it
}

func (g *gate) control(op, fd int, mask uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(g.fd, op, fd, &unix.EpollEvent{Events: mask}))
}
