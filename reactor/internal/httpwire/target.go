package httpwire

import (
	"bytes"
	"net/http"
)

// splitTarget finds the host and the path in any form of target (RFC 9112, section 3.2).
func (h *RequestHead) splitTarget(data []byte) *Error {
	switch target := h.Target.Of(data); {
	case h.Is(data, http.MethodConnect):
		return ErrConnect
	case string(target) == "*" && h.Is(data, http.MethodOptions):
		return nil
	case target[0] != '/':
		if err := h.splitURL(data); err != nil {
			return err
		}
	}
	if i := bytes.IndexByte(h.Path.Of(data), '?'); i >= 0 {
		h.Path.To = h.Path.From + i
	}
	path := h.Path.Of(data)
	if h.Escaped = bytes.IndexByte(path, '%') >= 0; h.Escaped && !validEscapes(path) {
		return ErrEscape
	}
	return nil
}

func (h *RequestHead) splitURL(data []byte) *Error {
	scheme, rest, ok := bytes.Cut(h.Target.Of(data), []byte("://"))
	if !ok || !EqualFold(scheme, "http") && !EqualFold(scheme, "https") {
		return ErrTargetForm
	}
	h.Host = Span{h.Target.To - len(rest), h.Target.To}
	if i := bytes.IndexAny(rest, "/?"); i >= 0 {
		h.Host.To = h.Host.From + i
	}
	if !validHost(h.Host.Of(data)) {
		return ErrHost
	}
	h.Path.From = h.Host.To
	return nil
}

func validEscapes(p []byte) bool {
	for i, b := range p {
		if b == '%' && (i+2 >= len(p) || unhex(p[i+1]) < 0 || unhex(p[i+2]) < 0) {
			return false
		}
	}
	return true
}

// AppendUnescaped decodes the path of a request that has been parsed.
func AppendUnescaped(dst, path []byte) []byte {
	for i := 0; i < len(path); i++ {
		b := path[i]
		if b == '%' {
			b = byte(unhex(path[i+1])<<4 | unhex(path[i+2]))
			i += 2
		}
		dst = append(dst, b)
	}
	return dst
}

// validHostField also admits a port alone, and what clients of a Unix socket send: nothing, or its path.
func validHostField(p []byte) bool {
	if len(p) > 0 && p[0] == ':' {
		return skipDigits(p, 1) == len(p)
	}
	if len(p) == 0 || p[0] != '/' {
		return hostLength(p) == len(p)
	}
	for name := range bytes.SplitSeq(p, []byte("/")) {
		if skip(name, 0, hostByte) < len(name) || string(name) == ".." {
			return false
		}
	}
	return true
}

// validHost reports whether p is a name or an address, then perhaps a port.
func validHost(p []byte) bool { return len(p) > 0 && hostLength(p) == len(p) }

// hostLength returns how much of the start of p is a valid host.
func hostLength(p []byte) int {
	end := skip(p, 0, hostByte)
	if end == 0 {
		end = bracketedAddr(p)
	}
	if end > 0 && end < len(p) && p[end] == ':' {
		end = skipDigits(p, end+1)
	}
	return end
}

// bracketedAddr returns the length of the [IPv6 address] that p begins with, or 0.
// Only its alphabet is checked: netip would allocate for every request.
func bracketedAddr(p []byte) int {
	if len(p) == 0 || p[0] != '[' {
		return 0
	}
	end := bytes.IndexByte(p, ']')
	if end < 0 {
		return 0
	}
	addr, zone, _ := bytes.Cut(p[1:end], []byte("%"))
	for _, b := range addr {
		if b != ':' && b != '.' && unhex(b) < 0 {
			return 0
		}
	}
	if bytes.Count(addr, []byte(":")) < 2 || skip(zone, 0, hostByte) < len(zone) {
		return 0
	}
	return end + 1
}
