package socket

import (
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// Connect implements seam.Sockets.
func (d *Driver) Connect(to net.Addr, opts *seam.SocketOptions) (int, error) {
	target, err := newTarget(to)
	if err != nil {
		return -1, err
	}
	fd, err := newStreamSocket(target.family)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	if opts.Control != nil {
		d.expose(fd)
	}
	err = d.prepare(rawConn(fd), target.network, to.String(), opts)
	if err == nil {
		d.keepNonblocking(fd)
		err = connect(fd, target.sockaddr)
		if err == nil || errors.Is(err, syscall.EINPROGRESS) || errors.Is(err, syscall.EINTR) {
			return fd, nil
		}
		err = os.NewSyscallError("connect", err)
	}
	d.release(fd)
	return -1, err
}

// ConnectResult implements seam.Sockets.
func (d *Driver) ConnectResult(fd int) error {
	local, remote := d.Addrs(fd)
	// A socket without a peer may be past connecting: macOS and the BSDs forget a peer that has answered and closed.
	if remote == nil && !ready(fd, true) {
		return syscall.EINPROGRESS
	}
	if err := d.PendingError(fd); err != nil {
		return os.NewSyscallError("connect", err)
	}
	if local != nil && remote != nil && local.Network() == "tcp" && local.String() == remote.String() {
		// Nobody listens there, and the kernel chose that very port as our own.
		return os.NewSyscallError("connect", errRefused)
	}
	return nil
}
