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
	// A handler does not count while it waits for its request's body. It stops counting for good once it has flushed,
	// has had to wait for a slow reader, or has hijacked its connection. So open streams keep no other request out.
	MaxRunning int

	// MaxWaiting is how many more may wait for their turn. Default 16,384; 503.
	MaxWaiting int

	// WaitTimeout is how long a request waits for its turn. Default 10 s; 503.
	WaitTimeout time.Duration
}

// Adapt returns a Handler that runs h off the loop, on a goroutine for each request, so that h may block.
// h can be a router of net/http, or a gRPC server. Servers on several loops can share the result, and then share its
// limits. A nil cfg means the defaults.
//
// h gets what net/http would give it. The ResponseWriter is an [http.Flusher], an [http.CloseNotifier] and, over
// HTTP/1, an [http.Hijacker]. It does all that [http.ResponseController] asks, and is always full duplex.
// The request's context has the values of [Request.SetValue], and ends when the client has gone. Headers that were set
// on the [Response] beforehand are in the writer's Header. A shutdown waits for h within its grace.
//
// The request's Body is streamed behind a route or other [Streaming] handler, for a gRPC call, and when
// [Config.StreamBody] says so. Otherwise h runs when the whole body has arrived. Any client can say that its request
// is a gRPC call, so [Config.MaxBody] still applies to a body that is streamed for that reason alone, unless h is
// a *grpc.Server or has begun a gRPC reply.
//
// A reply to HEAD is complete at the first Flush, or after 32 KiB of body. The context then ends, and Write returns
// [http.ErrBodyNotAllowed].
func Adapt(h http.Handler, cfg *AdapterConfig) Handler {
	var limits AdapterConfig
	if cfg != nil {
		limits = *cfg
	}
	resolve(&limits.MaxRunning, 1<<10, math.MaxInt32)
	resolve(&limits.MaxWaiting, 16<<10, math.MaxInt32)
	resolve(&limits.WaitTimeout, 10*time.Second, never)
	a := adapter.New(h, adapter.Limits(limits))
	_, isGRPC := h.(interface{ GracefulStop() }) // That is a method of *grpc.Server.
	return relaying(func(w *Response, _ *Request) {
		x := w.handle().Use("http1.Adapt's Handler")
		if x == nil {
			return
		}
		if isGRPC {
			x.ConfirmCall()
		}
		reactor.Attribute(x.Loop(), h)
		a.Serve(x)
	}).serve
}

// ConnValue takes the context of a request that [Adapt] serves, and returns what [reactor.Conn.Value] was when the
// request was given to the adapter.
func ConnValue(ctx context.Context) any { return adapter.ConnValue(ctx) }
