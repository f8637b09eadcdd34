// Package client sends HTTP requests from a loop. It has the pool of connections and the rules for sending a
// request again, and knows no wire format: it speaks to a [stream.Link].
//
// A [Trip] is one request on its way to an [Origin]. A [Call] is a trip as a program makes it, from a URL; the proxy
// makes its own trips. Everything here belongs to the loop's goroutine.
package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"math"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// ErrBusy means that a request was not sent, as all connections to its server were in use.
var ErrBusy = errors.New("http1: all connections to the server are in use")

// Config is http1.ClientConfig, which documents it.
type Config struct {
	Dial         reactor.DialConfig
	DisableHTTP2 bool

	MaxConns   int
	MaxWaiting int
	MaxIdle    int

	MaxHeader int
	MaxBody   int64

	Timeout     time.Duration
	IdleTimeout time.Duration
	MaxLifetime time.Duration
}

// resolved returns a copy in which every limit is positive.
func (c Config) resolved() Config {
	c.MaxConns = limit(c.MaxConns, 16<<10, math.MaxInt)
	c.MaxWaiting = limit(c.MaxWaiting, 16<<10, math.MaxInt)
	c.MaxIdle = limit(c.MaxIdle, 1<<10, math.MaxInt)
	c.MaxHeader = limit(c.MaxHeader, 64<<10, math.MaxInt)
	c.MaxBody = limit(c.MaxBody, 16<<20, math.MaxInt)
	c.Timeout = limit(c.Timeout, time.Minute, stream.Never)
	c.IdleTimeout = limit(c.IdleTimeout, time.Minute, stream.Never)
	c.MaxLifetime = limit(c.MaxLifetime, 5*time.Minute, stream.Never)
	c.Dial.Timeout = cmp.Or(max(c.Dial.Timeout, 0), 10*time.Second)
	c.Dial.MaxQueued = cmp.Or(max(c.Dial.MaxQueued, 0), 64<<20)
	c.Dial.IdleTimeout, c.Dial.SurviveShutdown = 0, true
	return c
}

// limit returns a setting for which 0 means the default, and a negative number no limit.
func limit[T ~int | ~int64](given, standard, unlimited T) T {
	if given < 0 {
		return unlimited
	}
	return cmp.Or(given, standard)
}

// A Client has the connections that one loop keeps to any number of servers.
type Client struct {
	loop  *reactor.Loop
	cfg   Config
	wires stream.Client
	h2    *h2.Client
	epoch time.Time // reading the clock as a time since then costs half as much

	// Each TLS config offers other protocols.
	offerBoth, offerHTTP1 *tls.Config

	origins  map[Endpoint]*Origin // those of calls, for as long as they have a connection
	idle     idleList
	longKept int // what is kept by the trips that keep more than MaxRepeated of their bodies
}

// New returns a client on l.
func New(l *reactor.Loop, cfg Config) *Client {
	c := &Client{loop: l, cfg: cfg.resolved(), epoch: time.Now(), origins: map[Endpoint]*Origin{}}
	c.wires = stream.Client{MaxHeader: c.cfg.MaxHeader, Timeout: c.cfg.Timeout, IdleTimeout: c.cfg.IdleTimeout}
	c.h2 = h2.NewClient(&c.wires)
	c.offerHTTP1 = cmp.Or(cfg.Dial.TLS.Clone(), new(tls.Config))
	c.offerBoth = c.offerHTTP1.Clone()
	c.offerHTTP1.NextProtos, c.offerBoth.NextProtos = []string{"http/1.1"}, []string{"h2", "http/1.1"}
	return c
}

// Loop returns the loop that the client runs on.
func (c *Client) Loop() *reactor.Loop { return c.loop }

// Config returns the client's settings, in which every limit is positive. They must not be changed.
func (c *Client) Config() *Config { return &c.cfg }

func (c *Client) now() time.Duration { return time.Since(c.epoch) }
