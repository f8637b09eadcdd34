package http1

import (
	"context"
	"errors"
	"time"

	"github.com/evloop/evloop/reactor"
	calls "github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/promise"
)

// Errors of a [Client]. They arrive wrapped, so test for them with [errors.Is]. A reply that is
// cut short matches [io.ErrUnexpectedEOF], and every timeout [context.DeadlineExceeded].
var (
	// ErrBadReply means that a reply was malformed, ambiguous, or past a limit. The text says which.
	ErrBadReply = stream.ErrBadReply
	// ErrClientBusy means that a request was not sent, as all connections to its server were in use.
	ErrClientBusy = calls.ErrBusy
)

// ClientConfig holds a client's limits. A zero field takes its default, and a negative one
// turns the limit off. An origin is a scheme, a host and a port.
type ClientConfig struct {
	// Dial configures new connections. Its TLS serves https URLs only, and if nil trusts the
	// system's roots. Its Timeout is 10 s by default, and its IdleTimeout is not used.
	Dial reactor.DialConfig
	// DisableHTTP2 has https URLs use HTTP/1.1, whatever the server offers. It does not affect h2c URLs.
	DisableHTTP2 bool

	// MaxConns bounds the connections to one origin. Default 16,384. Further requests wait, in order.
	MaxConns int
	// MaxWaiting bounds the requests that wait for one origin. Default 16,384; [ErrClientBusy].
	MaxWaiting int
	// MaxIdle bounds the idle connections to all origins together. Default 1,024; the oldest is closed.
	MaxIdle int

	// MaxHeader bounds a reply's head together with the 1xx replies of one second, and also its
	// trailers, in bytes. Default 64 KiB; [ErrBadReply].
	MaxHeader int
	// MaxBody bounds a body that is delivered whole. Default 16 MiB; [ErrBadReply].
	MaxBody int64

	// Timeout is how long a server may neither take any of a request nor send any of its reply.
	// It does not run while the caller keeps the server waiting. It also bounds the wait for a
	// free connection. Default 60 s. To bound a whole call, give its context a deadline.
	Timeout time.Duration
	// IdleTimeout closes a connection that has not been used for this long, or sooner if the
	// server's Keep-Alive header says so. Default 60 s.
	IdleTimeout time.Duration
	// MaxLifetime is for how long a connection takes new requests. The next one then looks the server's name up
	// again, and so follows a change of address. Requests in flight are not cut. Default 5 min.
	MaxLifetime time.Duration
}

// A Client makes HTTP requests on one loop, and keeps their connections for the next. Its methods must be called
// on the loop's goroutine. It follows no redirect, keeps no cookie, and decompresses nothing.
//
// It speaks HTTP/2 to an https server that offers it, and to an h2c URL. Calls then share a connection, up to the
// server's limit. Otherwise it speaks HTTP/1.1.
//
// A request is sent again in two cases. If an HTTP/2 server says that it has not processed the request, as when it
// restarts, the method does not matter. If a kept connection turns out to be dead before any of the reply has come,
// a GET, HEAD, OPTIONS, TRACE, PUT or DELETE is repeated once.
//
// A call keeps the loop alive, and goes on through the grace of a shutdown. An idle connection
// does neither, so a Client needs no closing.
type Client struct{ client *calls.Client }

// NewClient returns a client on l. It copies cfg; nil means the defaults.
func NewClient(l *reactor.Loop, cfg *ClientConfig) *Client {
	if cfg == nil {
		cfg = new(ClientConfig)
	}
	return &Client{calls.New(l, calls.Config(*cfg))}
}

// Do sends req. done runs exactly once, on the loop, after Do has returned: with the reply,
// whatever its status, when all of it has arrived, or else with a [*url.Error].
// The call is cancelled when ctx ends.
func (c *Client) Do(ctx context.Context, req ClientRequest, done func(*Reply, error)) *Call {
	c.client.Loop().CheckGoroutine("http1.Client.Do")
	if done == nil {
		panic("http1: Client.Do needs a done function")
	}
	call := new(Call)
	call.call.Start(ctx, c.client, calls.Request{
		Method: req.Method, URL: req.URL, Header: req.Header, Body: req.Body,
		StreamBody: req.StreamBody, StreamReply: req.OnBody != nil,
	}, &callbacks{req: req, done: done})
	return call
}

// Fetch is Do as a promise. The call is cancelled if all that wait for it give up, as after a [promise.Timeout] or when
// their clients leave. Later waiters get that error too, so to share the promise, as in a cache, wrap it in
// [promise.Then], which never gives up.
// A streamed request needs the [Call], and so needs Do.
func (c *Client) Fetch(ctx context.Context, req ClientRequest) *promise.Promise[*Reply] {
	if req.StreamBody {
		return promise.Rejected[*Reply](c.client.Loop(), errors.New("http1: Fetch cannot stream a request's body; use Do"))
	}
	p, fulfil, reject := promise.New[*Reply](c.client.Loop())
	call := c.Do(ctx, req, func(reply *Reply, err error) {
		if err != nil {
			reject(err)
			return
		}
		fulfil(reply)
	})
	p.OnGiveUp(call.Cancel)
	return p
}
