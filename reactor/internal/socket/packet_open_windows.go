package socket

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// These sockets are our own from the start. Package net cannot make one under Wine,
// as it insists on a setting that Wine lacks.

// listenPacket follows package net: on the network "udp", a wildcard stands for both IP families.
func (d *Driver) listenPacket(network string, local *net.UDPAddr) (seam.PacketSocket, error) {
	at := func(ip netip.Addr) netip.AddrPort { return netip.AddrPortFrom(ip, uint16(local.Port)) }
	s := new(packetSocket)
	var err error
	switch ip := local.AddrPort().Addr().Unmap(); {
	case ip.IsValid() && !ip.IsUnspecified() && !ip.IsMulticast():
		err = d.openPacket(s, at(ip), false)
	case network == "udp4":
		err = d.openPacket(s, at(netip.IPv4Unspecified()), false)
	default:
		err = d.openPacket(s, at(netip.IPv6Unspecified()), network == "udp6")
		if network != "udp6" && errors.Is(err, syscall.EAFNOSUPPORT) {
			err = d.openPacket(s, at(netip.IPv4Unspecified()), false)
		}
	}
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Addr: local, Err: err}
	}
	return s, nil
}

// DialPacket implements seam.Packets.
func (d *Driver) DialPacket(peer netip.AddrPort) (seam.PacketSocket, error) {
	switch ip := peer.Addr().Unmap(); ip { // Windows does not take a wildcard for this machine
	case netip.IPv4Unspecified():
		peer = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), peer.Port())
	case netip.IPv6Unspecified():
		peer = netip.AddrPortFrom(netip.IPv6Loopback(), peer.Port())
	default:
		peer = netip.AddrPortFrom(ip, peer.Port())
	}
	s := &packetSocket{peer: peer}
	if err := d.openPacket(s, peer, false); err != nil {
		return nil, &net.OpError{Op: "dial", Net: "udp", Addr: net.UDPAddrFromAddrPort(peer), Err: err}
	}
	return s, nil
}

// openPacket gives s a socket that is connected to addr if s has a peer, and otherwise bound to it.
func (d *Driver) openPacket(s *packetSocket, addr netip.AddrPort, ipv6Only bool) error {
	target, err := newTarget(net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return err
	}
	s.fd, err = newSocket(target.family, windows.SOCK_DGRAM)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	_ = d.kernel.setOption(s.fd, option{windows.SOL_SOCKET, windows.SO_BROADCAST}, 1)
	if target.family == windows.AF_INET6 {
		_ = d.kernel.setOption(s.fd, option{windows.IPPROTO_IPV6, windows.IPV6_V6ONLY}, flag(ipv6Only))
	}
	if s.peer.IsValid() {
		err = os.NewSyscallError("connect", connect(s.fd, target.sockaddr))
	} else {
		err = os.NewSyscallError("bind", translate(windows.Bind(windows.Handle(s.fd), target.sockaddr)))
	}
	var name sockaddr
	if err == nil {
		name, err = localName(s.fd)
	}
	if err != nil {
		closeSocket(s.fd)
		return err
	}
	s.local = net.UDPAddrFromAddrPort(toAddrPort(name))
	s.prepare()
	return nil
}
