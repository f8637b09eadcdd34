//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package socket

import (
	"errors"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// largestSend keeps one call's total within the 32 bits that these kernels allow.
const largestSend = 1 << 30

// tunables are the other options that a listener's Control may set for its clients to inherit.
var tunables = []option{{unix.SOL_SOCKET, unix.SO_RCVLOWAT}, {unix.IPPROTO_IP, unix.IP_TOS}, {unix.IPPROTO_IP, unix.IP_TTL}}

func recv(fd int, p []byte) (int, error) {
	return transfer(func() (int, error) { return syscall.Read(fd, p) })
}

func send(fd int, p []byte) (int, error) {
	return transfer(func() (int, error) { return syscall.Write(fd, p[:min(len(p), largestSend)]) })
}

func sendBuffers(fd int, buffers [][]byte) (int, error) {
	for _, b := range buffers {
		if len(b) > largestSend/seam.MaxBuffers {
			return send(fd, buffers[0])
		}
	}
	raceSending()
	return transfer(func() (int, error) { return writev(fd, buffers) })
}

func transfer(call func() (int, error)) (int, error) {
	for {
		switch n, err := call(); {
		case err == nil:
			return n, nil
		case errors.Is(err, unix.EPROTOTYPE): // how macOS may report a peer that has gone
			return 0, unix.ECONNRESET
		case !errors.Is(err, unix.EINTR):
			return 0, err
		}
	}
}

func (system) accept(listener int) (int, netip.AddrPort, error) {
	var peer netip.AddrPort
	fd, err := openPrivately(func() (int, error) {
		fd, sa, err := unix.Accept(listener)
		peer = toAddrPort(sa)
		return fd, err
	})
	return fd, peer, err
}

func newStreamSocket(family int) (int, error) {
	return openPrivately(func() (int, error) { return unix.Socket(family, unix.SOCK_STREAM, 0) })
}

// openPrivately makes a non-blocking descriptor that no child process inherits,
// without the flags for that which macOS lacks.
func openPrivately(open func() (int, error)) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := transfer(open)
	if err != nil {
		return -1, err
	}
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		closeSocket(fd)
		return -1, err
	}
	return fd, nil
}

// discardNotices has nothing to do, as these systems keep no queue of errors.
func discardNotices(int) {}

// closeSocket is never retried: the descriptor is gone even if the call fails.
func closeSocket(fd int) { _ = unix.Close(fd) }
