//go:build linux || darwin || dragonfly || freebsd

package socket

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// BulkDriver returns the Driver's calls for files and splicing, or nil on a system without sendfile.
func (d *Driver) BulkDriver() seam.Bulk { return &bulk{Driver: d} }

// SendFile implements seam.Bulk.
func (b *bulk) SendFile(fd int, file syscall.RawConn, offset int64, n int) (int, error) {
	b.keepNonblocking(fd)
	sent, err := sendFile(sendfileFromMemory, fd, file, offset, n)
	return b.SentAside(fd, sent, err)
}

// SendFileAside implements seam.Bulk.
func (b *bulk) SendFileAside(fd int) (send func(syscall.RawConn, int64, int) (int, error), free func(), err error) {
	b.keepNonblocking(fd)
	own, err := duplicateSocket(fd)
	if err != nil {
		return nil, nil, err
	}
	send = func(file syscall.RawConn, offset int64, n int) (int, error) {
		return sendFile(unix.Sendfile, own, file, offset, n)
	}
	return send, func() { closeSocket(own) }, nil
}

// SentAside implements seam.Bulk.
func (b *bulk) SentAside(fd, n int, err error) (int, error) {
	if errors.Is(err, errors.ErrUnsupported) {
		return 0, err
	}
	return b.sent(fd, n, err)
}

type sendfileCall func(to, from int, offset *int64, n int) (int, error)

func sendFile(call sendfileCall, fd int, file syscall.RawConn, offset int64, n int) (sent int, err error) {
	if file.Control(func(from uintptr) { sent, err = call(fd, int(from), &offset, n) }) != nil {
		return 0, errors.ErrUnsupported
	}
	switch {
	case sent > 0: // the BSDs report a short send as an error too
		return sent, nil
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return 0, unix.EAGAIN
	case errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET), errors.Is(err, unix.ETIMEDOUT):
		return 0, err
	}
	return 0, errors.ErrUnsupported // a plain read will say what is wrong, or that the file has ended
}
