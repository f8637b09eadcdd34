package reactor

import (
	"context"
	"net"
	"net/netip"
	"strconv"
)

// resolve finds the addresses to try: at once if addr is a literal, and otherwise off the loop.
func (d *dial) resolve(addr string, resolver *net.Resolver) {
	l, network := d.conn.loop, d.conn.network
	if network == "unix" {
		d.try([]net.Addr{&net.UnixAddr{Name: addr, Net: network}})
		return
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		d.resolved(host, nil, err)
		return
	}
	if literal, ok := parseLiteral(host, port); ok {
		d.resolved(host, literal, nil)
		return
	}
	var ctx context.Context
	ctx, d.cancelLookup = context.WithCancel(context.Background())
	l.spawn(func() {
		found, err := l.driver.Resolve(ctx, resolver, network, hostOrLocal(host), port)
		at := l.now()
		d.lookedUp.Store(true)
		l.post(fromHelper, func() {
			d.lookedUp.Store(false)
			d.excuseSince(at)
			d.resolved(host, found, err)
		})
	})
}

func hostOrLocal(host string) string {
	if host == "" {
		return "localhost"
	}
	return host
}

// parseLiteral takes an empty or unspecified host for this machine, as package net does.
func parseLiteral(host, port string) ([]netip.AddrPort, bool) {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return nil, false
	}
	at := func(ip netip.Addr) netip.AddrPort { return netip.AddrPortFrom(ip, uint16(number)) }
	ipv4, ipv6 := at(netip.AddrFrom4([4]byte{127, 0, 0, 1})), at(netip.IPv6Loopback())
	ip, err := netip.ParseAddr(host)
	switch ip = ip.Unmap(); {
	case host == "":
		return []netip.AddrPort{ipv4, ipv6}, true
	case err != nil:
		return nil, false
	case ip == netip.IPv4Unspecified():
		return []netip.AddrPort{ipv4}, true
	case ip == netip.IPv6Unspecified():
		return []netip.AddrPort{ipv6, ipv4}, true
	}
	return []netip.AddrPort{at(ip)}, true
}

func (d *dial) resolved(host string, found []netip.AddrPort, err error) {
	if d.listed == nil {
		return
	}
	addrs := alternateFamilies(d.conn.network, found)
	if err == nil && len(addrs) == 0 {
		err = &net.AddrError{Err: "no suitable address found", Addr: host}
	}
	if err != nil {
		d.conn.abort(&net.OpError{Op: "dial", Net: d.conn.network, Err: err})
		return
	}
	d.try(addrs)
}

// alternateFamilies keeps the addresses that suit network, in their order within each IP family,
// and lets the families take turns, so that a dead one costs a single head start.
func alternateFamilies(network string, found []netip.AddrPort) (addrs []net.Addr) {
	var preferred, other []net.Addr
	for _, a := range found {
		switch is4 := a.Addr().Is4(); {
		case is4 && network == "tcp6" || !is4 && network == "tcp4":
		case is4 == found[0].Addr().Is4():
			preferred = append(preferred, net.TCPAddrFromAddrPort(a))
		default:
			other = append(other, net.TCPAddrFromAddrPort(a))
		}
	}
	for i := range max(len(preferred), len(other)) {
		if i < len(preferred) {
			addrs = append(addrs, preferred[i])
		}
		if i < len(other) {
			addrs = append(addrs, other[i])
		}
	}
	return addrs
}
