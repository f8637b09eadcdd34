package httpwire

import (
	"bytes"
	"iter"
)

// The line endings that a head has used.
const (
	crLF uint8 = 1 << iota
	bareLF
)

// A FieldScanner validates the field lines of a header or trailer section. It
// is given the same bytes again as more arrive, and looks at each one once.
type FieldScanner struct {
	Pos  int  // the next byte to look at
	Done bool // the empty line has been seen, and Pos is past it

	endings uint8
	line    int // where the current line begins
	colon   int // just past that line's colon; 0 until it has been seen
}

// Begin says where the first field line starts.
func (s *FieldScanner) Begin(at int) { s.line, s.Pos = at, at }

// End returns where the field lines end, before the empty line, once Done is set.
func (s *FieldScanner) End() int { return s.line }

// MixedEndings reports whether some lines ended with CR LF and others with a bare
// LF. A proxy that knows only CR LF would read such a head differently.
func (s *FieldScanner) MixedEndings() bool { return s.endings == crLF|bareLF }

// Next returns the next field, with the blanks around its value. The name is nil
// when data runs out, and at the empty line.
func (s *FieldScanner) Next(data []byte) (name, value []byte, err *Error) {
	if s.colon == 0 {
		s.Pos = skip(data, s.Pos, tokenByte)
		if s.Pos == len(data) {
			return nil, nil, nil
		}
		if data[s.Pos] != ':' || s.Pos == s.line {
			return nil, nil, s.notAField(data)
		}
		s.Pos++
		s.colon = s.Pos
	}
	end := skipValue(data, s.Pos)
	s.Pos = end
	size, err := s.LineEnd(data[end:], ErrFieldValue)
	if size == 0 {
		return nil, nil, err
	}
	name, value = data[s.line:s.colon-1], data[s.colon:end]
	s.line, s.colon, s.Pos = end+size, 0, end+size
	return name, value, nil
}

// notAField handles a line with no name and colon, which only the last may be.
func (s *FieldScanner) notAField(data []byte) *Error {
	switch {
	case s.Pos > s.line:
		return ErrFieldName
	case isBlank(data[s.Pos]):
		return ErrFolded
	}
	size, err := s.LineEnd(data[s.Pos:], ErrFieldName)
	s.Pos, s.Done = s.Pos+size, size > 0
	return err
}

// LineEnd returns the size of the CR LF or bare LF that p begins with, and notes
// which it was. With 0 and no error, it is too soon to tell. The error is other if
// p begins with neither of those bytes.
func (s *FieldScanner) LineEnd(p []byte, other *Error) (int, *Error) {
	if len(p) > 0 && p[0] == '\n' {
		s.endings |= bareLF
		return 1, nil
	}
	if ok, err := lineEnds(p, other); !ok {
		return 0, err
	}
	s.endings |= crLF
	return 2, nil
}

// lineEnds reports whether p begins with CR LF. With no error, it is too soon to
// tell. The error is other if p begins with neither of those bytes.
func lineEnds(p []byte, other *Error) (bool, *Error) {
	switch {
	case len(p) >= 2 && p[0] == '\r' && p[1] == '\n':
		return true, nil
	case len(p) == 0 || len(p) == 1 && p[0] == '\r':
		return false, nil
	case p[0] == '\r' || p[0] == '\n':
		return false, ErrLineEnding
	}
	return false, other
}

// Fields are field lines that are known to be valid, each with its CR LF or bare
// LF. Looking fields up on demand spares every message the cost of an index.
type Fields []byte

// Cut splits the first field off s, which must not be empty.
func (s Fields) Cut() (name, value []byte, rest Fields) {
	colon, end := bytes.IndexByte(s, ':'), bytes.IndexByte(s, '\n')
	if rest = s[end+1:]; s[end-1] == '\r' {
		end--
	}
	return s[:colon], TrimBlanks(s[colon+1 : end]), rest
}

// Remove takes every line of a field out of s, in place.
func (s Fields) Remove(name string) Fields {
	kept := s[:0]
	for len(s) > 0 {
		other, _, rest := s.Cut()
		if !EqualFold(other, name) {
			kept = append(kept, s[:len(s)-len(rest)]...)
		}
		s = rest
	}
	return kept
}

// Find returns the first value of a field, and the lines after it.
func (s Fields) Find(name string) (value []byte, rest Fields, ok bool) {
	for len(s) > len(name) {
		if s[len(name)] == ':' && EqualFold(s[:len(name)], name) {
			// With a colon in name, the match could have run on into a value.
			if found, value, rest := s.Cut(); len(found) == len(name) {
				return value, rest, true
			}
		}
		s = s[bytes.IndexByte(s, '\n')+1:]
	}
	return nil, nil, false
}

// HasToken reports whether any line of a comma-separated field lists token.
func (s Fields) HasToken(name, token string) bool {
	for {
		value, rest, ok := s.Find(name)
		if !ok || ListHas(value, token) {
			return ok
		}
		s = rest
	}
}

// All yields a copy of each name and value.
func (s Fields) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for left := s; len(left) > 0; {
			name, value, rest := left.Cut()
			if !yield(string(name), string(value)) {
				return
			}
			left = rest
		}
	}
}

// CutItem splits the first member off a comma-separated list.
func CutItem(list []byte) (item, rest []byte, more bool) {
	if i := bytes.IndexByte(list, ','); i >= 0 {
		return TrimBlanks(list[:i]), list[i+1:], true
	}
	return TrimBlanks(list), nil, false
}

// ListHas reports whether a comma-separated list has token, in any letter case.
func ListHas(list []byte, token string) bool {
	for more := true; more; {
		var item []byte
		if item, list, more = CutItem(list); EqualFold(item, token) {
			return true
		}
	}
	return false
}

// headerOnly lists the fields that frame, route, authorise or describe a message,
// and so have to be known before its body (RFC 9110, section 6.5.1).
var headerOnly = []byte("Transfer-Encoding, Content-Length, Trailer, TE, Connection, Proxy-Connection, Keep-Alive, " +
	"Host, Max-Forwards, Expect, Range, Cache-Control, Pragma, " +
	"Authorization, Proxy-Authorization, WWW-Authenticate, Proxy-Authenticate, Realm, " +
	"Content-Type, Content-Encoding, Content-Range")

// MayTrail reports whether a field may be sent as a trailer.
func MayTrail(name string) bool {
	isCondition := EqualFold(name[:min(len(name), len("If-"))], "If-")
	return !isCondition && !ListHas(headerOnly, name)
}
