package http1

import (
	"reflect"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/internal/routing"
)

// A Handler answers a request. It runs on the loop, so it must not block, and it runs when the whole request has
// arrived, unless it was made by [Streaming]. The reply is sent when it returns, unless it has called
// [Response.Defer]. If it panics, the client gets 500 and the loop's error handler a [*reactor.PanicError].
type Handler func(*Response, *Request)

// Streaming returns a Handler that runs h as soon as a request's header is in, without waiting for its body.
//
// h can take the body piece by piece, with [Request.NextPiece] or [Request.OnBody]. Or it can pass the request on
// with [Response.Continue], which first gathers the body if the next handler needs it whole. That is how middleware
// is written: it can refuse an upload before it is sent, and uploads still stream to a proxy behind it.
func Streaming(h Handler) Handler { return streaming(h).serve }

// A Handler is only a function, so the server tells these two kinds from the rest by their code.

// A streaming handler runs before the body has arrived.
type streaming Handler

func (h streaming) serve(w *Response, r *Request) {
	if x := w.handle().Open(); x != nil {
		reactor.Attribute(x.Loop(), h)
	}
	h(w, r)
}

// A relaying handler passes requests on, as the proxy and the adapter do, and can take a body either way.
type relaying Handler

func (h relaying) serve(w *Response, r *Request) { streaming(h).serve(w, r) }

func codeOf(h Handler) uintptr { return reflect.ValueOf(h).Pointer() }

var streamingCode, relayingCode = codeOf(streaming(nil).serve), codeOf(relaying(nil).serve)

func (h Handler) isStreaming() bool {
	return codeOf(h) == streamingCode || routing.IsStreaming(codeOf(h))
}

func (h Handler) isRelaying() bool { return codeOf(h) == relayingCode || codeOf(h) == proxyCode }

// Continue passes the request on to next, now or after a wait, just as if the server had called next itself.
// So the reply ends when next returns, unless next defers it, and a panic gives 500. If the body is still to come and
// next needs it whole, next runs when it has arrived. Continue does nothing if the client has left.
//
// A handler that waits before it continues must have called [Response.Defer], or be made by [Async].
func (w *Response) Continue(next Handler) {
	x := w.handle().Use("http1.Response.Continue")
	if x == nil {
		return
	}
	x.PassOn()
	if x.MayGather() && !next.isStreaming() && !next.isRelaying() {
		x.Gather(next.serve)
	} else {
		x.Continue(next.serve)
	}
}

func (h Handler) serve(handle *exchange.Handle) {
	streaming(h).serve((*Response)(handle), (*Request)(handle))
}

func init() {
	routing.Peek = func(r routing.Request) (method, host, escapedPath []byte) {
		head := r.(*Request).head()
		return head.Method, head.Authority(), head.EscapedPath()
	}
	routing.SetPattern = func(r routing.Request, pattern string) {
		if x := r.(*Request).handle().Open(); x != nil {
			x.SetPattern(pattern)
		}
	}
}
