//go:build unix

package socket

import (
	"iter"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A controlBuffer has room for the control messages that carry a datagram's local address, and for
// others that the user may have asked for, such as time stamps. Its words keep the headers aligned.
type controlBuffer [32]uint64

func (b *controlBuffer) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(b)), unsafe.Sizeof(*b))
}

// A controlKind is the level and the type of a control message.
type controlKind struct{ level, name int32 }

var ipv6PacketInfo = controlKind{unix.IPPROTO_IPV6, unix.IPV6_PKTINFO}

// messages yields the control messages in the first size bytes of b.
func (b *controlBuffer) messages(size int) iter.Seq2[controlKind, []byte] {
	return func(yield func(controlKind, []byte) bool) {
		for rest := b.bytes()[:size]; len(rest) >= unix.CmsgLen(0); {
			header, data, next, err := unix.ParseOneSocketControlMessage(rest)
			if err != nil || !yield(controlKind{header.Level, header.Type}, data) {
				return
			}
			rest = next
		}
	}
}

// put makes one control message the content of b, and returns that.
func (b *controlBuffer) put(kind controlKind, data []byte) []byte {
	header := (*unix.Cmsghdr)(unsafe.Pointer(b))
	*header = unix.Cmsghdr{Level: kind.level, Type: kind.name}
	header.SetLen(unix.CmsgLen(len(data)))
	copy(b.bytes()[unix.CmsgLen(0):], data)
	return b.bytes()[:unix.CmsgSpace(len(data))]
}

// putIPv4PacketInfo names a source in an in_pktinfo: an interface, the source, and a destination.
func (b *controlBuffer) putIPv4PacketInfo(kind controlKind, source netip.Addr) []byte {
	var info [12]byte
	*(*[4]byte)(info[4:]) = source.As4()
	return b.put(kind, info[:])
}

// putIPv6PacketInfo names a source in an in6_pktinfo. The interface is left to the route.
func (b *controlBuffer) putIPv6PacketInfo(source netip.Addr) []byte {
	var info [unix.SizeofInet6Pktinfo]byte
	*(*[16]byte)(info[:]) = source.As16()
	return b.put(ipv6PacketInfo, info[:])
}

// replyAddr returns the destination of a datagram, unless no reply can leave from it.
func replyAddr(destination []byte) netip.Addr {
	addr, _ := netip.AddrFromSlice(destination)
	addr = addr.Unmap()
	if addr.IsMulticast() || addr.IsUnspecified() {
		return netip.Addr{}
	}
	return addr
}
