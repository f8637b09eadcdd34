package reactortest

import (
	"cmp"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// ListenPacket is [net.ListenPacket] on the network of t, for "udp", "udp4" and "udp6". It gives a loop's
// UDP sockets someone to talk to. The result blocks, fails and keeps deadlines as a *net.UDPConn does,
// and its addresses are of type *[net.UDPAddr]. It is closed when the test ends.
func ListenPacket(t testing.TB, network, addr string) (net.PacketConn, error) {
	n := networkOf(t)
	n.Lock()
	defer n.Unlock()
	s, err := n.listenPacket(&n.test, network, addr)
	if err != nil {
		return nil, err
	}
	c := &packetConn{socket: s}
	c.changed.L = n
	s.changed = c.changed.Broadcast
	n.held = append(n.held, c.Close)
	return c, nil
}

type packetConn struct {
	socket  *packetSocket
	changed sync.Cond

	readDeadline, writeDeadline time.Time
}

func (c *packetConn) ReadFrom(p []byte) (int, net.Addr, error) {
	c.socket.net.Lock()
	defer c.socket.net.Unlock()
	for d := (seam.Datagram{Data: p}); ; waitUntil(&c.changed, c.readDeadline) {
		if err := c.obstacle(c.readDeadline); err != nil {
			return 0, nil, c.opError("read", nil, err)
		}
		if c.socket.receive(&d) == nil {
			return len(d.Data), net.UDPAddrFromAddrPort(d.Peer), nil
		}
	}
}

func (c *packetConn) WriteTo(p []byte, addr net.Addr) (int, error) {
	c.socket.net.Lock()
	defer c.socket.net.Unlock()
	to, ok := addr.(*net.UDPAddr)
	if !ok || to == nil {
		return 0, c.opError("write", nil, syscall.EINVAL)
	}
	if err := c.obstacle(c.writeDeadline); err != nil {
		return 0, c.opError("write", to, err)
	}
	ip := to.AddrPort().Addr().Unmap()
	if own := c.socket.at.tcp.Addr(); !ip.IsValid() || ip.IsUnspecified() {
		ip = loopbackFor(own)
	}
	if err := c.socket.send(seam.Datagram{Data: p, Peer: netip.AddrPortFrom(ip, uint16(to.Port))}); err != nil {
		return 0, c.opError("write", to, os.NewSyscallError("sendto", err))
	}
	return len(p), nil
}

func (c *packetConn) obstacle(deadline time.Time) error {
	switch {
	case c.socket.closed:
		return net.ErrClosed
	case passed(deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (c *packetConn) Close() error { return c.change("close", c.socket.close) }

func (c *packetConn) LocalAddr() net.Addr { return net.UDPAddrFromAddrPort(c.socket.at.tcp) }

func (c *packetConn) SetDeadline(t time.Time) error {
	return cmp.Or(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *packetConn) SetReadDeadline(t time.Time) error {
	return c.change("set", func() { c.readDeadline = t })
}

func (c *packetConn) SetWriteDeadline(t time.Time) error {
	return c.change("set", func() { c.writeDeadline = t })
}

// change runs fn under the lock, unless the socket is closed, and has those who wait look again.
func (c *packetConn) change(op string, fn func()) error {
	c.socket.net.Lock()
	defer c.socket.net.Unlock()
	if c.socket.closed {
		return c.opError(op, nil, net.ErrClosed)
	}
	fn()
	c.changed.Broadcast()
	return nil
}

func (c *packetConn) opError(op string, to net.Addr, err error) error {
	return &net.OpError{Op: op, Net: "udp", Source: c.LocalAddr(), Addr: to, Err: err}
}
