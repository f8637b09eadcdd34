// Package httpstats carries the numbers of a loop's HTTP servers and proxies to its inspector.
//
// Only the loop's goroutine writes them. Any goroutine may read them, and a reader never makes the loop wait.
// Without an inspector the [Recorder] is nil, and so is each [Upstream]. Writing to either then does nothing.
package httpstats

import (
	"context"
	"sync/atomic"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A Recorder holds one loop's numbers. The zero value is ready to use.
type Recorder struct {
	routes    table[routeCounters]
	upstreams table[upstreamCounters]
}

// A Reader is a tracer that shows a Recorder. One that shows none returns nil.
type Reader interface{ HTTPStats() *Recorder }

// Of returns the Recorder of l, or nil if l has no inspector.
func Of(l seam.Loop) *Recorder { return Among(seam.Inside(l).Tracers()) }

// Among returns the Recorder that a loop's tracers share, or nil if none shows one.
func Among(tracers []seam.Tracer) *Recorder {
	for _, t := range tracers {
		if reader, ok := t.(Reader); ok && reader.HTTPStats() != nil {
			return reader.HTTPStats()
		}
	}
	return nil
}

type exemptKey struct{}

// WithExemption returns the context for a net/http handler, which may turn out to be the inspector's
// own page. If it is, exempt becomes true, and the server must not record that exchange.
func WithExemption(ctx context.Context, exempt *atomic.Bool) context.Context {
	return context.WithValue(ctx, exemptKey{}, exempt)
}

// Exempt keeps the request that has ctx out of the numbers. Any goroutine may call it.
func Exempt(ctx context.Context) {
	if exempt, ok := ctx.Value(exemptKey{}).(*atomic.Bool); ok {
		exempt.Store(true)
	}
}
