package seam

import (
	"net"
	"net/netip"
	"syscall"
)

// Packets opens UDP sockets.
type Packets interface {
	// ListenPacket binds a socket. Its errors are those of net.ListenPacket.
	ListenPacket(network, addr string) (PacketSocket, error)
	// DialPacket connects a socket to peer. Its errors are those of net.Dial.
	DialPacket(peer netip.AddrPort) (PacketSocket, error)
	// AdoptPacket returns a duplicate of socket, which stays the caller's.
	AdoptPacket(socket *net.UDPConn) (PacketSocket, error)
}

// A PacketSocket is an open UDP socket. None of its calls blocks. Receive and Send take from 1 to
// MaxBatch datagrams, and return how many they dealt with, or else an error about the first:
// a bare syscall.Errno if it is the kernel's, and EAGAIN when they would block.
type PacketSocket interface {
	// Descriptor is what to register with the Driver that made the socket.
	Descriptor() int
	// Addrs returns the bound address, and the peer if the socket is connected.
	Addrs() (local *net.UDPAddr, peer netip.AddrPort)

	// Receive fills each Data, and cuts it to the datagram's length. What does not fit is lost.
	// It may return datagrams together with the error that followed them.
	Receive(batch []Datagram) (int, error)
	// Send ignores each Peer if the socket is connected.
	Send(batch []Datagram) (int, error)
	// TakeError returns the oldest of the errors that a socket with IP_RECVERR keeps, and where the
	// datagram that caused it was going. The socket stays poller.Failed until the error is nil.
	TakeError() (to netip.AddrPort, err error)

	// RawConn gives access to the socket, which must stay open while it is used.
	RawConn() syscall.RawConn
	Close()
}

// MaxBatch is the most datagrams that one call moves.
const MaxBatch = 32

// A Datagram is on its way to Peer, or has come from there. IPv4 addresses are never mapped to IPv6.
type Datagram struct {
	Data []byte
	Peer netip.AddrPort
	// Local is our end, for a socket that is bound to every address.
	// It is the zero Addr if that is not known, or is for the kernel to choose.
	Local netip.Addr
}
