package http1

import (
	calls "github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A Call is a request of a [Client] that is under way. Its methods must be called on the loop's
// goroutine. None blocks, and none runs a callback. It is safe to keep: once it is done its
// methods do nothing, and Write returns [net.ErrClosed].
//
// A server may answer before it has the whole body. The call is then done, with that reply.
type Call struct{ call calls.Call }

// use returns the call, after checking that method was called on the right goroutine.
func (c *Call) use(method string) *calls.Call {
	c.call.Loop().CheckGoroutine(method)
	return &c.call
}

// Write adds a copy of p to a streamed body. It returns [net/http.ErrContentLength] for bytes past the
// Content-Length that was given, and [net.ErrClosed] after End or without StreamBody.
func (c *Call) Write(p []byte) (int, error) { return c.use("http1.Call.Write").Write(p) }

// Full reports whether to stop writing until [ClientRequest.OnDrain], because the server is behind or not yet
// connected. It is also true when no more can be written. A call whose writer goes on regardless fails with
// [reactor.ErrQueueFull] when MaxQueued bytes are waiting.
func (c *Call) Full() bool { return c.use("http1.Call.Full").Full() }

// AddTrailer adds a field to follow a streamed body. It is left out if it is one that only a header may have,
// such as Host, or if the body has a Content-Length and goes over HTTP/1.1.
func (c *Call) AddTrailer(name, value string) { c.use("http1.Call.AddTrailer").AddTrailer(name, value) }

// End completes a streamed body. If that is shorter than its Content-Length, the call fails.
func (c *Call) End() { c.use("http1.Call.End").End() }

// PauseBody stops the reply's body until ResumeBody. The server is held back meanwhile, and no
// timeout runs against it. Other calls that share the connection go on.
func (c *Call) PauseBody() { c.use("http1.Call.PauseBody").Pause(true) }

// ResumeBody undoes PauseBody.
func (c *Call) ResumeBody() { c.use("http1.Call.ResumeBody").Pause(false) }

// Cancel ends the call with [context.Canceled]. The server can tell: over HTTP/1.1 the connection is reset,
// and over HTTP/2 this call's stream alone.
func (c *Call) Cancel() { c.use("http1.Call.Cancel").Cancel() }

// callbacks passes the events of a call on to those of a ClientRequest.
type callbacks struct {
	req   ClientRequest
	done  func(*Reply, error)
	reply Reply
}

func (c *callbacks) OnDrain() {
	if c.req.OnDrain != nil {
		c.req.OnDrain()
	}
}

func (c *callbacks) OnInterim(status int, header message.Fields) {
	if c.req.OnInterim != nil {
		c.req.OnInterim(&Reply{Status: status, Header: Fields{lines: header}})
	}
}

func (c *callbacks) OnReply(status int, header message.Fields) {
	c.reply = Reply{Status: status, Header: Fields{lines: header}}
	if c.req.OnReply != nil {
		c.req.OnReply(&c.reply)
	}
}

func (c *callbacks) OnBody(piece []byte) { c.req.OnBody(piece) }

func (c *callbacks) OnDone(rest calls.Rest, err error) {
	done := c.done
	c.req, c.done = ClientRequest{}, nil // Whoever keeps the reply need not keep these.
	if err != nil {
		done(nil, err)
		return
	}
	c.reply.Body, c.reply.Trailer, c.reply.Conn = rest.Body, Fields{lines: rest.Trailers}, rest.Conn
	done(&c.reply, nil)
}
