//go:build unix

package socket

import (
	"errors"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// freeBSDReusePortLB is SO_REUSEPORT_LB, which x/sys does not name on the other systems.
const freeBSDReusePortLB = 0x10000

func joinSpread(fd int, network, address string, first bool) error {
	if first && inUse(fd, network, address) {
		return os.NewSyscallError("bind", unix.EADDRINUSE)
	}
	option := unix.SO_REUSEPORT
	if runtime.GOOS == "freebsd" {
		option = freeBSDReusePortLB
	}
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, 1))
}

// inUse reports whether fd could not be bound to address if it shared nothing. The trial socket never
// listens, so no client can reach it. Any other failure is left for the real bind to report.
func inUse(fd int, network, address string) bool {
	addr, err := net.ResolveTCPAddr("tcp", address) // a literal by now, so nothing is looked up
	if err != nil {
		return false
	}
	v4, v6 := unix.SockaddrInet4{Port: addr.Port}, unix.SockaddrInet6{Port: addr.Port}
	copy(v4.Addr[:], addr.IP.To4())
	if !addr.IP.IsUnspecified() {
		copy(v6.Addr[:], addr.IP)
	}
	v6.ZoneId, _ = zoneIndex(addr.Zone)
	family, sockaddr := unix.AF_INET, unix.Sockaddr(&v4)
	if network == "tcp6" {
		family, sockaddr = unix.AF_INET6, &v6
	}

	trial, err := newStreamSocket(family)
	if err != nil {
		return false
	}
	defer closeSocket(trial)
	_ = unix.SetsockoptInt(trial, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if v6Only, err := unix.GetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY); err == nil {
		_ = unix.SetsockoptInt(trial, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, v6Only)
	}
	return errors.Is(unix.Bind(trial, sockaddr), unix.EADDRINUSE)
}
