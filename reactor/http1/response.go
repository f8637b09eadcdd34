package http1

import (
	"fmt"
	"math"
	"net"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A Response is the reply to one request. Its methods must be called on the
// loop's goroutine, and none of them blocks.
//
// It must not be used after its handler returns, unless Defer was called. A
// deferred Response lasts until End, Abort, Upgrade or the loss of the client,
// and is safe to keep: from then on its methods do nothing, and those that can
// fail return [net.ErrClosed].
type Response struct{ x *exchange }

// open returns the exchange while its reply can still be added to.
func (w *Response) open() *exchange {
	if w.x == nil || w.x.reply.ended() {
		return nil
	}
	return w.x
}

// use is open for an exported method, whose caller may be on the wrong goroutine.
func (w *Response) use(method string) *exchange {
	x := w.x
	if x == nil {
		return nil
	}
	if x.loop.CheckGoroutine(method); x.reply.ended() {
		return nil
	}
	return x
}

// draft returns the reply while its status and headers can still change.
func (w *Response) draft(method string) *reply {
	if x := w.use(method); x != nil && x.reply.life == drafting {
		return &x.reply
	}
	return nil
}

// SetStatus sets the status, which is 200 otherwise. It panics unless code is
// from 200 to 999. Like the headers, the status can change until Flush.
func (w *Response) SetStatus(code int) {
	checkStatus(code)
	if r := w.draft("http1.Response.SetStatus"); r != nil {
		r.status = code
	}
}

func checkStatus(code int) {
	if code < 200 || code > 999 {
		panic(fmt.Sprintf("http1: %d is not a final status", code))
	}
}

// SetHeader gives a header its only value. Control characters in the value
// become spaces, so it cannot split the reply. An invalid name panics.
//
// The server adds Date, the framing, and for a body with no Content-Type
// "text/plain; charset=utf-8"; set Date or Content-Type to "" to leave it out.
// Transfer-Encoding is ignored. "Connection: close" closes the connection after
// the reply. Content-Length, if set, is enforced, and lets a stream go unchunked.
func (w *Response) SetHeader(name, value string) {
	if r := w.draft("http1.Response.SetHeader"); r != nil {
		r.header = r.header.Remove(name)
		r.addHeader(name, value)
	}
}

// AddHeader is SetHeader, but keeps the header's earlier values.
func (w *Response) AddHeader(name, value string) {
	if r := w.draft("http1.Response.AddHeader"); r != nil {
		r.addHeader(name, value)
	}
}

// AddTrailer adds a field to follow the body, which makes the reply chunked.
// A reply with a Content-Length, or to HTTP/1.0, has no place for one.
func (w *Response) AddTrailer(name, value string) {
	if x := w.use("http1.Response.AddTrailer"); x != nil {
		x.reply.trailers = appendField(x.reply.trailers, name, value)
	}
}

// Write adds a copy of p to the body. The body is held until the reply ends, and
// sent with its length, unless Flush is called or a deferred reply reaches 64 KiB.
// What is held must fit in the listener's MaxQueued.
// A reply to HEAD has the headers that GET would have, and no body.
//
// Write returns [http.ErrBodyNotAllowed] for status 204, 205 or 304, and
// [http.ErrContentLength] for bytes past the Content-Length that was set.
func (w *Response) Write(p []byte) (int, error) { return write(w, p) }

// WriteString is Write for a string.
func (w *Response) WriteString(s string) (int, error) { return write(w, s) }

func write[T message.Text](w *Response, p T) (int, error) {
	x := w.use("http1.Response.Write")
	if x == nil {
		return 0, net.ErrClosed
	}
	r := &x.reply
	if err := r.admit(int64(len(p))); err != nil {
		return 0, err
	}
	switch {
	case r.life == sending:
		if err := sendBody(x, p); err != nil {
			return 0, err
		}
	case (r.deferred || r.life == flushed) && x.overflows(len(p)):
		x.conn.abort(reactor.ErrQueueFull)
		return 0, reactor.ErrQueueFull
	default:
		r.body = append(x.conn.srv.pool.grow(r.body, len(p)), p...)
	}
	if r.deferred || r.framing != whole {
		x.wrote()
	}
	return len(p), nil
}

// Flush starts a stream: it sends the status, the headers and the body so far,
// and from then on each Write is sent as it is made. For a HEAD request that
// completes the reply, and OnAbort gets [http.ErrBodyNotAllowed].
func (w *Response) Flush() {
	if r := w.draft("http1.Response.Flush"); r != nil {
		r.flush()
		w.x.conn.advance()
	}
}

// Defer keeps the reply open after the handler returns; End must then be called.
// Replies to pipelined requests still leave in the order of the requests.
func (w *Response) Defer() {
	if x := w.use("http1.Response.Defer"); x != nil {
		x.reply.deferred, x.handleKept = true, true
	}
}

// End completes the reply. If the body is shorter than the Content-Length that
// was set, the connection closes after it, so that the client can tell.
func (w *Response) End() {
	if x := w.use("http1.Response.End"); x != nil {
		x.reply.end()
		x.settle()
	}
}

// Abort gives up on the reply. The client gets 500 if none of it has been sent;
// otherwise the connection closes so that the client sees it is incomplete.
func (w *Response) Abort() {
	if x := w.use("http1.Response.Abort"); x != nil {
		x.fail(errHandler)
		x.settle()
	}
}

// settle follows the end of a reply. Inside the handler there is nothing to do,
// since the same follows its return.
func (x *exchange) settle() {
	if !x.running {
		x.release()
		x.conn.advance()
	}
}

// Full reports whether the client is behind, or the reply is over. A stream
// should then stop writing until OnDrain: if it goes on, the connection is
// aborted at the listener's MaxQueued.
func (w *Response) Full() bool {
	x := w.use("http1.Response.Full")
	return x == nil || x.checkFull()
}

// Queued returns how many bytes of output are waiting for the client: what this
// reply has gathered, and what its connection has yet to give to the kernel.
// It is 0 once the reply is over.
func (w *Response) Queued() int {
	x := w.use("http1.Response.Queued")
	if x == nil {
		return 0
	}
	return int(min(x.reply.gathered(), math.MaxInt32)) + x.conn.rc.Queued()
}

// OnDrain has fn called whenever a deferred reply stops being Full.
func (w *Response) OnDrain(fn func()) {
	if x := w.use("http1.Response.OnDrain"); x != nil {
		x.ensureHooks().onDrain = fn
		x.offerDrain()
	}
}

// OnAbort has fn called, at most once, if the reply becomes impossible before it
// has ended: the client has gone ([ErrClientGone]), its streamed body was
// refused, or a callback panicked. The Response and Request are over by then.
//
// A client that has only finished sending still gets its reply. One that has
// closed its socket is told apart within a second, or at the next Write. In the
// middle of a body that is not chunked there is no telling, and the client counts
// as gone if nothing is written in the 3 s after it finished sending.
func (w *Response) OnAbort(fn func(cause error)) {
	if x := w.use("http1.Response.OnAbort"); x != nil {
		x.ensureHooks().onAbort = fn
	}
}

// OnShutdown has fn called when the loop is shutting down and a deferred reply
// is still open. A stream with no end of its own should End there.
func (w *Response) OnShutdown(fn func()) {
	if x := w.use("http1.Response.OnShutdown"); x != nil {
		x.ensureHooks().onShutdown = fn
		if x.conn.stopping() && !x.running {
			x.announceShutdown()
		}
	}
}
