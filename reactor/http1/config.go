package http1

import (
	"math"
	"net/netip"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// Config holds a server's settings. A limit that is zero takes its default, and a negative one is turned off.
// A client past a limit gets the status given here, with the reason as the body. An HTTP/1 connection then closes,
// while an HTTP/2 connection goes on with its other requests.
type Config struct {
	// MaxTarget is the longest request target, in bytes. Default 16 KiB; 414.
	MaxTarget int

	// MaxHeader is the most bytes in a request's line and headers together, and also in its trailers. With HTTP/2 it
	// counts them after decoding. Default 64 KiB; 431. The listener's MaxUnconsumed must be larger.
	MaxHeader int

	// MaxBody is the largest body that is delivered whole. Default 16 MiB; 413.
	MaxBody int64

	// MaxStreamedBody is the largest body that is streamed. Default none; 413.
	MaxStreamedBody int64

	// MaxInFlight is how many requests of one connection may await their replies. Default 128.
	// An HTTP/2 client is told this limit, and a stream past it is refused. In an HTTP/1 pipeline the next request is
	// left unread until there is room, and gets 429 if nothing is sent for IdleTimeout meanwhile.
	MaxInFlight int

	// HeaderTimeout is the time from a request's first byte to the end of its header. It is also the time that a new
	// connection has to send that byte. Default 10 s; 408.
	HeaderTimeout time.Duration

	// BodyTimeout is the time that a client has for each further KiB of a whole body, and for each further byte of a
	// streamed one. It does not run while the server holds the body back, nor for a gRPC call. Default 30 s; 408.
	BodyTimeout time.Duration

	// WriteTimeout cuts off a reply when its client has taken none of the waiting output for this long. Default 30 s.
	// After the last reply of a connection, the listener's CloseTimeout takes its place.
	WriteTimeout time.Duration

	// IdleTimeout closes a connection that has had no request for this long. The default of 75 s outlasts the minute
	// for which proxies commonly keep theirs. It does not run while a reply is awaited, unless the client has
	// finished sending.
	IdleTimeout time.Duration

	// StreamBody is asked, on the loop, about each request that has a body, once its header is in. If it returns true,
	// the body is streamed whatever the handler: that runs at once, and takes the body with [Request.OnBody].
	// Otherwise, and when StreamBody is nil, the handler decides: see [Streaming].
	StreamBody func(*Request) bool

	// OnDone is called, on the loop, once for each request when its exchange has ended: by a reply, a refusal, an
	// upgrade or the loss of the client. It gets the Request that the handler got, which can be read during the call,
	// but perhaps without its body. The parts that a refused request had not yet stated are empty.
	OnDone func(*Request, Outcome)

	// TrustedProxies are the networks of the proxies and load balancers in front of this server. From those,
	// X-Forwarded-For is believed: [Request.ClientIP] and the access log give the address that it names, and a proxy
	// of our own keeps the chain. The client of a Unix socket counts as 127.0.0.1. By default nobody is trusted.
	TrustedProxies []netip.Prefix

	// DisableHTTP2 serves every client over HTTP/1.1.
	DisableHTTP2 bool
}

// never stands for a timeout that is turned off.
const never = stream.Never

// resolved returns a copy in which every limit is positive.
func (c *Config) resolved() Config {
	var r Config
	if c != nil {
		r = *c
	}
	resolve(&r.MaxTarget, 16<<10, math.MaxInt)
	resolve(&r.MaxHeader, 64<<10, math.MaxInt)
	resolve(&r.MaxBody, 16<<20, math.MaxInt)
	resolve(&r.MaxStreamedBody, math.MaxInt64, math.MaxInt64)
	resolve(&r.MaxInFlight, 128, math.MaxInt)
	resolve(&r.HeaderTimeout, 10*time.Second, never)
	resolve(&r.BodyTimeout, 30*time.Second, never)
	resolve(&r.WriteTimeout, 30*time.Second, never)
	resolve(&r.IdleTimeout, 75*time.Second, never)
	return r
}

func resolve[T ~int | ~int64](limit *T, standard, unlimited T) {
	switch {
	case *limit == 0:
		*limit = standard
	case *limit < 0:
		*limit = unlimited
	}
}
