package http1

import (
	"io"

	"github.com/evloop/evloop/reactor/http1/internal/exchange"
)

// A ReplyHead is the status and headers of a reply, as a [Filter] sees them.
type ReplyHead struct {
	// Status can be changed, unless it is 101.
	Status int
	// Header can be changed. It has neither Content-Length nor the server's own Date.
	Header Fields
	// Length is the size of the body, or -1 if that is not known yet. Changing it has no effect.
	Length int64
}

// A Filter changes a reply on its way out, whoever made it: a handler, a proxy, [Files] or an adapted handler, or the
// server with an error. It is called on the loop, once, when the head is final and before any of the reply has left.
//
// To leave the body alone, return nil. Otherwise return a writer, such as a [*compress/gzip.Writer], that is given
// the body and writes the new body to out. It must not write before it has been returned. The writer is given a
// little at a time, and only as fast as the client reads, so a large body neither holds up the loop nor fills memory.
// If it has a method "Flush() error", that is called whenever a stream has nothing more for now.
//
// Close is called when the body is complete, and never for a reply that is cut off: free resources in
// [Response.OnDone]. An error or a panic gives up on the reply as [Response.Abort] does, and is reported.
// A filter and its writer may also call Abort or [Response.Refuse], even if the handler has ended the reply.
type Filter func(head *ReplyHead, out io.Writer) io.WriteCloser

// Filter has the reply pass through f. Call it before the reply is flushed, which is usually before the next handler
// runs. The filter that is added last is the first to see the reply, as with handlers that wrap one another.
func (w *Response) Filter(f Filter) {
	x := w.handle().Use("http1.Response.Filter")
	if x == nil {
		return
	}
	x.AddFilter(func(head *exchange.ReplyHead, out io.Writer) io.WriteCloser {
		shown := ReplyHead{head.Status, Fields{lines: head.Header}, head.Length}
		writer := f(&shown, out)
		head.Status, head.Header = shown.Status, shown.Header.lines
		return writer
	})
}
