// Package routing is what package route needs of http1 beyond its exported names.
package routing

import (
	"reflect"
	"slices"
)

// A Request is an *http1.Request, which this package cannot name.
type Request interface{ Target() string }

// Package http1 sets these.
var (
	// Peek returns the parts of a request that routes match, without copying them. They are valid until the running
	// callback returns. The path is empty if the target is a whole URL that has none.
	Peek func(r Request) (method, host, escapedPath []byte)
	// SetPattern says which route has matched r.
	SetPattern func(r Request, pattern string)
)

var streamingCode []uintptr

// MarkStreaming says that all handlers with the same code as handler are like those of http1.Streaming.
// It is for a package's init function.
func MarkStreaming[Handler any](handler Handler) {
	streamingCode = append(streamingCode, reflect.ValueOf(handler).Pointer())
}

// IsStreaming reports whether code has been marked.
func IsStreaming(code uintptr) bool { return slices.Contains(streamingCode, code) }

// Ambiguous is the key of a request's value. A router sets it if a server that reads %2F as a slash, or drops
// ";a=b" from a segment, would find the path on a narrower route than the one that has matched.
type Ambiguous struct{}
