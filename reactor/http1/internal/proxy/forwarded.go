package proxy

import (
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// appendForwarded adds the X-Forwarded fields, which describe the client, to dst. believed has the fields of a
// request from a trusted proxy, and is otherwise empty. What that proxy says is kept, and it joins the end of the
// chain in X-Forwarded-For.
func appendForwarded(dst []byte, believed message.Fields, peer *stream.Peer, host []byte) []byte {
	const chainName, protoName, hostName = "X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host"
	start, separator := len(dst), chainName+": "
	for hop, rest, ok := believed.Find(chainName); ok; hop, rest, ok = rest.Find(chainName) {
		if len(hop) > 0 {
			dst, separator = append(append(dst, separator...), hop...), ", "
		}
	}
	if peer.Addr.IsValid() { // The client of a Unix socket has no address.
		dst = append(append(dst, separator...), peer.AddrText()...)
	}
	if len(dst) > start {
		dst = append(dst, "\r\n"...)
	}

	hasProto, hasHost := false, false
	for len(believed) > 0 {
		var name, value []byte
		name, value, believed = believed.Cut()
		if isForwarded(name) && !message.EqualFold(name, chainName) {
			dst = message.AppendField(dst, name, value)
			hasProto, hasHost = hasProto || message.EqualFold(name, protoName), hasHost || message.EqualFold(name, hostName)
		}
	}
	switch {
	case hasProto:
	case peer.Secure:
		dst = append(dst, protoName+": https\r\n"...)
	default:
		dst = append(dst, protoName+": http\r\n"...)
	}
	if !hasHost && len(host) > 0 {
		dst = append(append(append(dst, hostName+": "...), host...), "\r\n"...)
	}
	return dst
}

// isForwarded accepts only the spelling with hyphens. A proxy passes the others on from its own client.
func isForwarded(name []byte) bool {
	const prefix = "X-Forwarded-"
	return len(name) > len(prefix) && message.EqualFold(name[:len(prefix)], prefix)
}
