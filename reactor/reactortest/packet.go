package reactortest

import (
	"bytes"
	"cmp"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	// packetBuffer is what a UDP socket holds before it drops datagrams. Each counts packetOverhead more than its length.
	packetBuffer   = 8 << 20
	packetOverhead = 64

	largestIPv4Packet = 65507
	largestIPv6Packet = 65527
)

// A packetSocket behaves as a UDP socket does on Linux. Its methods need the network's lock, and never block.
type packetSocket struct {
	binding
	net     *network
	id      uint64
	slot    slot
	luck    luck
	peer    netip.AddrPort // valid if it is connected
	changed func()         // tells the owner to look again

	lastArrival time.Time
	received    []seam.Datagram
	held        int
	refused     bool // reported once, by whichever call comes first
	closed      bool
}

// listenPacket fails as net.ListenPacket does.
func (n *network) listenPacket(owner *host, network, addr string) (*packetSocket, error) {
	if !slices.Contains([]string{"udp", "udp4", "udp6"}, network) {
		return nil, &net.OpError{Op: "listen", Net: network, Err: net.UnknownNetworkError(network)}
	}
	found, err := n.endpoints("tcp"+strings.TrimPrefix(network, "udp"), addr)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	at, free := bind(n.packetSockets, owner, found[0], network == "udp")
	if !free {
		cause := os.NewSyscallError("bind", syscall.EADDRINUSE)
		return nil, &net.OpError{Op: "listen", Net: network, Addr: net.UDPAddrFromAddrPort(at.at.tcp), Err: cause}
	}
	id := owner.newSocketID()
	s := &packetSocket{binding: at, net: n, id: id, slot: owner.slot, luck: n.newLuck(id)}
	n.packetSockets[s.at] = s
	return s, nil
}

// send leaves from d.Local if that is set, and otherwise from the bound address or from loopback.
func (s *packetSocket) send(d seam.Datagram) error {
	to, own := cmp.Or(s.peer, d.Peer), s.at.tcp.Addr()
	switch is4 := to.Addr().Is4(); {
	case s.takeRefusal():
		return syscall.ECONNREFUSED
	case is4 != own.Is4() && !s.dualStack:
		return syscall.EAFNOSUPPORT
	case to.Port() == 0:
		return syscall.EINVAL
	case len(d.Data) > largestIPv6Packet || is4 && len(d.Data) > largestIPv4Packet:
		return syscall.EMSGSIZE
	}
	if own.IsUnspecified() {
		own = loopbackFor(to.Addr())
	}
	to = reachable(to)
	from := netip.AddrPortFrom(cmp.Or(d.Local, own), s.at.tcp.Port())
	arriving := seam.Datagram{Data: bytes.Clone(d.Data), Peer: from, Local: to.Addr()}
	for range s.luck.copies() {
		s.post(func() { s.route(arriving, to) })
	}
	return nil
}

// post sends a datagram, which arrives after those sent before it unless it is held back.
func (s *packetSocket) post(deliver func()) {
	earliest := time.Now().Add(s.luck.packetDelay())
	if earliest.Before(s.lastArrival) {
		earliest = s.lastArrival
	}
	if s.luck.happens(s.luck.Reorder) {
		s.net.schedule(earliest.Add(s.luck.upTo(longestDetour)), connectSlot, s.id, deliver)
		return
	}
	s.lastArrival = s.net.schedule(earliest, connectSlot, s.id, deliver)
}

// route finds who has the port by the time that a datagram gets there. Only a connected sender hears that nobody has.
func (s *packetSocket) route(d seam.Datagram, to netip.AddrPort) {
	receiver, found := boundTo(s.net.packetSockets, endpoint{tcp: to})
	switch {
	case s.net.blackholes[to.Addr()]:
	case found && (!receiver.peer.IsValid() || receiver.peer == d.Peer):
		s.net.schedule(time.Now(), receiver.slot, s.id, func() { receiver.arrive(d) })
	case s.peer.IsValid():
		s.net.schedule(time.Now(), s.slot, s.id, func() {
			s.refused = true
			s.changed()
		})
	}
}

func (s *packetSocket) arrive(d seam.Datagram) {
	if size := len(d.Data) + packetOverhead; !s.closed && s.held+size <= packetBuffer {
		s.received, s.held = append(s.received, d), s.held+size
		s.changed()
	}
}

// receive fills d.Data with as much as fits.
func (s *packetSocket) receive(d *seam.Datagram) error {
	switch {
	case s.takeRefusal():
		return syscall.ECONNREFUSED
	case len(s.received) == 0:
		return syscall.EAGAIN
	}
	next := s.received[0]
	s.received[0] = seam.Datagram{}
	s.received, s.held = s.received[1:], s.held-len(next.Data)-packetOverhead
	d.Data, d.Peer, d.Local = d.Data[:copy(d.Data, next.Data)], next.Peer, next.Local
	return nil
}

func (s *packetSocket) takeRefusal() (refused bool) {
	refused, s.refused = s.refused, false
	return refused
}

func (s *packetSocket) ready() poller.Ready {
	switch {
	case s.refused:
		return poller.Readable | poller.Writable | poller.Failed
	case len(s.received) > 0:
		return poller.Readable | poller.Writable
	}
	return poller.Writable
}

func (*packetSocket) hungUp() bool { return false }

func (s *packetSocket) close() {
	s.closed, s.received = true, nil
	delete(s.net.packetSockets, s.at)
	s.changed()
	s.changed = func() {}
}
