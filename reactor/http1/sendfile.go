package http1

import (
	"fmt"
	"net"
	"os"
)

// A fileRange is a part of a reply's body that waits for the head to leave.
type fileRange struct {
	at        int // how much of reply.body comes before it
	file      *os.File
	offset, n int64
	done      func(error)
}

// SendFile adds n bytes of f, from offset, to the body, in order with what is
// written and by the same rules. They go out as by [reactor.Conn.SendFile]. Set
// Content-Length, or a large range in a deferred reply makes it chunked.
//
// Unless SendFile returns an error, done runs once, later, when f is no longer
// needed: with nil if the range was sent, or was not wanted as for HEAD. It may be nil.
func (w *Response) SendFile(f *os.File, offset, n int64, done func(error)) error {
	x := w.use("http1.Response.SendFile")
	switch {
	case x == nil:
		return net.ErrClosed
	case f == nil || offset < 0 || n < 0:
		return fmt.Errorf("http1: SendFile needs a file and a range that is not negative: %w", os.ErrInvalid)
	}
	r, part := &x.reply, fileRange{len(x.reply.body), f, offset, n, done}
	if err := r.admit(n); err != nil {
		return err
	}
	if r.life != sending {
		r.files = append(r.files, part)
	} else if err := x.sendFile(part); err != nil {
		return err
	}
	if r.deferred || r.framing != whole {
		x.wrote()
	}
	return nil
}

// sendFile writes a range of a reply whose head has left. If it fails, done is not called.
func (x *exchange) sendFile(part fileRange) error {
	if part.n == 0 {
		x.skipFile(part, nil) // An empty chunk would end the body.
		return nil
	}
	rc := x.conn.rc
	x.beginPiece(part.n)
	if err := rc.SendFile(part.file, part.offset, part.n, part.done); err != nil {
		rc.Abort(err) // The client has been promised these bytes.
		return err
	}
	_ = x.endPiece() // OnClose follows a failure.
	return nil
}

// sendFiles writes the waiting ranges, with the bytes of body before each, and returns the rest.
func (x *exchange) sendFiles(body []byte) (rest []byte) {
	if !x.hasBody() {
		x.dropFiles(nil)
	}
	from := 0
	for _, part := range x.reply.files {
		_ = sendBody(x, body[from:part.at]) // If this fails, so does the next.
		from = part.at
		if err := x.sendFile(part); err != nil {
			x.noteCause(err)
			x.skipFile(part, err)
		}
	}
	x.reply.files = nil
	return body[from:]
}

// dropFiles gives up the waiting ranges.
func (x *exchange) dropFiles(cause error) {
	for _, part := range x.reply.files {
		x.skipFile(part, cause)
	}
	x.reply.files = nil
}

func (x *exchange) skipFile(part fileRange, cause error) {
	if done := part.done; done != nil {
		x.loop.NextTick(func() { done(cause) })
	}
}
