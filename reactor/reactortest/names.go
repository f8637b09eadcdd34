package reactortest

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// SetHost makes name resolve to the IP addresses, in that order, on the network of t. With none, the
// name is not found. At first only localhost is known. No look-up leaves memory, whatever Resolver is set.
func SetHost(t testing.TB, name string, ips ...string) {
	t.Helper()
	var addrs []netip.Addr
	for _, ip := range ips {
		addrs = append(addrs, parseIP(t, ip))
	}
	n := networkOf(t)
	n.Lock()
	defer n.Unlock()
	n.names[canonical(name)] = addrs
}

// Blackhole makes attempts to connect to an IP address, and datagrams for it, go unanswered on the network of t, for ever.
// Anywhere else, they are refused if nothing listens. Established connections are not affected.
func Blackhole(t testing.TB, ip string) {
	t.Helper()
	addr := parseIP(t, ip)
	n := networkOf(t)
	n.Lock()
	defer n.Unlock()
	n.blackholes[addr] = true
}

func parseIP(t testing.TB, ip string) netip.Addr {
	t.Helper()
	addr, err := netip.ParseAddr(ip)
	if err != nil {
		t.Fatalf("reactortest: %v", err)
	}
	return addr.Unmap()
}

func canonical(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func loopbackFor(ip netip.Addr) netip.Addr {
	if ip.Is4() {
		return loopback4
	}
	return netip.IPv6Loopback()
}

// endpoints returns at least one meaning of an address that was given to Listen or Dial.
func (n *network) endpoints(network, addr string) ([]endpoint, error) {
	if network == "unix" {
		return []endpoint{{path: addr}}, nil
	}
	if !slices.Contains([]string{"tcp", "tcp4", "tcp6"}, network) {
		return nil, net.UnknownNetworkError(network)
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	addrs, err := n.resolve(host, port)
	if err != nil {
		return nil, err
	}
	var found []endpoint
	for _, a := range addrs {
		if network == "tcp" || a.Addr().Is4() == (network == "tcp4") {
			found = append(found, endpoint{tcp: a})
		}
	}
	if len(found) == 0 {
		return nil, &net.AddrError{Err: "no suitable address found", Addr: host}
	}
	return found, nil
}

func (n *network) resolve(host, port string) ([]netip.AddrPort, error) {
	number, err := parsePort(port)
	if err != nil {
		return nil, err
	}
	ips := n.names[canonical(host)]
	if ip, err := netip.ParseAddr(host); err == nil {
		ips = []netip.Addr{ip.Unmap()}
	} else if host == "" {
		ips = []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	}
	if len(ips) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	addrs := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		addrs[i] = netip.AddrPortFrom(ip, number)
	}
	return addrs, nil
}

func parsePort(port string) (uint16, error) {
	switch strings.ToLower(port) {
	case "":
		return 0, nil
	case "http":
		return 80, nil
	case "https":
		return 443, nil
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return 0, &net.AddrError{Err: "invalid port", Addr: port}
	}
	return uint16(number), nil
}
