package exchange

import (
	"iter"
	"net/netip"
	"slices"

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

// ClientIP returns the address of the client, which trusted proxies may have passed on.
func (x *Exchange) ClientIP() netip.Addr {
	if x.FromTrustedProxy() {
		return x.head.ForwardedFor(x.Peer().Addr, x.server.trusts)
	}
	return x.Peer().Addr
}

// SetPattern says which route has matched the request, in the syntax of [net/http.ServeMux].
func (x *Exchange) SetPattern(pattern string) { x.pattern = pattern }

// Pattern returns what SetPattern was last given.
func (x *Exchange) Pattern() string { return x.pattern }

// PathValues yields the wildcards of the pattern, as [message.Head.PathValues] does.
func (x *Exchange) PathValues() iter.Seq2[string, []byte] { return x.head.PathValues(x.pattern) }
