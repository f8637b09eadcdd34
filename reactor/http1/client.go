package http1

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
)

// Errors of a [Client]. They arrive wrapped, so test for them with [errors.Is]. A reply that is
// cut short matches [io.ErrUnexpectedEOF], and every timeout [context.DeadlineExceeded].
var (
	// ErrBadReply means that a reply was malformed, ambiguous, or past a limit. The text says which.
	ErrBadReply = errors.New("http1: bad reply")
	// ErrClientBusy means that a request was not sent, as all connections to its server were in use.
	ErrClientBusy = errors.New("http1: all connections to the server are in use")
)

// ClientConfig holds a client's limits. A zero field takes its default, and a negative one
// turns the limit off. An origin is a scheme, a host and a port.
type ClientConfig struct {
	// Dial configures new connections. Its TLS serves https URLs only, and if nil trusts the
	// system's roots. Its Timeout is 10 s by default, and its IdleTimeout is not used.
	Dial reactor.DialConfig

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
}

// resolved returns a copy in which every limit is positive.
func (c *ClientConfig) resolved() ClientConfig {
	var r ClientConfig
	if c != nil {
		r = *c
	}
	resolve(&r.MaxConns, 16<<10, math.MaxInt)
	resolve(&r.MaxWaiting, 16<<10, math.MaxInt)
	resolve(&r.MaxIdle, 1<<10, math.MaxInt)
	resolve(&r.MaxHeader, 64<<10, math.MaxInt)
	resolve(&r.MaxBody, 16<<20, math.MaxInt)
	resolve(&r.Timeout, time.Minute, never)
	resolve(&r.IdleTimeout, time.Minute, never)
	r.Dial.Timeout = cmp.Or(max(r.Dial.Timeout, 0), 10*time.Second)
	r.Dial.MaxQueued = cmp.Or(max(r.Dial.MaxQueued, 0), 64<<20) // It also bounds what a call writes before it is connected.
	r.Dial.IdleTimeout = 0
	r.Dial.TLS = cmp.Or(r.Dial.TLS.Clone(), new(tls.Config))
	r.Dial.TLS.NextProtos = []string{"http/1.1"}
	return r
}

// A Client makes HTTP/1.1 requests on one loop, and keeps their connections for the next. Its
// methods must be called on the loop's goroutine. It follows no redirect, keeps no cookie,
// and decompresses nothing.
//
// If a kept connection turns out to be dead before any of the reply has come, a request whose
// method is idempotent is repeated once, on a new one. No other request is ever repeated.
//
// A call keeps the loop alive, and goes on through the grace of a shutdown. An idle connection
// does neither, so a Client needs no closing.
type Client struct {
	loop    *reactor.Loop
	cfg     ClientConfig
	origins map[endpoint]*origin // those that have a connection
	idle    []*link              // the one that was used last is last
}

// NewClient returns a client on l. It copies cfg; nil means the defaults.
func NewClient(l *reactor.Loop, cfg *ClientConfig) *Client {
	return &Client{loop: l, cfg: cfg.resolved(), origins: map[endpoint]*origin{}}
}

// Do sends req. done runs exactly once, on the loop, after Do has returned: with the reply,
// whatever its status, when all of it has arrived, or else with a [*url.Error].
// The call is cancelled when ctx ends.
func (c *Client) Do(ctx context.Context, req ClientRequest, done func(*Reply, error)) *Call {
	c.loop.CheckGoroutine("http1.Client.Do")
	if done == nil {
		panic("http1: Client.Do needs a done function")
	}
	call := &Call{loop: c.loop, req: req, done: done, cfg: &c.cfg}
	call.trip.to = call
	if err := call.start(ctx, c); err != nil {
		call.finish(err)
	}
	return call
}

// Fetch is Do as a promise. The call is cancelled if all that wait for it give up, as after a [promise.Timeout].
// A streamed request needs the [Call], and so needs Do.
func (c *Client) Fetch(ctx context.Context, req ClientRequest) *promise.Promise[*Reply] {
	if req.StreamBody {
		return promise.Rejected[*Reply](c.loop, errors.New("http1: Fetch cannot stream a request's body; use Do"))
	}
	p, fulfil, reject := promise.New[*Reply](c.loop)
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
