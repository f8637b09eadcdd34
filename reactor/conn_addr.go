package reactor

import (
	"net"
	"net/netip"

	"github.com/evloop/evloop/reactor/internal/netaddr"
)

// setPeer takes what Accept returned, which is not valid for a Unix socket.
func (c *Conn) setPeer(peer netip.AddrPort) {
	switch {
	case !peer.IsValid():
		if _, remote := c.loop.driver.Addrs(int(c.fd)); remote != nil && remote.String() != "" {
			c.more().remote = remote
		}
	case peer.Addr().Zone() != "":
		c.more().remote = net.TCPAddrFromAddrPort(peer)
	default:
		c.peer = netaddr.CompactOf(peer)
	}
}

// LocalAddr returns this end's address, and never nil. It is unspecified while dialing. If it
// is first asked for after an accepted connection has closed, it is that of the listener.
func (c *Conn) LocalAddr() net.Addr {
	c.loop.check("Conn.LocalAddr")
	return c.localAddr()
}

func (c *Conn) localAddr() net.Addr {
	if c.more().local == nil && c.fd >= 0 {
		c.extra.local, _ = c.loop.driver.Addrs(int(c.fd))
	}
	return c.knownLocalAddr()
}

func (c *Conn) knownLocalAddr() net.Addr {
	switch {
	case c.extra != nil && c.extra.local != nil:
		return c.extra.local
	case c.listener != nil:
		return c.listener.addr
	}
	return c.unspecifiedAddr()
}

// RemoteAddr returns the peer's address, and never nil. Until a dial has connected, it is the one given to Dial.
func (c *Conn) RemoteAddr() net.Addr {
	c.loop.check("Conn.RemoteAddr")
	return c.remoteAddr()
}

func (c *Conn) remoteAddr() net.Addr {
	switch {
	case c.extra != nil && c.extra.remote != nil:
		return c.extra.remote
	case c.peer.IsValid():
		return c.peer.TCPAddr()
	}
	return c.unspecifiedAddr()
}

func (c *Conn) unspecifiedAddr() net.Addr {
	if c.network == "unix" {
		return &net.UnixAddr{Net: c.network}
	}
	return &net.TCPAddr{}
}

// opError makes no system call, as most errors are never looked at.
func (c *Conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: c.network, Source: c.knownLocalAddr(), Addr: c.remoteAddr(), Err: err}
}
