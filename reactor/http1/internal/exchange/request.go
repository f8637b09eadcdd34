package exchange

import (
	"bytes"
	"iter"
	"net/netip"
	"slices"
	"strings"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// Head returns the request's head. Its bytes are valid until the running callback returns, and must not be changed.
func (x *Exchange) Head() *message.Head { return x.head }

// IsHead reports whether the request's method is HEAD.
func (x *Exchange) IsHead() bool { return x.reply.toHead }

// Path returns the request's path with its escapes decoded.
func (h *Handle) Path() []byte {
	head := h.Read().head
	switch path := head.EscapedPath(); {
	case head.Escaped:
		return message.AppendUnescaped(make([]byte, 0, len(path)), path)
	case len(path) > 0 || len(head.Target) == 0:
		return path
	}
	return []byte("/") // The target is a whole URL with no path.
}

// Path returns the request's path with its escapes decoded.
func (x *Exchange) Path() []byte { return x.handle.Path() }

// Conn returns the request's connection, or nil if the exchange has gone on to another request.
func (x *Exchange) Conn() *reactor.Conn {
	switch {
	case x.stream != nil:
		return x.stream.Conn()
	case x.extra != nil:
		return x.extra.conn
	}
	return nil
}

// Peer describes the other end of the request's connection.
func (x *Exchange) Peer() *stream.Peer {
	if x.stream != nil {
		return x.stream.Peer()
	}
	if conn := x.Conn(); conn != nil {
		return stream.PeerOf(conn)
	}
	return new(stream.Peer)
}

// FromTrustedProxy reports whether the request's X-Forwarded fields can be believed.
func (x *Exchange) FromTrustedProxy() bool {
	if x.gone() || len(x.server.cfg.TrustedProxies) == 0 {
		return false
	}
	addr := x.Peer().Addr
	if !addr.IsValid() { // The client of a Unix socket is on this machine.
		addr = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return x.server.trusts(addr)
}

func (s *Server) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(s.cfg.TrustedProxies, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// ClientIP returns the address of the client. Each proxy adds the address of its own client to the end of
// X-Forwarded-For, so the list can be believed from its end up to the first address that is not trusted.
func (x *Exchange) ClientIP() netip.Addr {
	client := x.Peer().Addr
	if !x.FromTrustedProxy() {
		return client
	}
	var chain [][]byte
	for list, rest, ok := x.head.Fields.Find("X-Forwarded-For"); ok; list, rest, ok = rest.Find("X-Forwarded-For") {
		chain = slices.AppendSeq(chain, bytes.SplitSeq(list, []byte(",")))
	}
	for _, item := range slices.Backward(chain) {
		addr, ok := parseForwarded(string(message.TrimBlanks(item)))
		if !ok {
			break
		}
		client = addr
		if !x.server.trusts(addr) {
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

// SetPattern says which route has matched the request, in the syntax of [net/http.ServeMux].
func (x *Exchange) SetPattern(pattern string) { x.pattern = pattern }

// Pattern returns what SetPattern was last given.
func (x *Exchange) Pattern() string { return x.pattern }

// PathValues yields the name of each wildcard in the pattern, and the part of the escaped path that it stands for.
// They are worked out only now, so that a match costs nothing for them.
func (x *Exchange) PathValues() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		_, pattern, _ := strings.Cut(x.pattern, "/")
		path := bytes.TrimPrefix(x.head.EscapedPath(), []byte("/"))
		for segment := range strings.SplitSeq(pattern, "/") {
			value, rest, _ := bytes.Cut(path, []byte("/"))
			name, isWildcard := strings.CutPrefix(segment, "{")
			name, takesRest := strings.CutSuffix(strings.TrimSuffix(name, "}"), "...")
			if takesRest {
				value = path
			}
			if isWildcard && name != "$" && !yield(name, value) {
				return
			}
			path = rest
		}
	}
}
