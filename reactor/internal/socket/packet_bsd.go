//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package socket

import (
	"errors"
	"net/netip"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/reactor/internal/seam"
)

var (
	// ipv4Address is IP_RECVDSTADDR on the way in and, except on macOS, IP_SENDSRCADDR on the way out.
	ipv4Address = controlKind{unix.IPPROTO_IP, unix.IP_RECVDSTADDR}
	// darwinPacketInfo is IP_PKTINFO, which x/sys does not name on the other systems.
	darwinPacketInfo = controlKind{unix.IPPROTO_IP, 0x1a}
)

// prepare asks for each datagram's local address. Where that is refused, the route chooses a reply's.
func (s *packetSocket) prepare() {
	switch {
	case !s.wildcard():
	case s.ipv6():
		_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
	default:
		_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_RECVDSTADDR, 1)
	}
}

// Receive makes a call for each datagram, as not all of these systems have recvmmsg.
func (s *packetSocket) Receive(batch []seam.Datagram) (int, error) {
	return receiveEach(batch, s.receive)
}

func (s *packetSocket) receive(d *seam.Datagram) error {
	var control controlBuffer
	n, size, _, from, err := unix.Recvmsg(s.fd, d.Data, control.bytes(), unix.MSG_DONTWAIT)
	if err != nil {
		return err
	}
	d.Data, d.Peer, d.Local = d.Data[:n], toAddrPort(from), netip.Addr{}
	for kind, data := range control.messages(size) {
		switch {
		case kind == ipv4Address && len(data) >= 4:
			d.Local = replyAddr(data[:4])
		case kind == ipv6PacketInfo && len(data) >= unix.SizeofInet6Pktinfo:
			d.Local = replyAddr(data[:16])
		}
	}
	return nil
}

// Send sends one datagram.
func (s *packetSocket) Send(batch []seam.Datagram) (int, error) {
	d := &batch[0]
	to, err := s.destination(d.Peer)
	if err != nil {
		return 0, err
	}
	if d.Local.IsValid() && len(d.Data) > 0 { // to an empty datagram with a control message, x/sys may add a byte
		_, err = unix.SendmsgN(s.fd, d.Data, s.source(new(controlBuffer), d.Local), to, unix.MSG_DONTWAIT)
		// A request may have come to a broadcast address, which these systems report like any other.
		if !errors.Is(err, unix.EADDRNOTAVAIL) && !errors.Is(err, unix.EINVAL) {
			return sentUnless(err)
		}
	}
	return sentUnless(unix.Sendto(s.fd, d.Data, unix.MSG_DONTWAIT, to))
}

func sentUnless(err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return 1, nil
}

func (s *packetSocket) destination(to netip.AddrPort) (unix.Sockaddr, error) {
	switch ip, port := to.Addr(), int(to.Port()); {
	case s.peer.IsValid():
		return nil, nil // FreeBSD refuses an address on a connected socket
	case s.ipv6():
		zone, err := zoneIndex(ip.Zone())
		return &unix.SockaddrInet6{Addr: ip.As16(), Port: port, ZoneId: zone}, err
	case ip.Is4():
		return &unix.SockaddrInet4{Addr: ip.As4(), Port: port}, nil
	}
	return nil, unix.EAFNOSUPPORT
}

func (s *packetSocket) source(control *controlBuffer, local netip.Addr) []byte {
	switch {
	case local.Is6():
		return control.putIPv6PacketInfo(local)
	case runtime.GOOS == "darwin":
		return control.putIPv4PacketInfo(darwinPacketInfo, local)
	}
	return control.put(ipv4Address, local.AsSlice())
}

// TakeError finds none, as these systems keep no queue of errors.
func (*packetSocket) TakeError() (netip.AddrPort, error) { return netip.AddrPort{}, nil }
