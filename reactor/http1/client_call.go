package http1

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A Call is a request of a [Client] that is under way. Its methods must be called on the loop's
// goroutine. None blocks, and none runs a callback. It is safe to keep: once it is done its
// methods do nothing, and Write returns [net.ErrClosed].
//
// A server may answer before it has the whole body. The call is then done, with that reply.
type Call struct {
	loop *reactor.Loop
	cfg  *ClientConfig
	req  ClientRequest
	done func(*Reply, error) // nil once it has been scheduled
	trip trip

	unwritten int64 // of a sized body; negative if it is chunked
	trailers  message.Fields
	reply     *Reply
	stopWatch func() bool // of the context
}

func (c *Call) start(ctx context.Context, client *Client) error {
	c.req.Method = cmp.Or(c.req.Method, http.MethodGet)
	u, err := url.Parse(c.req.URL)
	if err != nil {
		c.req.URL = "" // There is no telling which part of it is a password.
		return parseFault(err)
	}
	c.req.URL = u.Redacted()
	at, err := endpointOf(u)
	if err != nil {
		return err
	}
	if c.unwritten, err = c.req.encode(&c.trip, u); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if ctx.Done() != nil {
		c.stopWatch = context.AfterFunc(ctx, func() {
			_ = c.loop.Post(func() { c.finish(context.Cause(ctx)) }) // Closing the loop has ended the call.
		})
	}
	return client.originAt(at).send(&c.trip)
}

// parseFault returns what url.Parse found wrong, without the URL that it quotes.
func parseFault(err error) error { return cmp.Or(errors.Unwrap(err), err) }

// Write adds a copy of p to a streamed body. It returns [http.ErrContentLength] for bytes past the
// Content-Length that was given, and [net.ErrClosed] after End or without StreamBody.
func (c *Call) Write(p []byte) (int, error) {
	c.loop.CheckGoroutine("http1.Call.Write")
	var err error
	switch {
	case !c.streaming():
		return 0, net.ErrClosed
	case c.unwritten >= 0 && int64(len(p)) > c.unwritten:
		return 0, http.ErrContentLength
	case !c.trip.flowing() && len(c.trip.out)+len(p) > c.cfg.Dial.MaxQueued:
		err = reactor.ErrQueueFull
		c.finish(err)
	default:
		err = c.trip.write(p)
	}
	if err != nil {
		return 0, err
	}
	if c.unwritten > 0 {
		c.unwritten -= int64(len(p))
	}
	return len(p), nil
}

func (c *Call) streaming() bool { return c.done != nil && !c.trip.ended }

// Full reports whether the server is behind or not yet connected, or no more can be written. A stream should
// then stop until [ClientRequest.OnDrain]: if it goes on, the call fails with [reactor.ErrQueueFull] at MaxQueued.
func (c *Call) Full() bool {
	c.loop.CheckGoroutine("http1.Call.Full")
	return !c.streaming() || c.trip.full()
}

// AddTrailer adds a field to follow a chunked body. A body with a Content-Length has no place for one.
func (c *Call) AddTrailer(name, value string) {
	c.loop.CheckGoroutine("http1.Call.AddTrailer")
	c.trailers = message.AppendUserField(c.trailers, name, value)
}

// End completes a streamed body. If that is shorter than its Content-Length, the call fails.
func (c *Call) End() {
	c.loop.CheckGoroutine("http1.Call.End")
	switch {
	case !c.streaming():
	case c.unwritten > 0:
		c.finish(fmt.Errorf("http1: the body ended %d bytes short of its Content-Length", c.unwritten))
	default:
		c.trip.end(c.trailers)
	}
}

// PauseBody stops the reply's body until ResumeBody. The server is held back meanwhile, and no
// timeout runs against it.
func (c *Call) PauseBody() {
	c.loop.CheckGoroutine("http1.Call.PauseBody")
	c.trip.pause(true)
}

// ResumeBody undoes PauseBody.
func (c *Call) ResumeBody() {
	c.loop.CheckGoroutine("http1.Call.ResumeBody")
	c.trip.pause(false)
}

// Cancel ends the call with [context.Canceled]. Its connection is reset, so that the server can tell.
func (c *Call) Cancel() {
	c.loop.CheckGoroutine("http1.Call.Cancel")
	c.finish(context.Canceled)
}

// finish ends the call with err or, if that is nil, with its reply. Only the first time counts.
func (c *Call) finish(err error) {
	done, reply := c.done, c.reply
	if done == nil {
		return
	}
	if err != nil {
		reply, err = nil, &url.Error{Op: c.req.Method, URL: c.req.URL, Err: err}
	}
	if c.stopWatch != nil {
		c.stopWatch()
	}
	c.trip.cancel()
	c.done, c.reply, c.req, c.trip = nil, nil, ClientRequest{}, trip{}
	c.loop.NextTick(func() { done(reply, err) })
}

// The rest of this file is the call as a receiver.

func (c *Call) wholeBody() []byte { return c.req.Body }

func (c *Call) writable() {
	if c.req.OnDrain != nil {
		c.loop.NextTick(c.drain)
	}
}

// drain runs as a tick, which belongs to no connection, so a panic has to end the call here.
func (c *Call) drain() {
	defer func() {
		if v := recover(); v != nil {
			err := &reactor.PanicError{Value: v, Stack: debug.Stack()}
			c.finish(err)
			c.loop.ReportError(err)
		}
	}()
	if !c.Full() {
		c.req.OnDrain()
	}
}

func (c *Call) interim(status int, fields message.Fields) {
	if c.req.OnInterim != nil {
		c.req.OnInterim(&Reply{Status: status, Header: copyFields(fields)})
	}
}

func (c *Call) replied(head *httpwire.ReplyHead, fields message.Fields) {
	c.reply = &Reply{Status: head.Status, Header: copyFields(fields)}
	switch length := head.BodyLength(); {
	case c.req.OnBody == nil && length != httpwire.UntilClose && length > c.cfg.MaxBody:
		c.finish(badReply(httpwire.ErrBodySize))
	case c.req.OnReply != nil:
		c.req.OnReply(c.reply)
	}
}

func (c *Call) received(piece []byte) {
	if c.req.OnBody != nil {
		c.req.OnBody(bytes.Clone(piece))
		return
	}
	body := c.reply.Body
	if int64(len(piece)) > c.cfg.MaxBody-int64(len(body)) {
		c.finish(badReply(httpwire.ErrBodySize))
		return
	}
	// The buffer follows what has arrived, never what was announced, and at least doubles.
	if len(piece) > cap(body)-len(body) {
		body = slices.Grow(body, max(len(piece), len(body)))
		c.trip.link.charge(cap(body) - cap(c.reply.Body))
	}
	body = append(body, piece...)
	c.reply.Body = body
}

func (c *Call) caughtUp() {}

func (c *Call) completed(trailers message.Fields) {
	c.reply.Trailer = Fields{lines: trailers}
	c.finish(nil)
}

func (c *Call) switched(_ string, rc *reactor.Conn) {
	c.reply.Conn = rc
	c.finish(nil)
}

func (c *Call) failed(err error, _ progress) { c.finish(err) }
