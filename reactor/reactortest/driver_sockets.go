package reactortest

import (
	"context"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// socket panics if fd is not an open socket: the loop must never use a number that it has closed.
func (d *driver) socket(fd int) *socket { return d.files[fd].pollable.(*socket) }

func (d *driver) listener(fd int) *share { return d.files[fd].pollable.(*share) }

func (d *driver) Resolve(_ context.Context, _ *net.Resolver, _, host, port string) ([]netip.AddrPort, error) {
	d.net.Lock()
	defer d.net.Unlock()
	return d.net.resolve(host, port)
}

func (d *driver) Listen(network, addr string, opts *seam.SocketOptions) (fd int, bound net.Addr, err error) {
	d.net.Lock()
	defer d.net.Unlock()
	ln, err := d.net.listen(&d.host, network, addr, opts)
	if err != nil {
		return -1, nil, err
	}
	fd, ln.changed = d.open(ln)
	return fd, ln.at.addr(), nil
}

func (d *driver) Accept(listener int, _ *seam.SocketOptions) (fd int, peer netip.AddrPort, err error) {
	d.net.Lock()
	defer d.net.Unlock()
	ln := d.listener(listener)
	if len(ln.backlog) == 0 {
		return -1, peer, syscall.EAGAIN
	}
	if errno := ln.luck.acceptError(); errno != 0 {
		if errno == syscall.ECONNABORTED {
			ln.take().close(true)
		}
		return -1, peer, errno
	}
	s := ln.take()
	fd, s.changed = d.open(s)
	return fd, s.remote.tcp, nil
}

func (d *driver) Connect(to net.Addr, opts *seam.SocketOptions) (fd int, err error) {
	target := endpoint{path: to.String()}
	if tcp, ok := to.(*net.TCPAddr); ok {
		target = endpoint{tcp: netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), uint16(tcp.Port))}
	}
	d.net.Lock()
	defer d.net.Unlock()
	s := d.net.connect(&d.host, target, opts)
	fd, s.changed = d.open(s)
	return fd, nil
}

func (d *driver) ConnectResult(fd int) error {
	d.net.Lock()
	defer d.net.Unlock()
	s := d.socket(fd)
	if s.connecting() {
		return syscall.EINPROGRESS
	}
	return os.NewSyscallError("connect", s.takeFailure())
}

// Adopt takes only a listener of the same network.
func (d *driver) Adopt(socket syscall.Conn, opts *seam.SocketOptions) (fd int, err error) {
	raw, _ := socket.SyscallConn() // ours never fails
	d.net.Lock()
	defer d.net.Unlock()
	switch original, _ := raw.(noRawConn); {
	case original.listener == nil || original.listener.net != d.net:
		return -1, errNotSimulated
	case original.listener.closed:
		return -1, net.ErrClosed
	default:
		ln := original.listener.share(&d.host)
		fd, ln.changed = d.open(ln)
		ln.opts = *opts
		return fd, nil
	}
}

func (d *driver) Detach(fd int) seam.Detached {
	d.net.Lock()
	defer d.net.Unlock()
	s := d.socket(fd)
	d.free(fd)
	s.changed = func() {}
	return s
}

func (s *socket) AttachTo(to seam.Driver) (fd int) {
	d := to.(*driver)
	d.net.Lock()
	defer d.net.Unlock()
	s.slot = d.host.slot
	fd, s.changed = d.open(s)
	return fd
}

func (d *driver) Recv(fd int, p []byte) (int, error) {
	d.net.Lock()
	defer d.net.Unlock()
	return d.socket(fd).recv(p)
}

func (d *driver) Send(fd int, p []byte) (int, error) { return d.SendBuffers(fd, [][]byte{p}) }

func (d *driver) SendBuffers(fd int, buffers [][]byte) (int, error) {
	size := 0
	for _, b := range buffers {
		size += len(b)
	}
	d.net.Lock()
	defer d.net.Unlock()
	s := d.socket(fd)
	return s.send(s.luck.writeSize(size), buffers...)
}

func (d *driver) Undelivered(fd int) int {
	d.net.Lock()
	defer d.net.Unlock()
	return d.socket(fd).undelivered()
}

func (d *driver) PendingError(fd int) error {
	d.net.Lock()
	defer d.net.Unlock()
	return d.socket(fd).takeFailure()
}

func (d *driver) ShutdownWrite(fd int) error {
	d.net.Lock()
	defer d.net.Unlock()
	return d.socket(fd).shutdownWrite()
}

func (d *driver) CloseSocket(fd int, reset bool) {
	d.net.Lock()
	defer d.net.Unlock()
	s := d.socket(fd)
	d.free(fd)
	s.close(reset)
}

func (d *driver) CloseListener(fd int) {
	d.net.Lock()
	defer d.net.Unlock()
	ln := d.listener(fd)
	d.free(fd)
	ln.close()
}

func (d *driver) Addrs(fd int) (local, remote net.Addr) {
	d.net.Lock()
	defer d.net.Unlock()
	s := d.socket(fd)
	if s.connecting() || s.broken {
		return s.local.addr(), nil
	}
	return s.local.addr(), s.remote.addr()
}

func (d *driver) RawConn(fd int) syscall.RawConn {
	d.net.Lock()
	defer d.net.Unlock()
	ln, _ := d.files[fd].pollable.(*share)
	return noRawConn{ln}
}

// noRawConn keeps our numbers from reaching a system call, where they would name some real file.
type noRawConn struct {
	listener *share // if it is one
}

func (noRawConn) Control(func(uintptr)) error    { return errNotSimulated }
func (noRawConn) Read(func(uintptr) bool) error  { return errNotSimulated }
func (noRawConn) Write(func(uintptr) bool) error { return errNotSimulated }
