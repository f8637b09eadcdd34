package route

import (
	"bytes"
	"encoding/hex"
	"path"
)

// clean removes dot segments and doubled slashes from a path that begins with a slash, and keeps a last slash.
// The result is shorter than p, or else it is p.
func clean(p []byte) []byte {
	for i := 1; i < len(p); i++ {
		if p[i-1] != '/' || p[i] != '/' && p[i] != '.' {
			continue
		}
		if segment, _ := cutSegment(p[i-1:]); len(segment) > 0 && !isDots(segment) {
			continue
		}
		cleaned := []byte(path.Clean(string(p)))
		if p[len(p)-1] == '/' && len(cleaned) > 1 {
			cleaned = append(cleaned, '/')
		}
		return cleaned
	}
	return p
}

func isDots(segment []byte) bool { return string(segment) == "." || string(segment) == ".." }

// hidesDotSegment reports whether a clean path has a dot segment after all, for a reader who decodes it first.
// Servers on Windows take a backslash for a slash.
func hidesDotSegment(escaped []byte) bool {
	if bytes.IndexByte(escaped, '%') < 0 {
		return false
	}
	length, dots := 0, 0 // of the segment so far
	for rest := escaped; ; {
		c := byte('/')
		isEnd := len(rest) == 0
		if !isEnd {
			c, rest = cutByte(rest)
		}
		switch {
		case c == '.':
			length, dots = length+1, dots+1
		case c != '/' && c != '\\':
			length++
		case length == dots && (dots == 1 || dots == 2):
			return true
		case isEnd:
			return false
		default:
			length, dots = 0, 0
		}
	}
}

// cutSegment splits a path that begins with a slash before its next one.
func cutSegment(p []byte) (segment, rest []byte) {
	p = p[1:]
	if i := bytes.IndexByte(p, '/'); i >= 0 {
		return p[:i], p[i:]
	}
	return p, nil
}

// cutByte decodes the first byte of p.
func cutByte(p []byte) (c byte, rest []byte) {
	if p[0] == '%' && len(p) >= 3 {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], p[1:3]); err == nil {
			return decoded[0], p[3:]
		}
	}
	return p[0], p[1:]
}

func appendUnescaped(dst, p []byte) []byte {
	for len(p) > 0 {
		var c byte
		c, p = cutByte(p)
		dst = append(dst, c)
	}
	return dst
}

// appendHostName appends a host in the form in which hosts are compared: in lower case, and with no brackets.
func appendHostName(dst, host []byte) []byte {
	for _, c := range host {
		switch {
		case 'A' <= c && c <= 'Z':
			dst = append(dst, c-'A'+'a')
		case c != '[' && c != ']':
			dst = append(dst, c)
		}
	}
	return dst
}
