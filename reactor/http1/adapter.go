package http1

import (
	"context"
	"math"
	"net/http"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/adapter"
)

// AdapterConfig bounds the work that [Adapt] starts. A zero field takes its
// default, and a negative one turns the limit off.
type AdapterConfig struct {
	// MaxRunning is how many requests the http.Handler works on at once. Default 1,024.
	// A handler does not count while it waits for its request's body, nor once it
	// has flushed, had to wait for a slow reader, or hijacked its connection.
	MaxRunning int

	// MaxWaiting is how many more may wait for their turn. Default 16,384; 503.
	MaxWaiting int

	// WaitTimeout is how long a request waits for its turn. Default 10 s; 503.
	WaitTimeout time.Duration
}

// Adapt returns a Handler that runs h off the loop, on a goroutine for each
// request, so that h may block. Servers on several loops can share the result,
// and then share its limits. A nil cfg means the defaults.
//
// h gets what net/http would give it. The ResponseWriter is an [http.Flusher], an
// [http.Hijacker] and an [http.CloseNotifier], does all that [http.ResponseController]
// asks, and is always full duplex. The request's context ends when the client has
// gone, and its Body is streamed if [Config.StreamBody] says so. A shutdown waits
// for h within its grace. Headers that were set on the [Response] beforehand are in
// the writer's Header, as if a middleware had set them.
//
// A reply to HEAD is complete at the first Flush, or after 32 KiB of body; the
// context then ends, and Write returns [http.ErrBodyNotAllowed].
func Adapt(h http.Handler, cfg *AdapterConfig) Handler {
	var limits AdapterConfig
	if cfg != nil {
		limits = *cfg
	}
	resolve(&limits.MaxRunning, 1<<10, math.MaxInt32)
	resolve(&limits.MaxWaiting, 16<<10, math.MaxInt32)
	resolve(&limits.WaitTimeout, 10*time.Second, never)
	a := adapter.New(h, adapter.Limits(limits))
	return relaying(func(w *Response, _ *Request) {
		if x := w.handle().Use("http1.Adapt's Handler"); x != nil {
			reactor.Attribute(x.Loop(), h)
			a.Serve(x)
		}
	}).serve
}

// ConnValue takes the context of a request that [Adapt] serves, and returns what [reactor.Conn.Value] was when the
// request was given to the adapter.
func ConnValue(ctx context.Context) any { return adapter.ConnValue(ctx) }
