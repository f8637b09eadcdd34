package socket

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Resolve implements seam.Driver.
func (*Driver) Resolve(ctx context.Context, r *net.Resolver, network, host, port string) ([]netip.AddrPort, error) {
	number, err := r.LookupPort(ctx, network, port)
	if err != nil {
		return nil, err
	}
	ips, err := lookUp(ctx, r, network, host)
	var addrs []netip.AddrPort
	for _, ip := range ips {
		addrs = append(addrs, netip.AddrPortFrom(ip.Unmap(), uint16(number)))
	}
	return addrs, err
}

// lookUp asks only about the family that network allows, as the other's answer may never come.
func lookUp(ctx context.Context, r *net.Resolver, network, host string) ([]netip.Addr, error) {
	if family, found := strings.CutPrefix(network, "tcp"); found && family != "" {
		ips, err := r.LookupNetIP(ctx, "ip"+family, host)
		// That call leaves zones out. Only a literal or the hosts file has them, and neither takes time.
		if family == "4" || !slices.ContainsFunc(ips, netip.Addr.IsLinkLocalUnicast) {
			return ips, err
		}
	}
	found, err := r.LookupIPAddr(ctx, host)
	var ips []netip.Addr
	for _, ip := range found {
		addr, _ := netip.AddrFromSlice(ip.IP)
		ips = append(ips, addr.WithZone(ip.Zone))
	}
	return ips, err
}
