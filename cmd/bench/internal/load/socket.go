//go:build linux

package load

import (
	"errors"
	"io"
	"net/netip"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// patience is how long a server may keep the generator waiting.
const patience = 15 * time.Second

var errStalled = errors.New("the server stopped answering")

// A socket is a non-blocking connection outside Go's poller.
type socket struct {
	fd int
	// polled makes Read return EAGAIN instead of waiting.
	polled bool
	// drained says that the last read emptied the socket, so that the next
	// needs no system call to fail.
	drained bool
}

// dial starts to connect. The first Write waits for the outcome.
func dial(addr netip.AddrPort, source netip.Addr) (*socket, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1),
		unix.Bind(fd, &unix.SockaddrInet4{Addr: source.As4()}))
	if err == nil {
		err = unix.Connect(fd, &unix.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())})
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		unix.Close(fd)
		return nil, os.NewSyscallError("connect", err)
	}
	return &socket{fd: fd}, nil
}

func (s *socket) Read(p []byte) (int, error) {
	for !s.drained {
		n, errno := s.transfer(unix.SYS_RECVFROM, p, 0)
		switch {
		case errno == 0 && n == 0:
			return 0, io.EOF
		case errno == 0:
			s.drained = s.polled && n < len(p)
			return n, nil
		case errno != unix.EAGAIN:
			return 0, errno
		case s.polled:
			s.drained = true
		default:
			if err := s.wait(unix.POLLIN); err != nil {
				return 0, err
			}
		}
	}
	return 0, unix.EAGAIN
}

// Write waits when the socket is full, which requests this small rarely make it.
func (s *socket) Write(p []byte) (int, error) {
	sent := 0
	for sent < len(p) {
		switch n, errno := s.transfer(unix.SYS_SENDTO, p[sent:], unix.MSG_NOSIGNAL); errno {
		case 0:
			sent += n
		case unix.EAGAIN:
			if err := s.wait(unix.POLLOUT); err != nil {
				return sent, err
			}
		default:
			return sent, errno
		}
	}
	return sent, nil
}

// transfer skips the scheduler's bookkeeping, as neither call can block.
func (s *socket) transfer(call uintptr, p []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(s.fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	return int(n), errno
}

func (s *socket) wait(event int16) error {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: event}}, int(patience.Milliseconds()))
	switch {
	case errors.Is(err, unix.EINTR):
		return nil
	case err == nil && n == 0:
		return errStalled
	}
	return err
}

// reset closes with RST, which leaves no port in TIME_WAIT.
func (s *socket) reset() {
	_ = unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // else a plain close
	unix.Close(s.fd)
}
