package message

import (
	"bytes"
	"fmt"
	"iter"
	"strings"
)

// Fields are field lines that are known to be valid, each with its CR LF or bare
// LF. Looking fields up on demand spares every message the cost of an index.
type Fields []byte

// Cut splits the first field off s, which must not be empty.
func (s Fields) Cut() (name, value []byte, rest Fields) {
	colon, end := bytes.IndexByte(s, ':'), bytes.IndexByte(s, '\n')
	rest = s[end+1:]
	if s[end-1] == '\r' {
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
		item, list, more = CutItem(list)
		if EqualFold(item, token) {
			return true
		}
	}
	return false
}

// AppendField adds a field line to dst. The name must be a token. Control
// characters in the value become spaces, so that it cannot split a message.
func AppendField[N, V Text](dst []byte, name N, value V) []byte {
	dst = append(append(dst, name...), ": "...)
	start := len(dst)
	dst = append(dst, value...)
	for i := SkipValue(dst, start); i < len(dst); i = SkipValue(dst, i) {
		dst[i] = ' '
	}
	return append(dst, "\r\n"...)
}

// AppendUserField is [AppendField] for a name that the program chose. It panics if that is not a valid name.
func AppendUserField(dst []byte, name, value string) []byte {
	if !IsToken(name) {
		panic(fmt.Sprintf("http1: %q is not a valid header name", strings.Clone(name)))
	}
	return AppendField(dst, name, value)
}
