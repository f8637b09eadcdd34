package message

import (
	"bytes"
	"iter"
	"strings"
)

// PathValues yields the name of each wildcard in a route's pattern, and the part of the escaped path that it stands for.
// They are worked out only now, so that a match costs nothing for them.
func (h *Head) PathValues(pattern string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		_, segments, _ := strings.Cut(pattern, "/")
		path := bytes.TrimPrefix(h.EscapedPath(), []byte("/"))
		for segment := range strings.SplitSeq(segments, "/") {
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
