package http1

import (
	"fmt"
	"net"
	"os"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A Response is the reply to one request. Its methods must be called on the loop's goroutine, and none of them blocks.
//
// The reply ends when its handler returns, unless Defer was called. Using it after that is a mistake: the call does
// nothing, and is reported to the loop's error handler. A deferred reply lasts until End, Abort, Upgrade or the loss of
// the client, and is safe to keep. From then on its methods do nothing, and those that can fail return [net.ErrClosed].
type Response exchange.Handle

func (w *Response) handle() *exchange.Handle { return (*exchange.Handle)(w) }

// SetStatus sets the status, which is 200 otherwise. It panics unless code is from 200 to 999.
// Like the headers, the status can change until Flush.
func (w *Response) SetStatus(code int) {
	exchange.CheckStatus(code)
	if x := w.handle().Use("http1.Response.SetStatus"); x != nil {
		x.SetStatus(code)
	}
}

// SetHeader gives a header its only value. Control characters in the value become spaces, so it cannot split the
// reply. An invalid name panics.
//
// The server adds Date, the framing, and for a body with no Content-Type "text/plain; charset=utf-8".
// Set Date or Content-Type to "" to leave it out. Content-Length, if set, is enforced, and lets a stream go unchunked.
// Transfer-Encoding is ignored. "Connection: close" closes an HTTP/1 connection after the reply.
func (w *Response) SetHeader(name, value string) {
	if x := w.handle().Use("http1.Response.SetHeader"); x != nil {
		x.RemoveHeader(name)
		x.AddHeader(name, value)
	}
}

// AddHeader is SetHeader, but keeps the header's earlier values.
func (w *Response) AddHeader(name, value string) {
	if x := w.handle().Use("http1.Response.AddHeader"); x != nil {
		x.AddHeader(name, value)
	}
}

// AddTrailer adds a field to follow the body. A field that RFC 9110 allows only as a header, such as Content-Type, is
// left out. HTTP/1.0 has no place for trailers, and nor has an HTTP/1.1 reply whose Content-Length was set.
func (w *Response) AddTrailer(name, value string) {
	if x := w.handle().Use("http1.Response.AddTrailer"); x != nil {
		x.AddTrailer(name, value)
	}
}

// Write adds a copy of p to the body. The body is held until the reply ends, and sent with its length, unless Flush is
// called or a deferred reply reaches 64 KiB. What is held must fit in the listener's MaxQueued.
// A reply to HEAD has the headers that GET would have, and no body.
//
// Write returns [net/http.ErrBodyNotAllowed] for status 204, 205 or 304, and [net/http.ErrContentLength] for bytes
// past the Content-Length that was set.
func (w *Response) Write(p []byte) (int, error) {
	if x := w.handle().Use("http1.Response.Write"); x != nil {
		return x.Write(p)
	}
	return 0, net.ErrClosed
}

// WriteString is Write for a string. A string of 2 KiB or more is not copied, so many replies can share it.
func (w *Response) WriteString(s string) (int, error) {
	if x := w.handle().Use("http1.Response.Write"); x != nil {
		return x.WriteString(s)
	}
	return 0, net.ErrClosed
}

// SendFile adds n bytes of f, from offset, to the body, in order with what is written and by the same rules.
// The loop never waits for the disk, and a file that changes or ends early cuts the reply off.
// Set Content-Length, or a large range in a deferred reply is sent without a length.
//
// Unless SendFile returns an error, done runs once, later, when f is no longer needed. It gets nil if the range was
// sent, or was not wanted as for HEAD. It may be nil.
func (w *Response) SendFile(f *os.File, offset, n int64, done func(error)) error {
	x := w.handle().Use("http1.Response.SendFile")
	switch {
	case x == nil:
		return net.ErrClosed
	case f == nil || offset < 0 || n < 0:
		return fmt.Errorf("http1: SendFile needs a file and a range that is not negative: %w", os.ErrInvalid)
	}
	return x.SendFile(f, offset, n, done)
}

// Flush starts a stream: it sends the status, the headers and the body so far, and from then on each Write is sent as
// it is made. For a HEAD request that completes the reply, and OnAbort gets [net/http.ErrBodyNotAllowed].
func (w *Response) Flush() {
	if x := w.handle().Use("http1.Response.Flush"); x != nil {
		x.Flush()
	}
}

// Defer keeps the reply open after the handler returns. End must then be called.
// Replies to pipelined requests still leave in the order of the requests.
func (w *Response) Defer() {
	if x := w.handle().Use("http1.Response.Defer"); x != nil {
		x.Defer()
	}
}

// End completes the reply. If the body is shorter than the Content-Length that was set, the reply is cut off, so that
// the client can tell.
func (w *Response) End() {
	if x := w.handle().Use("http1.Response.End"); x != nil {
		x.End()
	}
}

// Abort gives up on the reply. The client gets 500 if none of it has been sent. Otherwise it is cut off so that the
// client can tell: an HTTP/1 connection closes, and an HTTP/2 stream is reset.
func (w *Response) Abort() {
	if x := w.handle().Spoil("http1.Response.Abort"); x != nil {
		x.Fail(message.ErrHandler)
	}
}

// Refuse takes the reply away from whichever handler has it, and answers with status and with reason as plain text.
// That handler is told as by [Response.OnAbort]. The body so far is discarded, and so are Set-Cookie and the headers
// that describe a body, such as Content-Type and Cache-Control. Others, such as WWW-Authenticate, stay.
// A reply that has begun to leave is cut off instead, as by Abort. Refuse panics unless status is from 200 to 999.
func (w *Response) Refuse(status int, reason string) {
	exchange.CheckStatus(status)
	if x := w.handle().Spoil("http1.Response.Refuse"); x != nil {
		x.Refuse(&message.Refusal{Status: status, Reason: reason})
	}
}

// Upgrade ends the reply as 101 Switching Protocols, with the headers set so far, and hands the connection to h.
// The request must be one of HTTP/1.1 whose Upgrade header lists protocol. Once the running callback has returned,
// h gets OnOpen, and then the events of a new connection, as by [reactor.Conn.HandOver]. The connection has no idle
// timeout by then, and keeps the server's WriteTimeout.
//
// If Upgrade fails, the reply is untouched. Then, or if the client goes while the 101 waits behind earlier output,
// h is never called.
func (w *Response) Upgrade(protocol string, h reactor.Handler) error {
	if x := w.handle().Use("http1.Response.Upgrade"); x != nil {
		return x.Upgrade(protocol, func(c *reactor.Conn) { c.HandOver(h) })
	}
	return net.ErrClosed
}

// Full reports whether the client is behind, or the reply is over. A stream should then stop writing until OnDrain.
// If it goes on, it is cut off at the listener's MaxQueued.
func (w *Response) Full() bool {
	x := w.handle().Use("http1.Response.Full")
	return x == nil || x.Full()
}

// Queued returns how many bytes of output are waiting for the client: what this reply has gathered, and what its
// connection has yet to give to the kernel. It is 0 once the reply is over.
func (w *Response) Queued() int {
	if x := w.handle().Use("http1.Response.Queued"); x != nil {
		return x.Queued()
	}
	return 0
}

// OnDrain has fn called whenever a deferred reply stops being Full. It adds to the callbacks that the reply has,
// so call it once, and not each time that the reply is Full.
func (w *Response) OnDrain(fn func()) {
	if x := w.handle().Use("http1.Response.OnDrain"); x != nil && fn != nil {
		x.AddOnDrain(fn)
	}
}

// OnAbort has fn called, once, if the reply becomes impossible before it has ended: the client has gone
// ([ErrClientGone]), its streamed body was refused, a callback panicked, or somebody called Refuse.
// If that has happened already, fn is called soon. It adds to the callbacks that the reply has.
//
// An HTTP/1 client that has only finished sending still gets its reply. One that has closed its socket is noticed
// within a second, or at the next Write. In the middle of a body that is not chunked there is no telling, and the
// client counts as gone if nothing is written in the 3 s after it finished sending.
func (w *Response) OnAbort(fn func(cause error)) {
	if x := w.handle().Late("http1.Response.OnAbort"); fn != nil {
		x.AddOnAbort(fn)
	}
}

// OnShutdown has fn called when the loop is shutting down and a deferred reply is still open. A stream with no end of
// its own should End there. It adds to the callbacks that the reply has.
func (w *Response) OnShutdown(fn func()) {
	if x := w.handle().Use("http1.Response.OnShutdown"); x != nil && fn != nil {
		x.AddOnShutdown(fn)
	}
}

// OnDone has fn called, once, when the exchange has ended in whatever way. If that has happened already, fn is called
// soon. It adds to the callbacks that the reply has, and they all run before [Config.OnDone].
func (w *Response) OnDone(fn func(Outcome)) {
	if x := w.handle().Late("http1.Response.OnDone"); fn != nil {
		x.AddOnDone(func(outcome exchange.Outcome) { fn(Outcome(outcome)) })
	}
}
