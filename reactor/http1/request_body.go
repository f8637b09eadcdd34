package http1

import (
	"bytes"
	"io"
	"iter"

	"github.com/evloop/evloop/reactor"
)

// ContentLength returns the size that the body was declared to have: 0 if there is none, and -1 if the client has
// not said.
func (r *Request) ContentLength() int64 { return r.head().Length }

// Body returns the whole body, or nil if [Config.StreamBody] or the handler itself has it streamed. It panics in a
// [Streaming] handler whose body has yet to arrive, so that an upload is never taken for an empty one.
func (r *Request) Body() []byte {
	x := r.exchange()
	if x.MayGather() && !x.Ended() {
		panic("http1: Request.Body was called before the body had arrived; " +
			"a Streaming handler must pass a request on with Response.Continue, or take its body with OnBody or NextPiece")
	}
	return x.OwnBody()
}

// Trailers yields the fields that followed the body, once that has ended. They are never mixed with the headers.
func (r *Request) Trailers() iter.Seq2[string, string] { return r.exchange().Trailers().All() }

// LimitBody gives this request its own limit on the size of its body, in place of [Config.MaxBody] and
// [Config.MaxStreamedBody]. A larger body is refused with 413, at once if its size is known. A negative limit is none.
// To allow more than the server does, call it from a [Streaming] handler, before the body is gathered.
func (r *Request) LimitBody(limit int64) {
	if x := r.handle().Use("http1.Request.LimitBody"); x != nil {
		x.LimitBody(limit)
	}
}

// OnBody defers the reply, as [Response.Defer] does, and has the body given to fn piece by piece, after the handler
// returns. Each piece is the caller's to keep. The final call has last set, and may have no bytes. A body that is not
// streamed (see [Streaming] and [Config.StreamBody]) comes as one piece.
//
// A streamed body waits for OnBody, and so does a client that expects 100 Continue. If the body proves malformed, too
// large or too slow, the client is refused and [Response.OnAbort] is told. Pieces wait while the client is behind
// with the reply, and stop when that ends.
func (r *Request) OnBody(fn func(piece []byte, last bool)) {
	x := r.handle().Use("http1.Request.OnBody")
	if x == nil {
		return
	}
	x.Defer()
	x.TakeBody(func(piece []byte, last bool) {
		reactor.AttributeRequest(x.Loop(), fn)
		if x.Streamed() {
			fn(bytes.Clone(piece), last)
		} else {
			fn(x.OwnBody(), last)
		}
	})
}

// CopyBody is [Request.OnBody] for a body that only passes through, as into a hash, the Response or [io.Discard].
// The pieces are not copied first, since an io.Writer must not keep what it is given. dst must not block.
// done runs when all has been written, or with the first error of dst, and is to end the reply.
func (r *Request) CopyBody(dst io.Writer, done func(error)) {
	x := r.handle().Use("http1.Request.CopyBody")
	if x == nil {
		return
	}
	x.Defer()
	var err error
	x.TakeBody(func(piece []byte, last bool) {
		if err != nil {
			return
		}
		reactor.AttributeRequest(x.Loop(), done)
		_, err = dst.Write(piece)
		if err != nil || last {
			done(err)
		}
	})
}

// PauseBody stops the pieces of a streamed body until ResumeBody. The client is held back meanwhile, and no timeout
// runs against it.
func (r *Request) PauseBody() {
	if x := r.handle().Use("http1.Request.PauseBody"); x != nil {
		x.PauseBody(true)
	}
}

// ResumeBody undoes PauseBody.
func (r *Request) ResumeBody() {
	if x := r.handle().Use("http1.Request.ResumeBody"); x != nil {
		x.PauseBody(false)
	}
}
