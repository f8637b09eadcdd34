package http1

import (
	"bytes"
	"io"
	"iter"
	"net/http"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A Request is what a client asked for. Its methods must be called on the loop's
// goroutine. It lasts as long as its [Response]; after a deferred reply it is
// empty. The strings that it returns are the caller's to keep.
type Request struct{ x *exchange }

// noExchange is what a released Request reads from. Nothing writes to it.
var noExchange exchange

func (r *Request) exchange() *exchange {
	if r.x == nil {
		return &noExchange
	}
	return r.x
}

// The methods that return strings are kept small enough to inline, so that a
// short string which the caller only compares stays on its stack.

// Method returns the method as it was sent, such as "GET".
func (r *Request) Method() string {
	x := r.exchange()
	return methodName(x.head.Method.Of(x.raw))
}

// methodName spares the usual methods an allocation.
func methodName(p []byte) string {
	switch string(p) {
	case http.MethodGet:
		return http.MethodGet
	case http.MethodHead:
		return http.MethodHead
	case http.MethodPost:
		return http.MethodPost
	case http.MethodPut:
		return http.MethodPut
	}
	return string(p)
}

// Target returns the request target exactly as it was sent, such as "/a%20b?c=d".
func (r *Request) Target() string {
	x := r.exchange()
	return string(x.head.Target.Of(x.raw))
}

// Path returns the target's path with its escapes decoded, such as "/a b". It is
// not cleaned, so it can hold ".." or any byte. For OPTIONS it can be "*".
func (r *Request) Path() string { return string(r.path()) }

func (r *Request) path() []byte {
	x := r.exchange()
	switch path := x.head.Path.Of(x.raw); {
	case x.head.Escaped:
		return message.AppendUnescaped(make([]byte, 0, len(path)), path)
	case len(path) > 0 || x.head.Target.To == 0:
		return path
	}
	return []byte("/")
}

// RawQuery returns what follows the target's "?", ready for [net/url.ParseQuery].
func (r *Request) RawQuery() string { return string(r.rawQuery()) }

func (r *Request) rawQuery() []byte {
	x := r.exchange()
	return bytes.TrimPrefix(x.raw[x.head.Path.To:x.head.Target.To], []byte("?"))
}

// Proto returns "HTTP/1.0" or "HTTP/1.1".
func (r *Request) Proto() string {
	if r.exchange().head.HTTP10 {
		return "HTTP/1.0"
	}
	return "HTTP/1.1"
}

// Host returns the host and optional port that the request is for: those of the
// target if it is a whole URL, or else of the Host header.
func (r *Request) Host() string { return string(r.host()) }

func (r *Request) host() []byte {
	if x := r.exchange(); x.head.Host.To > 0 {
		return x.head.Host.Of(x.raw)
	}
	return r.header("Host")
}

// Header returns the first value of the named header, without the blanks around
// it, or "". The name's letter case does not matter.
func (r *Request) Header(name string) string { return string(r.header(name)) }

func (r *Request) header(name string) []byte {
	value, _, _ := r.exchange().fields().Find(name)
	return value
}

// Headers yields every header's name and value, in the order and case in which
// they were sent. Range over it at once.
func (r *Request) Headers() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) { r.exchange().fields().All()(yield) }
}

// HeaderHasToken reports whether a comma-separated header, such as Connection,
// lists token on any of its lines. Letter case does not matter.
func (r *Request) HeaderHasToken(name, token string) bool {
	return r.exchange().fields().HasToken(name, token)
}

func (x *exchange) fields() message.Fields {
	if x.raw == nil {
		return nil
	}
	return x.head.Fields(x.raw)
}

// Trailers yields the fields that followed a chunked body, once that has ended.
// They are never mixed with the headers.
func (r *Request) Trailers() iter.Seq2[string, string] {
	if in := r.exchange().inbound; in != nil {
		return in.decoder.Trailers().All()
	}
	return message.Fields(nil).All()
}

// ContentLength returns the size that the body was declared to have: 0 if there
// is none, and -1 if it is chunked.
func (r *Request) ContentLength() int64 { return r.exchange().head.Length }

// Body returns the whole body, or nil if it is streamed. The bytes are the
// caller's to keep.
func (r *Request) Body() []byte {
	x := r.exchange()
	if x.body != nil && !x.ownsBody {
		x.body, x.ownsBody = bytes.Clone(x.body), true
	}
	return x.body
}

// Conn returns the request's connection, for its addresses, TLS state and loop,
// or nil if the request is over. Reading and writing are the server's business.
func (r *Request) Conn() *reactor.Conn {
	if r.x == nil {
		return nil
	}
	return r.x.conn.rc
}

// OnBody defers the reply, as [Response.Defer] does, and has the body given to fn
// piece by piece, after the handler returns. Each piece is the caller's to
// keep. The final call has last set, and may have no bytes. A body that is not
// streamed (see [Config.StreamBody]) comes as one piece.
//
// A streamed body waits for OnBody, and so does a client that expects 100
// Continue. If the body proves malformed, too large or too slow, the client is
// refused and [Response.OnAbort] is told. Pieces stop when the reply ends.
func (r *Request) OnBody(fn func(piece []byte, last bool)) {
	w := (*Response)(r)
	x := w.use("http1.Request.OnBody")
	if x == nil {
		return
	}
	w.Defer()
	loop := x.loop
	x.takeBody(func(piece []byte, last bool) {
		reactor.Attribute(loop, fn)
		if in := x.inbound; in != nil && in.streamed {
			fn(bytes.Clone(piece), last)
		} else {
			fn(r.Body(), last)
		}
	})
}

// CopyBody is [Request.OnBody] for a body that only passes through, as into a hash, the
// Response or [io.Discard]. It spares each piece a copy, since a writer may not keep
// what it is given. dst must not block. done runs when all has been written, or with
// the first error of dst, and is to end the reply.
func (r *Request) CopyBody(dst io.Writer, done func(error)) {
	w := (*Response)(r)
	x := w.use("http1.Request.CopyBody")
	if x == nil {
		return
	}
	w.Defer()
	var err error
	x.takeBody(func(piece []byte, last bool) {
		if err != nil {
			return
		}
		reactor.Attribute(x.loop, done)
		if _, err = dst.Write(piece); err != nil || last {
			done(err)
		}
	})
}

// takeBody is OnBody for a reply that is deferred already. A piece is valid only during the call.
func (x *exchange) takeBody(fn func(piece []byte, last bool)) {
	if in := x.inbound; in != nil && in.streamed {
		in.onBody = fn
		x.conn.invite(x)
		x.conn.regulate()
		return
	}
	x.callSoon(func() { fn(x.body, true) })
}

// PauseBody stops the pieces of a streamed body until ResumeBody. The client is
// held back meanwhile, and no timeout runs against it.
func (r *Request) PauseBody() { r.setPaused(true) }

// ResumeBody undoes PauseBody.
func (r *Request) ResumeBody() { r.setPaused(false) }

func (r *Request) setPaused(paused bool) {
	if x := r.exchange(); x.inbound != nil {
		x.loop.CheckGoroutine("http1.Request.PauseBody or ResumeBody")
		x.inbound.paused = paused
		x.conn.regulate()
	}
}
