package http1

import (
	"github.com/evloop/evloop/reactor"
	calls "github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/proxy"
)

// ProxyConfig configures [NewProxy] and [OpenProxy]. The hooks run on the loop, and any may be nil.
// A panic in one costs only its request.
type ProxyConfig struct {
	// ClientConfig has the limits and timeouts for the upstreams. MaxBody does not apply.
	ClientConfig

	// Health has the proxy check its upstreams, if its Path is set.
	Health HealthCheck

	// Key keeps the requests for which it returns the same text, such as a cookie's value, with one upstream.
	// When an upstream is added, removed or out, only that upstream's share of the keys moves. Every loop and
	// process with the same list chooses alike. A request whose key is "" goes where the load is least.
	Key func(r *Request) string

	// Rewrite may change a request before it is sent on. It runs once, however many upstreams are
	// tried. r is the request as it came.
	Rewrite func(out *ProxyRequest, r *Request)

	// ModifyReply may change a reply's Status and Header before they are passed on. If it sets Body,
	// that takes the place of the upstream's. The upstream's Content-Encoding is then dropped, and one that the
	// hook sets is kept. The hook also sees the proxy's own replies, such as 502, whose Body is already set, but
	// not its failures of gRPC calls. A 101 keeps its status. The framing is the server's to write.
	ModifyReply func(reply *Reply, r *Request)

	// KeepSlashes passes on a path with a double slash, as object stores such as S3 need. Otherwise the client is
	// redirected to the path with single slashes, since "//admin" is "/admin" to many upstreams and not to a route.
	KeepSlashes bool

	// OnError is told whenever an upstream gives no complete reply, also if another then answers the request.
	OnError func(r *Request, err error)

	// OnHealth is told when an upstream is taken out, with the reason, and when it is back, with nil.
	OnHealth func(upstream string, err error)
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

// NewProxy returns a reverse proxy, for servers on l. It copies cfg; nil means the defaults.
//
// An upstream is a URL with an optional path, which goes before each request's: "http://host:port", or
// "https://host:port", or "h2c://host:port" for HTTP/2 without TLS, as gRPC servers speak it. A Unix socket is
// "unix:/path" or "unix+h2c:/path". A client's protocol need not be the upstream's.
//
// Each request goes to the upstream that has the fewest requests and upgraded connections. If that cannot be reached,
// another gets the request, up to 8 in all. So does another if an upstream dies with a GET or another idempotent
// request, before any of the reply has been passed on. Otherwise the client gets 502, or 504 after a timeout, or 503
// past MaxWaiting; a gRPC client gets the status UNAVAILABLE. A reply that has begun is cut off so that the client
// can tell. [Proxy] says when an upstream is taken out, and can be changed while it runs.
//
// The target and the Host header go on as they came. But a path with a "." or ".." segment, in any spelling, gets
// 400, since the upstream would serve another path than the one that was routed. Headers that concern only one
// connection are dropped. X-Forwarded-For, -Host and -Proto are set in place of whatever the client claimed, unless
// it is one of the server's [Config.TrustedProxies]. Upgrades, 1xx replies and trailers are passed on.
//
// Replies are streamed. So are uploads, if the proxy is behind a [Streaming] handler such as a router, or if the
// server's [Config.StreamBody] says so. gRPC calls always are.
//
// A header that was set on the [Response] beforehand takes the place of the upstream's, except that lists such as
// Set-Cookie and Vary add up. A handler that has called [Response.Defer] may call the proxy later.
func NewProxy(l *reactor.Loop, upstreams []string, cfg *ProxyConfig) (Handler, error) {
	list := make([]Upstream, len(upstreams))
	for i, url := range upstreams {
		list[i].URL = url
	}
	p, err := OpenProxy(l, list, cfg)
	if err != nil {
		return nil, err
	}
	return p.Serve, nil
}

// internal returns the settings in the terms of package proxy. c may be nil.
func (c *ProxyConfig) internal() (cfg proxy.Config) {
	if c == nil {
		return cfg
	}
	cfg.Client, cfg.KeepSlashes = calls.Config(c.ClientConfig), c.KeepSlashes
	cfg.Health, cfg.OnHealth = proxy.HealthCheck(c.Health), c.OnHealth
	if key := c.Key; key != nil {
		cfg.Key = func(h *exchange.Handle) string { return key((*Request)(h)) }
	}
	if rewrite := c.Rewrite; rewrite != nil {
		cfg.Rewrite = func(req proxy.Request, h *exchange.Handle) proxy.Request {
			out := &ProxyRequest{Method: req.Method, Target: req.Target, Header: Fields{lines: req.Header}}
			rewrite(out, (*Request)(h))
			return proxy.Request{Method: out.Method, Target: out.Target, Header: out.Header.lines}
		}
	}
	if modify := c.ModifyReply; modify != nil {
		cfg.ModifyReply = func(given proxy.Reply, h *exchange.Handle) proxy.Reply {
			reply := &Reply{Status: given.Status, Header: Fields{lines: given.Header}, Body: given.Body}
			modify(reply, (*Request)(h))
			return proxy.Reply{Status: reply.Status, Header: reply.Header.lines, Body: reply.Body, Encoded: reply.Header.encodingSet}
		}
	}
	if onError := c.OnError; onError != nil {
		cfg.OnError = func(h *exchange.Handle, err error) { onError((*Request)(h), err) }
	}
	return cfg
}
