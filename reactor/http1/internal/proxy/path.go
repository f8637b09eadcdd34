package proxy

import (
	"bytes"
	"errors"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A gateway routes a request by its path as it stands, while many servers first resolve dots, merge slashes or
// take a backslash for a slash. This file finds the paths for which the two could disagree.

var (
	errDotSegment   = errors.New(`the path must not have a "." or ".." segment`)
	errBackslash    = errors.New("a backslash in the path must be written as %5C")
	errAmbiguous    = errors.New("an escaped slash or a semicolon leaves it unclear which route the path is on")
	errEmptySegment = errors.New("the path has a segment with no name")
)

// pathOf returns a target without its query.
func pathOf(target []byte) []byte {
	if i := bytes.IndexByte(target, '?'); i >= 0 {
		return target[:i]
	}
	return target
}

// isOrdinaryPath reports whether a path needs no closer look, as nearly all do not.
func isOrdinaryPath(path []byte) bool {
	var before byte
	for _, b := range path {
		if b == '%' || b == '\\' || b == ';' || before == '/' && b <= '/' {
			return false
		}
		before = b
	}
	return true
}

// checkPath returns why an upstream might serve another path than this one, or nil. It reads the path as the most
// lenient servers do. An escaped slash inside a segment is no fault, and nor is a plain double slash.
func checkPath(path []byte, keepSlashes bool) error {
	if bytes.IndexByte(path, '\\') >= 0 {
		return errBackslash
	}
	for first, rest := true, bytes.TrimPrefix(path, []byte("/")); len(rest) > 0; {
		var s segment
		s, rest = cutSegment(rest)
		switch {
		case s.named:
			first = false
		case s.dots == 1 || s.dots == 2:
			return errDotSegment
		case s.dots > 0:
			first = false
		case !keepSlashes && len(rest) > 0 && (s.hasParameter || first && s.escapedEnd):
			return errEmptySegment
		}
	}
	return nil
}

// A segment describes the text between two slashes.
type segment struct {
	dots         int  // in its name
	named        bool // its name has more than dots and blanks, which Windows drops
	hasParameter bool // something follows its name, such as the ";a=b" that Java's servers drop
	escapedEnd   bool // the slash or backslash after it is escaped
}

// cutSegment takes the first segment off path, together with the slash after it, however that is spelled.
func cutSegment(path []byte) (s segment, rest []byte) {
	for len(path) > 0 {
		b, size := path[0], 1
		if b == '%' && len(path) > 2 && message.ValidEscapes(path[:3]) {
			b, size = byte(message.Unhex(path[1])<<4|message.Unhex(path[2])), 3
		}
		path = path[size:]
		switch {
		case b == '/' || b == '\\':
			s.escapedEnd = size > 1
			return s, path
		case s.hasParameter:
		case b == ';' || b == 0:
			s.hasParameter = true
		case b == '.':
			s.dots++
		case b > ' ':
			s.named = true
		}
	}
	return s, nil
}

// mergeSlashes returns target with each run of slashes in its path made one, or nil if it has no such run.
// The two slashes of a URL inside the path, as in /fetch/https://example.com, are left alone.
func mergeSlashes(target []byte) []byte {
	path := pathOf(target)
	if !bytes.Contains(path, []byte("//")) {
		return nil
	}
	merged := make([]byte, 0, len(target))
	for _, b := range path {
		if b != '/' || !bytes.HasSuffix(merged, []byte("/")) || bytes.HasSuffix(merged, []byte(":/")) {
			merged = append(merged, b)
		}
	}
	if len(merged) == len(path) {
		return nil
	}
	return append(merged, target[len(path):]...)
}
