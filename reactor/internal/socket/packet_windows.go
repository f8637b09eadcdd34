package socket

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A controlHeader is a WSACMSGHDR. Its data follows it, padded to the size of a pointer.
type controlHeader struct {
	length      uintptr
	level, kind int32
}

// A controlBuffer has room for the messages that carry a datagram's local address. Its words keep them aligned.
type controlBuffer [16]uint64

func (b *controlBuffer) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(b)), unsafe.Sizeof(*b))
}

func padded(size uintptr) uintptr {
	return (size + unsafe.Sizeof(size) - 1) &^ (unsafe.Sizeof(size) - 1)
}

// prepare asks for each datagram's local address. Where that is refused, the route chooses a reply's.
func (s *packetSocket) prepare() {
	handle := windows.Handle(s.fd)
	// As on other systems, only a connected socket learns that nothing listens, or that there is no route.
	for _, report := range []uint32{windows.SIO_UDP_CONNRESET, windows.SIO_UDP_NETRESET} {
		on, size := uint32(flag(s.peer.IsValid())), uint32(0)
		_ = windows.WSAIoctl(handle, report, (*byte)(unsafe.Pointer(&on)), uint32(unsafe.Sizeof(on)), nil, 0, &size, nil, 0)
	}
	if s.wildcard() {
		_ = windows.SetsockoptInt(handle, windows.IPPROTO_IP, windows.IP_PKTINFO, 1)
		_ = windows.SetsockoptInt(handle, windows.IPPROTO_IPV6, windows.IPV6_PKTINFO, 1)
	}
}

// Receive makes a call for each datagram, as Winsock has no call for a batch.
func (s *packetSocket) Receive(batch []seam.Datagram) (int, error) {
	return receiveEach(batch, s.receive)
}

func (s *packetSocket) receive(d *seam.Datagram) error {
	var (
		from    windows.RawSockaddrAny
		control controlBuffer
		n       uint32
	)
	data := vector(d.Data)
	message := windows.WSAMsg{
		Name: (*syscall.RawSockaddrAny)(unsafe.Pointer(&from)), Namelen: int32(unsafe.Sizeof(from)),
		Buffers: &data, BufferCount: 1, Control: vector(control.bytes()),
	}
	err := windows.WSARecvMsg(windows.Handle(s.fd), &message, &n, nil, nil)
	raceReceived()
	switch {
	case errors.Is(err, windows.WSAEMSGSIZE) && message.Flags&(windows.MSG_TRUNC|windows.MSG_CTRUNC) != windows.MSG_CTRUNC:
		n = data.Len // the start of a longer one
	case err != nil && !errors.Is(err, windows.WSAEMSGSIZE):
		return packetError(err)
	}
	peer, _ := from.Sockaddr()
	d.Data, d.Peer, d.Local = d.Data[:n], toAddrPort(peer), control.localAddr(uintptr(message.Control.Len))
	return nil
}

// localAddr finds the address in an IN_PKTINFO or IN6_PKTINFO, unless no reply can leave from it.
func (b *controlBuffer) localAddr(size uintptr) netip.Addr {
	const headerSize = unsafe.Sizeof(controlHeader{})
	const indexSize = 4 // of the interface's number, which follows the address
	size = min(size, unsafe.Sizeof(*b))
	for at := uintptr(0); at+headerSize <= size; {
		header := (*controlHeader)(unsafe.Pointer(&b.bytes()[at]))
		if header.length < headerSize+indexSize || header.length > size-at {
			break
		}
		if header.kind == windows.IP_PKTINFO { // IPV6_PKTINFO has the same number
			addr, _ := netip.AddrFromSlice(b.bytes()[at+headerSize : at+header.length-indexSize])
			addr = addr.Unmap()
			if !addr.IsMulticast() && !addr.IsUnspecified() {
				return addr
			}
		}
		at += padded(header.length)
	}
	return netip.Addr{}
}

// putSource makes b one message that names a datagram's source. The interface is left to the route.
func (b *controlBuffer) putSource(source netip.Addr) []byte {
	header := (*controlHeader)(unsafe.Pointer(b))
	info := append(source.AsSlice(), 0, 0, 0, 0)
	*header = controlHeader{unsafe.Sizeof(*header) + uintptr(len(info)), windows.IPPROTO_IP, windows.IP_PKTINFO}
	if source.Is6() {
		header.level = windows.IPPROTO_IPV6
	}
	copy(b.bytes()[unsafe.Sizeof(*header):], info)
	return b.bytes()[:padded(header.length)]
}

// Send sends one datagram.
func (s *packetSocket) Send(batch []seam.Datagram) (int, error) {
	d := &batch[0]
	data := vector(d.Data)
	message := windows.WSAMsg{Buffers: &data, BufferCount: 1}
	if !s.peer.IsValid() {
		if err := s.address(&message, d.Peer); err != nil {
			return 0, err
		}
	}
	var n uint32
	raceSending()
	if d.Local.IsValid() {
		message.Control = vector(new(controlBuffer).putSource(d.Local))
		// A request may have come to a broadcast address, which Windows reports like any other.
		if windows.WSASendMsg(windows.Handle(s.fd), &message, 0, &n, nil, nil) == nil {
			return 1, nil
		}
	}
	to := (*windows.RawSockaddrAny)(unsafe.Pointer(message.Name))
	if err := windows.WSASendTo(windows.Handle(s.fd), &data, 1, &n, 0, to, message.Namelen, nil, nil); err != nil {
		return 0, packetError(err)
	}
	return 1, nil
}

func (s *packetSocket) address(message *windows.WSAMsg, to netip.AddrPort) (err error) {
	message.Name = new(syscall.RawSockaddrAny)
	v4, v6 := (*windows.RawSockaddrInet4)(unsafe.Pointer(message.Name)), (*windows.RawSockaddrInet6)(unsafe.Pointer(message.Name))
	switch ip := to.Addr(); {
	case s.ipv6():
		v6.Family, v6.Addr, message.Namelen = windows.AF_INET6, ip.As16(), int32(unsafe.Sizeof(*v6))
		v6.Scope_id, err = zoneIndex(ip.Zone())
	case ip.Is4():
		v4.Family, v4.Addr, message.Namelen = windows.AF_INET, ip.As4(), int32(unsafe.Sizeof(*v4))
	default:
		return translate(windows.WSAEAFNOSUPPORT)
	}
	binary.BigEndian.PutUint16((*[2]byte)(unsafe.Pointer(&v4.Port))[:], to.Port()) // at the same place in both
	return err
}

// packetError renames the reset by which Windows says that nothing listens at a datagram's port.
func packetError(err error) error {
	if errors.Is(err, windows.WSAECONNRESET) {
		return errRefused
	}
	return translate(err)
}

// TakeError finds none, as Windows keeps no queue of errors.
func (*packetSocket) TakeError() (netip.AddrPort, error) { return netip.AddrPort{}, nil }
