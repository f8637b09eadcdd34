package message

import "bytes"

// ValidEscapes reports whether two hexadecimal digits follow each % in p.
func ValidEscapes(p []byte) bool {
	for i, b := range p {
		if b == '%' && (i+2 >= len(p) || Unhex(p[i+1]) < 0 || Unhex(p[i+2]) < 0) {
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
			b = byte(Unhex(path[i+1])<<4 | Unhex(path[i+2]))
			i += 2
		}
		dst = append(dst, b)
	}
	return dst
}

// ValidHostField also admits a port alone, and what clients of a Unix socket send: nothing, or its path.
func ValidHostField(p []byte) bool {
	if len(p) > 0 && p[0] == ':' {
		return SkipDigits(p, 1) == len(p)
	}
	if len(p) == 0 || p[0] != '/' {
		return hostLength(p) == len(p)
	}
	for name := range bytes.SplitSeq(p, []byte("/")) {
		if Skip(name, 0, HostByte) < len(name) || string(name) == ".." {
			return false
		}
	}
	return true
}

// ValidHost reports whether p is a name or an address, then perhaps a port.
func ValidHost(p []byte) bool { return len(p) > 0 && hostLength(p) == len(p) }

// hostLength returns how much of the start of p is a valid host.
func hostLength(p []byte) int {
	end := Skip(p, 0, HostByte)
	if end == 0 {
		end = bracketedAddr(p)
	}
	if end > 0 && end < len(p) && p[end] == ':' {
		end = SkipDigits(p, end+1)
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
		if b != ':' && b != '.' && Unhex(b) < 0 {
			return 0
		}
	}
	if bytes.Count(addr, []byte(":")) < 2 || Skip(zone, 0, HostByte) < len(zone) {
		return 0
	}
	return end + 1
}
