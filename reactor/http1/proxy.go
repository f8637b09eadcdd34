package http1

import (
	"errors"
	"fmt"

	"github.com/evloop/evloop/reactor"
)

// ProxyConfig configures [NewProxy]. The hooks run on the loop, and any may be nil.
// A panic in one costs only its request.
type ProxyConfig struct {
	// ClientConfig has the limits and timeouts for the upstreams. MaxBody does not apply.
	ClientConfig

	// Rewrite may change a request before it is sent on. It runs once, however many upstreams are
	// tried. r is the request as it came.
	Rewrite func(out *ProxyRequest, r *Request)

	// ModifyReply may change a reply's Status and Header before they are passed on. If it sets Body,
	// that takes the place of the upstream's. It sees the proxy's own 502, 503 and 504 too, whose
	// Body is already set. A 101 keeps its status. The framing is the server's to write.
	ModifyReply func(reply *Reply, r *Request)

	// KeepSlashes passes on a path with a double slash, as a store of objects needs. Otherwise the client is
	// redirected to the path with single slashes, since "//admin" is "/admin" to many upstreams and not to a route.
	KeepSlashes bool

	// OnError is told of each failure of an upstream, also if another then answers the request.
	OnError func(r *Request, err error)
}

// A ProxyRequest is the head of a request that a proxy is about to send on.
type ProxyRequest struct {
	Method string

	// Target is the path and the query, with their escapes. The path of the upstream's URL is
	// put before it. Bytes that cannot be in a target are escaped, and a missing first slash is added.
	Target string

	// Header has no hop-by-hop fields, and has X-Forwarded-For, -Host and -Proto. If Host is
	// deleted, the upstream's own is sent. The framing is the proxy's to write.
	Header Fields
}

// A proxy is what the requests of one [NewProxy] share.
type proxy struct {
	cfg       ProxyConfig
	client    *Client
	upstreams balancer
	spare     []*relay
	lines     []byte // where the header of each reply is put together
}

// NewProxy returns a reverse proxy, for servers on l. It copies cfg; nil means the defaults.
// An upstream is "http://host:port" or "https://host:port", with an optional path, or "unix:/path".
// Uploads are streamed if the server's [Config.StreamBody] says so, and replies always are.
//
// Each request goes to the upstream that has the fewest in flight. One that cannot be reached is left
// out for two seconds, and another gets the request. So does another if an upstream dies with an
// idempotent request, before any of the reply has been passed on. Otherwise the client gets 502, or
// 504 after a timeout, or 503 past MaxWaiting; a reply that has begun is cut off so that it can tell.
//
// A path with a "." or ".." segment, in any spelling, gets 400: the upstream would serve another path than
// the one that was routed. Otherwise the target and the Host header go on as they came.
// Hop-by-hop headers are dropped, and
// X-Forwarded-For, -Host and -Proto are set in place of whatever the client claimed. Upgrades, 1xx
// replies and trailers are relayed. A header that was set on the [Response] beforehand takes the place
// of the upstream's, but for lists such as Set-Cookie and Vary, which add up.
// A handler that has called [Response.Defer] may call the proxy later, and may end the reply itself.
func NewProxy(l *reactor.Loop, upstreams []string, cfg *ProxyConfig) (Handler, error) {
	if len(upstreams) == 0 {
		return nil, errors.New("http1: a proxy needs an upstream")
	}
	p := new(proxy)
	if cfg != nil {
		p.cfg = *cfg
	}
	p.client = NewClient(l, &p.cfg.ClientConfig)
	for _, text := range upstreams {
		u, at, err := parseUpstream(text)
		if err != nil {
			return nil, fmt.Errorf("http1: upstream %q: %w", text, err)
		}
		u.origin = &origin{client: p.client, at: at}
		p.upstreams.all = append(p.upstreams.all, u)
	}
	return relaying(p.serve).serve, nil
}

func (p *proxy) serve(w *Response, _ *Request) {
	x := w.handle().Use("http1.NewProxy's Handler")
	if x == nil {
		return
	}
	if !x.Blank() {
		panic("http1: the proxy was given a reply that has already begun")
	}
	if !x.AdmitStream() {
		return
	}
	// The client's next request waits, so that a pipeline cannot take more of the pool than one connection.
	x.Reserve()
	x.SetVerbatim()
	r := p.newRelay(w, x)
	x.Delegate(r)
	if r.prepare() {
		r.tryNext()
	}
}
