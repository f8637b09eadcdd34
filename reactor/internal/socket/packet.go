package socket

import (
	"errors"
	"net"
	"net/netip"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A packetSocket implements seam.PacketSocket. Each system has its own Receive, Send, TakeError and prepare.
type packetSocket struct {
	fd    int
	local *net.UDPAddr
	peer  netip.AddrPort // valid if it is connected
}

// ListenPacket implements seam.Packets.
func (d *Driver) ListenPacket(network, addr string) (seam.PacketSocket, error) {
	local, err := net.ResolveUDPAddr(network, addr)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	return d.listenPacket(network, local)
}

// AdoptPacket implements seam.Packets.
func (*Driver) AdoptPacket(socket *net.UDPConn) (seam.PacketSocket, error) {
	fd, err := duplicate(socket)
	if err != nil {
		return nil, &net.OpError{Op: "adopt", Net: "udp", Addr: socket.LocalAddr(), Err: err}
	}
	s := &packetSocket{fd: fd, local: socket.LocalAddr().(*net.UDPAddr)}
	if peer, ok := socket.RemoteAddr().(*net.UDPAddr); ok {
		s.peer = netip.AddrPortFrom(peer.AddrPort().Addr().Unmap(), uint16(peer.Port))
	}
	s.prepare()
	return s, nil
}

func (s *packetSocket) Descriptor() int                       { return s.fd }
func (s *packetSocket) Addrs() (*net.UDPAddr, netip.AddrPort) { return s.local, s.peer }
func (s *packetSocket) RawConn() syscall.RawConn              { return rawConn(s.fd) }
func (s *packetSocket) Close()                                { closeSocket(s.fd) }

// receiveEach is Receive where a call takes one datagram. An error that follows some comes
// with them, because the kernel reports it only once.
func receiveEach(batch []seam.Datagram, receive func(*seam.Datagram) error) (int, error) {
	for n := range batch {
		switch err := receive(&batch[n]); {
		case n > 0 && errors.Is(err, syscall.EAGAIN):
			return n, nil
		case err != nil:
			return n, err
		}
	}
	return len(batch), nil
}

func (s *packetSocket) ipv6() bool { return len(s.local.IP) == net.IPv6len }

// wildcard reports whether datagrams reach s at any of the machine's addresses.
func (s *packetSocket) wildcard() bool { return s.local.IP.IsUnspecified() }
