package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

var errBodySize = fmt.Errorf("%w: the body is too large", stream.ErrBadReply)

// A Caller has the callbacks of a [Call]. They are user code, and all that they are given is theirs to keep.
type Caller interface {
	OnDrain()
	OnInterim(status int, header message.Fields)
	OnReply(status int, header message.Fields)
	OnBody(piece []byte)
	// OnDone comes once, last, and as a callback of its own.
	OnDone(rest Rest, err error)
}

// Rest is what follows the head of a reply.
type Rest struct {
	Body     []byte
	Trailers message.Fields
	Conn     *reactor.Conn
}

// A Call is a request that a program has made. http1.Call documents its methods.
type Call struct {
	client *Client
	caller Caller // nil once OnDone has been scheduled
	req    Request
	trip   Trip

	unwritten int64 // of a streamed body; negative if its length is unknown
	trailers  message.Fields
	rest      Rest
	stopWatch func() bool // of the context
}

// Start sends req, as c's only use. The call is cancelled when ctx ends.
func (c *Call) Start(ctx context.Context, client *Client, req Request, caller Caller) {
	c.client, c.req, c.caller, c.trip.To = client, req, caller, (*callEvents)(c)
	if err := c.send(ctx); err != nil {
		c.finish(err)
	}
}

func (c *Call) send(ctx context.Context) error {
	c.req.Method = cmp.Or(c.req.Method, http.MethodGet)
	u, err := ParseURL(c.req.URL)
	if err != nil {
		c.req.URL = "" // There is no telling which part of it is a password.
		return err
	}
	c.req.URL = u.Redacted()
	at, err := EndpointOf(u)
	if err != nil {
		return err
	}
	if err := c.req.describe(&c.trip.Head, u); err != nil {
		return err
	}
	c.unwritten = c.trip.Head.Length
	c.trip.Prepare(c.req.StreamBody)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if ctx.Done() != nil {
		c.stopWatch = context.AfterFunc(ctx, func() {
			_ = c.Loop().Post(func() { c.finish(context.Cause(ctx)) }) // Closing the loop has ended the call.
		})
	}
	return c.client.originAt(at).Send(&c.trip)
}

// Loop returns the loop that the call runs on.
func (c *Call) Loop() *reactor.Loop { return c.client.loop }

func (c *Call) streaming() bool { return c.caller != nil && !c.trip.Ended() }

// Write adds a copy of p to a streamed body.
func (c *Call) Write(p []byte) (int, error) {
	switch {
	case !c.streaming():
		return 0, net.ErrClosed
	case c.unwritten >= 0 && int64(len(p)) > c.unwritten:
		return 0, http.ErrContentLength
	case c.trip.Unsent()+len(p) > c.client.cfg.Dial.MaxQueued:
		c.finish(reactor.ErrQueueFull)
		return 0, reactor.ErrQueueFull
	}
	if c.unwritten > 0 {
		c.unwritten -= int64(len(p))
	}
	c.trip.Write(p)
	c.account()
	return len(p), nil
}

// account puts what the call holds on its connection's account.
func (c *Call) account() { c.trip.Hold(c.trip.Size() + cap(c.rest.Body)) }

// Full reports whether the writer of a streamed body should wait.
func (c *Call) Full() bool { return !c.streaming() || c.trip.Full() }

// AddTrailer adds a field to follow the body, unless it is one that only a header may have.
func (c *Call) AddTrailer(name, value string) {
	if trailers := message.AppendUserField(c.trailers, name, value); message.MayTrail(name) {
		c.trailers = trailers
	}
}

// End completes a streamed body.
func (c *Call) End() {
	switch {
	case !c.streaming():
	case c.unwritten > 0:
		c.finish(fmt.Errorf("http1: the body ended %d bytes short of its Content-Length", c.unwritten))
	default:
		c.trip.End(nil, slices.Clip(c.trailers))
	}
}

// Pause says whether the reply's body is to wait.
func (c *Call) Pause(paused bool) { c.trip.Pause(paused) }

// Cancel ends the call with [context.Canceled].
func (c *Call) Cancel() { c.finish(context.Canceled) }

// finish ends the call with err or, if that is nil, with its reply. Only the first time counts.
func (c *Call) finish(err error) {
	caller, rest := c.caller, c.rest
	if caller == nil {
		return
	}
	if err != nil {
		err = &url.Error{Op: c.req.Method, URL: c.req.URL, Err: err}
	}
	if c.stopWatch != nil {
		c.stopWatch()
	}
	c.trip.Clear()
	c.caller, c.rest, c.req, c.trip = nil, Rest{}, Request{}, Trip{}
	c.Loop().NextTick(func() { caller.OnDone(rest, err) })
}

// contain is deferred around the caller's callbacks, so that a panic costs no other call on the connection.
func (c *Call) contain() {
	if v := recover(); v != nil {
		err := &reactor.PanicError{Value: v, Stack: debug.Stack()}
		c.finish(err)
		c.Loop().ReportError(err)
	}
}

func (c *Call) drain() {
	defer c.contain()
	if !c.Full() {
		c.caller.OnDrain()
	}
}

// callEvents is a call as the [Receiver] of its trip.
type callEvents Call

func (e *callEvents) WholeBody() []byte { return e.req.Body }

func (e *callEvents) OnWritable() {
	c := (*Call)(e)
	c.account()
	c.Loop().NextTick(c.drain)
}

func (e *callEvents) OnInterim(h *message.Head) {
	defer (*Call)(e).contain()
	e.caller.OnInterim(h.Status, slices.Clone(h.Fields))
}

func (e *callEvents) OnReply(h *message.Head, end bool) {
	c := (*Call)(e)
	defer c.contain()
	hasBody := !end && !c.trip.Head.Is(http.MethodHead) && !message.Unframed(h.Status)
	if hasBody && !c.req.StreamReply && h.Length > c.client.cfg.MaxBody {
		c.finish(errBodySize)
		return
	}
	c.caller.OnReply(h.Status, slices.Clone(h.Fields))
}

func (e *callEvents) OnPiece(piece []byte) {
	c := (*Call)(e)
	if c.req.StreamReply {
		defer c.contain()
		c.caller.OnBody(bytes.Clone(piece))
		return
	}
	body := c.rest.Body
	if int64(len(piece)) > c.client.cfg.MaxBody-int64(len(body)) {
		c.finish(errBodySize)
		return
	}
	// The buffer follows what has arrived, never what was announced, and at least doubles.
	if len(piece) > cap(body)-len(body) {
		c.rest.Body = slices.Grow(body, max(len(piece), len(body)))
		c.account()
	}
	c.rest.Body = append(c.rest.Body, piece...)
}

func (e *callEvents) OnCaughtUp() {}

func (e *callEvents) OnComplete(trailers message.Fields) {
	e.rest.Trailers = trailers // The trip is not used again.
	(*Call)(e).finish(nil)
}

func (e *callEvents) OnSwitch(_ string, conn *reactor.Conn) {
	e.rest.Conn = conn
	(*Call)(e).finish(nil)
}

func (e *callEvents) OnFailure(err error, _ Progress) { (*Call)(e).finish(err) }
