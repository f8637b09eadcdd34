package udp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// Listen binds a socket as [net.ListenPacket] does, and calls fn for each datagram. The network is
// "udp", "udp4" or "udp6". A host name in addr is looked up before Listen returns, which holds up the loop.
func Listen(l *reactor.Loop, network, addr string, fn func(*Conn, Packet)) (*Conn, error) {
	return open(l, "udp.Listen", fn, func(d seam.Packets) (seam.PacketSocket, error) { return d.ListenPacket(network, addr) })
}

// Dial makes a socket that exchanges datagrams with peer alone, and calls fn for each that arrives.
// If nothing listens there, an error that matches [syscall.ECONNREFUSED] usually follows a
// send: see [Conn.OnError].
func Dial(l *reactor.Loop, peer netip.AddrPort, fn func(*Conn, Packet)) (*Conn, error) {
	if !peer.IsValid() {
		return nil, &net.OpError{Op: "dial", Net: "udp", Err: errNoAddress}
	}
	return open(l, "udp.Dial", fn, func(d seam.Packets) (seam.PacketSocket, error) { return d.DialPacket(unmap(peer)) })
}

// Adopt is like [Listen] for a UDP socket that exists already, such as one from [net.FilePacketConn] under
// socket activation, or like [Dial] if it is connected. Datagrams that are waiting in it are delivered.
// The loop takes a duplicate of the descriptor, so the caller should close conn, and may do so at once.
func Adopt(l *reactor.Loop, conn net.PacketConn, fn func(*Conn, Packet)) (*Conn, error) {
	socket, ok := conn.(*net.UDPConn)
	if !ok {
		cause := fmt.Errorf("%T is not a *net.UDPConn: %w", conn, errors.ErrUnsupported)
		return nil, &net.OpError{Op: "adopt", Net: "udp", Addr: conn.LocalAddr(), Err: cause}
	}
	return open(l, "udp.Adopt", fn, func(d seam.Packets) (seam.PacketSocket, error) { return d.AdoptPacket(socket) })
}

func open(l *reactor.Loop, caller string, fn func(*Conn, Packet), newSocket func(seam.Packets) (seam.PacketSocket, error)) (*Conn, error) {
	l.CheckGoroutine(caller)
	if fn == nil {
		panic("udp: the packet callback is nil")
	}
	socket, err := newSocket(seam.Inside(l).Driver())
	if err != nil {
		return nil, err
	}
	c := &Conn{loop: l, socket: socket, onPacket: fn, maxPacket: largestPacket, guardsInput: seam.Inside(l).GuardsInput()}
	c.local, c.peer = socket.Addrs()
	if !c.local.IP.IsUnspecified() {
		c.only = c.local.AddrPort().Addr().Unmap()
	}
	c.next = c.deliverNext
	c.watcher, err = l.Watch(socket.Descriptor(), poller.Read, c.ready)
	if err != nil {
		socket.Close()
		return nil, c.opError("open", c.peer, err)
	}
	c.onShutdown = l.OnShutdown(func() {
		c.PauseRead()
		c.Unref()
	})
	c.onClose = l.OnClose(func() { c.report(c.Close()) })
	return c, nil
}

func unmap(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}
