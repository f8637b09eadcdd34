package socket

import (
	"encoding/binary"
	"net/netip"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/reactor/internal/seam"
)

var ipv4PacketInfo = controlKind{unix.IPPROTO_IP, unix.IP_PKTINFO}

// messageBatch is what recvmmsg and sendmmsg take, with the room that its headers point to.
type messageBatch struct {
	headers [seam.MaxBatch]struct {
		unix.Msghdr
		length uint32
	}
	vectors  [seam.MaxBatch]unix.Iovec
	names    [seam.MaxBatch]unix.RawSockaddrInet6
	controls [seam.MaxBatch]controlBuffer
}

// messageBatches are shared, so that an idle socket owns none.
var messageBatches = sync.Pool{New: func() any { return new(messageBatch) }}

// prepare asks for each datagram's local address. Where that is refused, the route chooses a reply's.
func (s *packetSocket) prepare() {
	if !s.wildcard() {
		return
	}
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
	if s.ipv6() {
		_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
	}
}

// header points the message at data and at its own name.
func (m *messageBatch) header(i int, data []byte) *unix.Msghdr {
	m.vectors[i].Base = unsafe.SliceData(data)
	m.vectors[i].SetLen(len(data))
	h := &m.headers[i].Msghdr
	h.Name, h.Namelen = (*byte)(unsafe.Pointer(&m.names[i])), unix.SizeofSockaddrInet6
	h.Iov, h.Iovlen, h.Controllen = &m.vectors[i], 1, 0
	return h
}

func setControl(h *unix.Msghdr, control []byte) {
	h.Control = &control[0]
	h.SetControllen(len(control))
}

// transfer makes the call. MSG_DONTWAIT keeps it from blocking, whatever a process
// that shares the socket does to O_NONBLOCK, so the scheduler need not hear of it.
func (m *messageBatch) transfer(call uintptr, fd, count int) (int, error) {
	n, _, errno := syscall.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&m.headers)), uintptr(count), unix.MSG_DONTWAIT, 0, 0)
	clear(m.vectors[:count])
	return result(n, errno)
}

func (s *packetSocket) Receive(batch []seam.Datagram) (int, error) {
	m := messageBatches.Get().(*messageBatch)
	defer messageBatches.Put(m)
	for i := range batch {
		setControl(m.header(i, batch[i].Data), m.controls[i].bytes())
	}
	n, err := m.transfer(unix.SYS_RECVMMSG, s.fd, len(batch))
	raceReceived(s.fd)
	for i := range n {
		d, h := &batch[i], &m.headers[i]
		d.Data, d.Peer, d.Local = d.Data[:h.length], decodeName(&m.names[i]), localAddr(&m.controls[i], int(h.Controllen))
	}
	return n, err
}

// localAddr prefers IP_PKTINFO, which for a broadcast gives the interface's own address.
func localAddr(control *controlBuffer, size int) (local netip.Addr) {
	for kind, info := range control.messages(size) {
		switch {
		case kind == ipv4PacketInfo && len(info) >= unix.SizeofInet4Pktinfo:
			return replyAddr(info[4:8])
		case kind == ipv6PacketInfo && len(info) >= unix.SizeofInet6Pktinfo:
			local = replyAddr(info[:16])
		}
	}
	return local
}

func (s *packetSocket) Send(batch []seam.Datagram) (int, error) {
	m := messageBatches.Get().(*messageBatch)
	defer messageBatches.Put(m)
	raceSending()
	for i := range batch {
		if err := s.address(m, i, &batch[i]); err != nil {
			if i == 0 {
				return 0, err
			}
			return m.transfer(unix.SYS_SENDMMSG, s.fd, i)
		}
	}
	return m.transfer(unix.SYS_SENDMMSG, s.fd, len(batch))
}

// address makes d message i of the batch.
func (s *packetSocket) address(m *messageBatch, i int, d *seam.Datagram) error {
	h := m.header(i, d.Data)
	switch {
	case d.Local.Is4():
		setControl(h, m.controls[i].putIPv4PacketInfo(ipv4PacketInfo, d.Local))
	case d.Local.Is6():
		setControl(h, m.controls[i].putIPv6PacketInfo(d.Local))
	}
	if s.peer.IsValid() {
		h.Name, h.Namelen = nil, 0
		return nil
	}
	return encodeName(&m.names[i], d.Peer, s.ipv6())
}

func portBytes(name *unix.RawSockaddrInet6) []byte { return (*[2]byte)(unsafe.Pointer(&name.Port))[:] }

func encodeName(name *unix.RawSockaddrInet6, to netip.AddrPort, ipv6Socket bool) (err error) {
	switch ip := to.Addr(); {
	case ipv6Socket:
		*name = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: ip.As16()}
		if ip.Zone() != "" {
			name.Scope_id, err = zoneIndex(ip.Zone())
		}
	case ip.Is4():
		*(*unix.RawSockaddrInet4)(unsafe.Pointer(name)) = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.As4()}
	default:
		return unix.EAFNOSUPPORT
	}
	binary.BigEndian.PutUint16(portBytes(name), to.Port())
	return err
}

func decodeName(name *unix.RawSockaddrInet6) netip.AddrPort {
	port := binary.BigEndian.Uint16(portBytes(name))
	if name.Family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(name)).Addr), port)
	}
	return netip.AddrPortFrom(ipv6Addr(name.Addr, name.Scope_id), port)
}

// TakeError passes over what is no news from the network: time stamps, and errors that a send has returned.
func (s *packetSocket) TakeError() (netip.AddrPort, error) {
	for {
		var control controlBuffer
		_, size, _, to, err := unix.Recvmsg(s.fd, make([]byte, 1), control.bytes(), unix.MSG_ERRQUEUE|unix.MSG_DONTWAIT)
		if err != nil {
			return netip.AddrPort{}, nil
		}
		for kind, data := range control.messages(size) {
			if kind != (controlKind{unix.IPPROTO_IP, unix.IP_RECVERR}) && kind != (controlKind{unix.IPPROTO_IPV6, unix.IPV6_RECVERR}) {
				continue
			}
			var cause unix.SockExtendedErr
			_, _ = binary.Decode(data, binary.NativeEndian, &cause) // one that was cut short has no origin
			if cause.Origin == unix.SO_EE_ORIGIN_ICMP || cause.Origin == unix.SO_EE_ORIGIN_ICMP6 {
				return toAddrPort(to), syscall.Errno(cause.Errno)
			}
		}
	}
}
