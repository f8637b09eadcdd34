package socket

import (
	"net"
	"net/netip"
	"strconv"
	"syscall"
)

// Addrs implements seam.Sockets.
func (d *Driver) Addrs(fd int) (local, remote net.Addr) {
	return toAddr(localName(fd)), toAddr(d.kernel.peerName(fd))
}

func toAddr(sa sockaddr, err error) net.Addr {
	if err != nil {
		return nil
	}
	if sa, ok := sa.(*sockaddrUnix); ok {
		if sa.Name == "@" { // how x/sys writes a socket with no name
			sa.Name = ""
		}
		return &net.UnixAddr{Name: sa.Name, Net: "unix"}
	}
	if addr := toAddrPort(sa); addr.IsValid() {
		return net.TCPAddrFromAddrPort(addr)
	}
	return nil
}

func toAddrPort(sa sockaddr) netip.AddrPort {
	switch sa := sa.(type) {
	case *sockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *sockaddrInet6:
		return netip.AddrPortFrom(ipv6Addr(sa.Addr, sa.ZoneId), uint16(sa.Port))
	}
	return netip.AddrPort{}
}

// ipv6Addr gives a zone as its number, because finding its name means listing the interfaces.
func ipv6Addr(ip [16]byte, zone uint32) netip.Addr {
	addr := netip.AddrFrom16(ip).Unmap()
	if zone == 0 {
		return addr
	}
	return addr.WithZone(strconv.FormatUint(uint64(zone), 10))
}

// A target is an address in the form that socket, Control and connect want.
type target struct {
	family   int
	network  string
	sockaddr sockaddr
}

func newTarget(to net.Addr) (target, error) {
	tcp, ok := to.(*net.TCPAddr)
	if !ok {
		return target{syscall.AF_UNIX, "unix", &sockaddrUnix{Name: to.String()}}, checkUnixPath(to.String())
	}
	ip := tcp.AddrPort().Addr().Unmap()
	if ip.Is4() {
		return target{syscall.AF_INET, "tcp4", &sockaddrInet4{Addr: ip.As4(), Port: tcp.Port}}, nil
	}
	zone, err := zoneIndex(tcp.Zone)
	return target{syscall.AF_INET6, "tcp6", &sockaddrInet6{Addr: ip.As16(), Port: tcp.Port, ZoneId: zone}}, err
}

func zoneIndex(zone string) (uint32, error) {
	if index, err := strconv.ParseUint(zone, 10, 32); err == nil || zone == "" {
		return uint32(index), nil
	}
	link, err := net.InterfaceByName(zone)
	if err != nil {
		return 0, err
	}
	return uint32(link.Index), nil
}
