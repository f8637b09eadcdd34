package socket

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// Adopt implements seam.Sockets.
func (d *Driver) Adopt(socket syscall.Conn, opts *seam.SocketOptions) (int, error) {
	fd, err := duplicate(socket)
	if err != nil {
		return -1, err
	}
	_, listens := socket.(net.Listener)
	if err := d.prepareAdopted(fd, listens, opts); err != nil {
		closeSocket(fd)
		return -1, err
	}
	d.expose(fd)
	return fd, nil
}

func (d *Driver) prepareAdopted(fd int, listens bool, opts *seam.SocketOptions) error {
	kind, err := d.kernel.option(fd, socketType)
	if err != nil {
		return os.NewSyscallError("getsockopt", err)
	}
	if kind != syscall.SOCK_STREAM {
		return fmt.Errorf("not a stream socket: %w", errors.ErrUnsupported)
	}
	local := toAddr(localName(fd))
	if local == nil {
		err = fmt.Errorf("neither a TCP nor a Unix socket: %w", errors.ErrUnsupported)
	} else {
		err = d.prepare(rawConn(fd), local.Network(), local.String(), opts)
	}
	switch {
	case err == nil && listens:
		d.newListener(fd, local.Network() != "unix", opts).adopted = true
	case err != nil && !listens:
		// macOS and the BSDs refuse options once the peer has gone, but what it sent can still be read.
		if _, gone := d.kernel.peerName(fd); gone != nil {
			return nil
		}
	}
	return err
}

// duplicate returns a non-blocking duplicate. It avoids File.Fd, which would put both descriptors in blocking mode.
func duplicate(socket syscall.Conn) (fd int, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return -1, err
	}
	var dupErr error
	err = raw.Control(func(original uintptr) { fd, dupErr = duplicateSocket(int(original)) })
	err = cmp.Or(err, os.NewSyscallError("dup", dupErr))
	if err != nil {
		return -1, err
	}
	if err := setNonblocking(fd); err != nil {
		closeSocket(fd)
		return -1, os.NewSyscallError("setnonblock", err)
	}
	return fd, nil
}
