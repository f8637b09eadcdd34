package message

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
)

// ForwardedFor returns the address of a request's client, given that of the trusted proxy that it came from.
// Each proxy adds the address of its own client to the end of X-Forwarded-For, so the list can be believed from its
// end up to the first address that is not trusted.
func (h *Head) ForwardedFor(proxy netip.Addr, trusts func(netip.Addr) bool) netip.Addr {
	client := proxy
	var chain [][]byte
	for list, rest, ok := h.Fields.Find("X-Forwarded-For"); ok; list, rest, ok = rest.Find("X-Forwarded-For") {
		chain = slices.AppendSeq(chain, bytes.SplitSeq(list, []byte(",")))
	}
	for _, item := range slices.Backward(chain) {
		addr, ok := parseForwarded(string(TrimBlanks(item)))
		if !ok {
			break
		}
		client = addr
		if !trusts(addr) {
			break
		}
	}
	return client
}

// parseForwarded reads an address, to which some proxies add brackets or a port.
func parseForwarded(text string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone(""), addr.IsValid()
}
