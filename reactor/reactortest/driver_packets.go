package reactortest

import (
	"net"
	"net/netip"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A packetFile is a loop's UDP socket. It implements seam.PacketSocket.
type packetFile struct {
	driver *driver
	socket *packetSocket
	fd     int
}

func (d *driver) ListenPacket(network, addr string) (seam.PacketSocket, error) {
	return d.openPacket(network, addr, netip.AddrPort{})
}

func (d *driver) DialPacket(peer netip.AddrPort) (seam.PacketSocket, error) {
	return d.openPacket("udp", netip.AddrPortFrom(loopbackFor(peer.Addr()), 0).String(), reachable(peer))
}

func (*driver) AdoptPacket(socket *net.UDPConn) (seam.PacketSocket, error) {
	return nil, &net.OpError{Op: "adopt", Net: "udp", Addr: socket.LocalAddr(), Err: errNotSimulated}
}

func (d *driver) openPacket(network, addr string, peer netip.AddrPort) (seam.PacketSocket, error) {
	d.net.Lock()
	defer d.net.Unlock()
	s, err := d.net.listenPacket(&d.host, network, addr)
	if err != nil {
		return nil, err
	}
	f := &packetFile{driver: d, socket: s}
	s.peer = peer
	f.fd, s.changed = d.open(s)
	return f, nil
}

func (f *packetFile) Descriptor() int { return f.fd }

func (f *packetFile) Addrs() (*net.UDPAddr, netip.AddrPort) {
	return net.UDPAddrFromAddrPort(f.socket.at.tcp), f.socket.peer
}

func (f *packetFile) Receive(batch []seam.Datagram) (int, error) {
	f.driver.net.Lock()
	defer f.driver.net.Unlock()
	return eachOf(batch, f.socket.receive)
}

func (f *packetFile) Send(batch []seam.Datagram) (int, error) {
	f.driver.net.Lock()
	defer f.driver.net.Unlock()
	taken := f.socket.luck.writeSize(len(batch))
	if taken == 0 {
		return 0, syscall.EAGAIN
	}
	return eachOf(batch[:taken], func(d *seam.Datagram) error { return f.socket.send(*d) })
}

// eachOf stops at a failure, which is the result only if it is the first datagram's.
func eachOf(batch []seam.Datagram, call func(*seam.Datagram) error) (int, error) {
	if err := call(&batch[0]); err != nil {
		return 0, err
	}
	n := 1
	for n < len(batch) && call(&batch[n]) == nil {
		n++
	}
	return n, nil
}

func (*packetFile) TakeError() (netip.AddrPort, error) { return netip.AddrPort{}, nil }
func (*packetFile) RawConn() syscall.RawConn           { return noRawConn{} }

func (f *packetFile) Close() {
	f.driver.net.Lock()
	defer f.driver.net.Unlock()
	f.driver.free(f.fd)
	f.socket.close()
}
