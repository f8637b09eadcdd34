package socket

import (
	"encoding/binary"
	"net/netip"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

var keepAliveTimes = []int{unix.TCP_KEEPIDLE, unix.TCP_KEEPINTVL}

// tunables are the other options that a listener's Control may set for its clients to inherit.
var tunables = []option{
	{unix.IPPROTO_TCP, unix.TCP_KEEPCNT}, {unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT},
	{unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT}, {unix.IPPROTO_TCP, unix.TCP_CORK},
	{unix.SOL_SOCKET, unix.SO_RCVLOWAT}, {unix.SOL_SOCKET, unix.SO_MARK},
	{unix.IPPROTO_IP, unix.IP_TOS}, {unix.IPPROTO_IP, unix.IP_TTL},
	{unix.IPPROTO_IPV6, unix.IPV6_TCLASS}, {unix.IPPROTO_IPV6, unix.IPV6_UNICAST_HOPS},
}

func result(n uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func (system) sendQueue(fd int) (int, bool) {
	var n int32
	_, _, errno := syscall.RawSyscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCOUTQ, uintptr(unsafe.Pointer(&n)))
	if n == 0 {
		return 0, errno == 0 // gVisor lacks the request
	}
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	switch {
	case err != nil: // what a Unix socket has sent is with its peer, though it is counted until it is read
		return 0, true
	case info.State == unix.BPF_TCP_FIN_WAIT1 || info.State == unix.BPF_TCP_CLOSING || info.State == unix.BPF_TCP_LAST_ACK:
		return int(n) - 1, true // the FIN has a sequence number, and is counted like a byte
	}
	return int(n), true
}

// discardNotices empties a TCP socket's error queue, where options such as SO_TIMESTAMPING leave
// what is no error. The socket polls as ready until that is taken.
func discardNotices(fd int) {
	_, err := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY) // a Unix socket would take this for a read
	for range mostNotices {
		if err != nil {
			return
		}
		_, _, _, _, err = unix.Recvmsg(fd, nil, nil, unix.MSG_ERRQUEUE|unix.MSG_DONTWAIT)
	}
}

// mostNotices bounds one call of discardNotices.
const mostNotices = 256

func (system) tcpClosed(fd int) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.State == unix.BPF_TCP_CLOSE
}

func (system) accept(listener int) (int, netip.AddrPort, error) {
	var peer unix.RawSockaddrInet6
	size := uint32(unsafe.Sizeof(peer))
	fd, _, errno := syscall.RawSyscall6(unix.SYS_ACCEPT4, uintptr(listener),
		uintptr(unsafe.Pointer(&peer)), uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	if errno != 0 {
		return -1, netip.AddrPort{}, errno
	}
	port := binary.BigEndian.Uint16((*[2]byte)(unsafe.Pointer(&peer.Port))[:])
	switch peer.Family {
	case unix.AF_INET:
		ip := (*unix.RawSockaddrInet4)(unsafe.Pointer(&peer)).Addr
		return int(fd), netip.AddrPortFrom(netip.AddrFrom4(ip), port), nil
	case unix.AF_INET6:
		return int(fd), netip.AddrPortFrom(ipv6Addr(peer.Addr, peer.Scope_id), port), nil
	}
	return int(fd), netip.AddrPort{}, nil
}

// closeSocket is never retried: the descriptor is gone even if the call fails.
func closeSocket(fd int) {
	_, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0)
}

func newStreamSocket(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}
