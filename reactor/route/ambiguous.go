package route

import (
	"bytes"
	"strings"
)

// isAmbiguous reports whether a lenient server behind a proxy would take the path, which has matched found, for one
// on another route that is at least as specific. /admin%2Fx matches "/", and yet is /admin/x to many servers.
func (m *Mux) isAmbiguous(found *route, method, hostAndPort, path []byte) bool {
	if bytes.IndexByte(path, '%') < 0 && bytes.IndexByte(path, ';') < 0 {
		return false
	}
	for _, dropParameters := range [...]bool{false, true} {
		lenient := readLeniently(path, dropParameters)
		if bytes.Equal(lenient, path) {
			continue
		}
		v := m.decide(method, hostAndPort, lenient)
		if v.location != "" {
			v = m.decide(method, hostAndPort, []byte(v.location))
		}
		if other := v.route; other != nil && other != found && (other.host != found.host || other.narrowness() >= found.narrowness()) {
			return true
		}
	}
	return false
}

func (p *pattern) narrowness() int { return strings.Count(p.shape.kinds, string(literal)) }

// readLeniently returns path with each escaped slash or backslash as a slash, and perhaps without its parameters.
func readLeniently(path []byte, dropParameters bool) (lenient []byte) {
	for inParameter := false; len(path) > 0; {
		c, rest := cutByte(path)
		switch {
		case c == '/' || c == '\\':
			lenient, inParameter = append(lenient, '/'), false
		case c == ';' && dropParameters:
			inParameter = true
		case !inParameter:
			lenient = append(lenient, path[:len(path)-len(rest)]...)
		}
		path = rest
	}
	return lenient
}
