package http1

import (
	"context"
	"math"
	"net/http"
	"time"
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
	a := &adapter{handler: h, room: newRoom(limits)}
	return a.serve
}

type connValueKey struct{}

// ConnValue takes the context of a request that [Adapt] or [Config.HTTP2] serves,
// and returns what [reactor.Conn.Value] was when the request, or with HTTP/2 the
// connection, was handed over.
func ConnValue(ctx context.Context) any { return ctx.Value(connValueKey{}) }

type adapter struct {
	handler http.Handler
	room    *room
}

func (a *adapter) serve(w *Response, _ *Request) {
	x := w.open()
	if x == nil {
		return
	}
	if string(x.head.Target.Of(x.raw)) == "*" { // It asks about the server, and no handler.
		w.End()
		return
	}
	seat := a.room.enter()
	if seat == nil {
		x.turnAway(errCrowded)
		return
	}
	// A pipeline would otherwise fill every place with replies that only wait their turn.
	x.alone, x.mayHijack = true, true
	go a.run(newBridge(x, seat))
}

// turnAway answers with an error, and keeps the connection.
func (x *exchange) turnAway(why *refusal) {
	x.fail(why)
	x.settle()
}

func (a *adapter) run(b *bridge) {
	last := func(x *exchange) { x.turnAway(errHandler) } // unless the handler returns
	defer func() {
		if v := recover(); v != nil {
			last = b.panicked(v)
		}
		b.end(last)
	}()
	if !b.seat.await(b.alive.Done()) {
		last = func(x *exchange) { x.turnAway(errNoTurn) }
		return
	}
	last = b.serve(a.handler)
}
