// Package netaddr has the forms in which a loop keeps addresses, and the order in which it dials them.
package netaddr

import (
	"net"
	"net/netip"
	"strconv"
)

// A Given is an address as the user wrote it.
type Given struct{ Net, Text string }

// Network implements [net.Addr].
func (a Given) Network() string { return a.Net }

func (a Given) String() string { return a.Text }

// A Compact is an address without a zone, in little more than half the room of a [netip.AddrPort].
// The zero value is no address.
type Compact struct {
	ip   [16]byte
	port uint16
}

// CompactOf drops the zone of a, if it has one.
func CompactOf(a netip.AddrPort) Compact { return Compact{a.Addr().As16(), a.Port()} }

// IsValid reports whether there is an address.
func (a Compact) IsValid() bool { return a.port != 0 }

// TCPAddr returns the address in its usual form.
func (a Compact) TCPAddr() *net.TCPAddr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.AddrFrom16(a.ip).Unmap(), a.port))
}

// HostOrLocal takes an empty host for this machine.
func HostOrLocal(host string) string {
	if host == "" {
		return "localhost"
	}
	return host
}

// ParseLiteral returns the addresses of a host and port that need no look-up.
// It takes an empty or unspecified host for this machine, as package net does.
func ParseLiteral(host, port string) ([]netip.AddrPort, bool) {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return nil, false
	}
	at := func(ip netip.Addr) netip.AddrPort { return netip.AddrPortFrom(ip, uint16(number)) }
	ipv4, ipv6 := at(netip.AddrFrom4([4]byte{127, 0, 0, 1})), at(netip.IPv6Loopback())
	ip, err := netip.ParseAddr(host)
	ip = ip.Unmap()
	switch {
	case host == "":
		return []netip.AddrPort{ipv4, ipv6}, true
	case err != nil:
		return nil, false
	case ip == netip.IPv4Unspecified():
		return []netip.AddrPort{ipv4}, true
	case ip == netip.IPv6Unspecified():
		return []netip.AddrPort{ipv6, ipv4}, true
	}
	return []netip.AddrPort{at(ip)}, true
}

// AlternateFamilies keeps the addresses that suit network, in their order within each IP family,
// and lets the families take turns, so that a dead one costs a single head start.
func AlternateFamilies(network string, found []netip.AddrPort) (addrs []net.Addr) {
	var preferred, other []net.Addr
	for _, a := range found {
		switch is4 := a.Addr().Is4(); {
		case is4 && network == "tcp6" || !is4 && network == "tcp4":
		case is4 == found[0].Addr().Is4():
			preferred = append(preferred, net.TCPAddrFromAddrPort(a))
		default:
			other = append(other, net.TCPAddrFromAddrPort(a))
		}
	}
	for i := range max(len(preferred), len(other)) {
		if i < len(preferred) {
			addrs = append(addrs, preferred[i])
		}
		if i < len(other) {
			addrs = append(addrs, other[i])
		}
	}
	return addrs
}
