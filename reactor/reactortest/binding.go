package reactortest

import "net/netip"

// A binding is the address of a listener or of a UDP socket.
type binding struct {
	at        endpoint
	dualStack bool
}

// A bound is a *listener or a *packetSocket. The two kinds have their own ports.
type bound interface{ covers(endpoint) bool }

// bind chooses the port if it is 0, and reports whether none of the others has the address.
func bind[B bound](others map[endpoint]B, owner *host, at endpoint, bothFamilies bool) (b binding, free bool) {
	b.at = at
	if bothFamilies && at.tcp.Addr().IsUnspecified() {
		b.dualStack = true
		b.at.tcp = netip.AddrPortFrom(netip.IPv6Unspecified(), at.tcp.Port())
	}
	if at.tcp.IsValid() && at.tcp.Port() == 0 {
		for taken := true; taken; taken = clashes(others, b) {
			b.at.tcp = netip.AddrPortFrom(b.at.tcp.Addr(), owner.newPort())
		}
	}
	return b, !clashes(others, b)
}

func clashes[B bound](others map[endpoint]B, b binding) bool {
	for at, other := range others {
		if b.covers(at) || other.covers(b.at) {
			return true
		}
	}
	return false
}

func (b binding) covers(e endpoint) bool {
	own := b.at.tcp
	if !own.Addr().IsUnspecified() || !e.tcp.IsValid() {
		return b.at == e
	}
	return own.Port() == e.tcp.Port() && (b.dualStack || own.Addr().Is4() == e.tcp.Addr().Is4())
}

// boundTo finds the socket that gets what is sent to an address.
func boundTo[B bound](sockets map[endpoint]B, to endpoint) (socket B, found bool) {
	for _, at := range []endpoint{
		to,
		{tcp: netip.AddrPortFrom(netip.IPv4Unspecified(), to.tcp.Port())},
		{tcp: netip.AddrPortFrom(netip.IPv6Unspecified(), to.tcp.Port())},
	} {
		if b, ok := sockets[at]; ok && b.covers(to) {
			return b, true
		}
	}
	return socket, false
}

// reachable takes an unspecified address for loopback, as a kernel does.
func reachable(to netip.AddrPort) netip.AddrPort {
	if to.Addr().IsUnspecified() {
		return netip.AddrPortFrom(loopbackFor(to.Addr()), to.Port())
	}
	return to
}
