package http1

import (
	"math"
	"net/netip"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// Config holds a server's limits. A zero field takes its default, and a negative
// one turns the limit off. A client past a limit gets the status given here, with
// the reason as the body, and then its connection closes.
type Config struct {
	// MaxTarget bounds the request target, in bytes. Default 16 KiB; 414.
	MaxTarget int

	// MaxHeader bounds the request line and header fields together, and also the
	// trailers, in bytes. Default 64 KiB; 431. The listener's MaxUnconsumed must
	// be larger.
	MaxHeader int

	// MaxBody bounds a body that is delivered whole. Default 16 MiB; 413.
	MaxBody int64

	// MaxStreamedBody bounds a body that is streamed. Default none; 413.
	MaxStreamedBody int64

	// MaxInFlight bounds the pipelined requests of one connection that await their
	// replies. Default 128. The next request is left unread until there is room,
	// and gets 429 if nothing is sent for IdleTimeout meanwhile.
	MaxInFlight int

	// HeaderTimeout is the time from a request's first byte to the end of its
	// header, and for a new connection to send that byte. Default 10 s; 408.
	HeaderTimeout time.Duration

	// BodyTimeout is the time for each further KiB of a whole body, and for each
	// further byte of a streamed one. It does not run while the server itself
	// holds the body back. Default 30 s; 408.
	BodyTimeout time.Duration

	// WriteTimeout aborts a connection whose client takes none of the waiting
	// output for this long. Default 30 s. After the last reply of a connection,
	// the listener's CloseTimeout takes its place.
	WriteTimeout time.Duration

	// IdleTimeout closes a connection that has had no request for this long.
	// Default 75 s, to outlast the minute for which proxies commonly keep theirs.
	// A deferred reply may be silent for longer, unless its client has half-closed.
	IdleTimeout time.Duration

	// StreamBody is asked, on the loop, about each request that has a body, once
	// its header is in. If it returns true the handler runs at once and gets the
	// body through [Request.OnBody]. Otherwise, and when StreamBody is nil, the
	// handler runs when the whole body has arrived.
	StreamBody func(*Request) bool

	// OnDone is called, on the loop, once for each request when its exchange has
	// ended: by a reply, a refusal, an upgrade or the loss of the client. The Request
	// can be read during the call, but for its body. What a refused request had not
	// yet stated is empty.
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
