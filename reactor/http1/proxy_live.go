package http1

import (
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/proxy"
)

// An Upstream is one of the servers behind a [Proxy].
type Upstream struct {
	// URL is as for [NewProxy].
	URL string
	// Weight is its share of the load, relative to the others. The default is 1, and the most is a million.
	// If a URL is listed twice, its weights add up.
	Weight int
}

// Validate returns the error that [OpenProxy] or [Proxy.SetUpstreams] would give for u. Any goroutine may call it,
// so a program can check a file of settings before it changes anything.
func (u Upstream) Validate() error { return proxy.Upstream(u).Validate() }

// A HealthCheck is a GET that a proxy sends to each of its upstreams, on a new connection. A status of 2xx or 3xx
// passes, and so does the 4xx with which a gRPC server says that it speaks nothing else.
//
// A check that fails is repeated within a second. If that fails too, the upstream gets no requests until one passes.
// A new upstream is checked at once, and gets no requests before it has passed, unless all in the list are new.
// If all upstreams fail their checks, all get requests.
type HealthCheck struct {
	// Path is what is asked for, such as "/healthz". The path of the upstream's URL is put before it.
	Path string
	// Interval is the time from one check to the next. Default 5 s.
	Interval time.Duration
	// Timeout bounds one check. Default 2 s.
	Timeout time.Duration
}

// A Proxy is a reverse proxy that can be changed and closed while it runs. It passes requests on as [NewProxy]
// describes. Its methods must be called on the loop's goroutine; from elsewhere, use [reactor.Loop.Post].
//
// An upstream is taken out when it cannot be reached, times out, sends a malformed reply or hangs up on a new
// connection. It is also taken out when five replies in a row are 502, 503 or 504, or are cut short. A client that
// leaves does not count against it, and the last upstream is never taken out.
//
// After 2 s, or 10 s if it timed out, one request tries the upstream again. If possible that is an idempotent one with
// no body, which goes on to another upstream if the trial fails. Each failed trial doubles the wait, up to 30 s,
// except that an upstream which cannot be reached is tried every 2 s. With health checks, a trial also waits for one
// to pass.
type Proxy struct {
	inner *proxy.Proxy
}

// OpenProxy returns a proxy for servers on l. It copies cfg; nil means the defaults.
// Neither its health checks nor its idle connections keep the loop alive, and they end when the loop shuts down.
func OpenProxy(l *reactor.Loop, upstreams []Upstream, cfg *ProxyConfig) (*Proxy, error) {
	inner, err := proxy.New(l, internalUpstreams(upstreams), cfg.internal())
	if err != nil {
		return nil, err
	}
	return &Proxy{inner}, nil
}

// Serve is the proxy's [Handler]. Give p.Serve itself to a router or middleware, or to [Response.Continue], so that
// uploads stream.
func (p *Proxy) Serve(w *Response, _ *Request) {
	if x := w.handle().Use("http1.Proxy.Serve"); x != nil {
		p.inner.Serve(x)
	}
}

// proxyCode is the code of p.Serve for any p, by which it is known to be relaying.
var proxyCode = codeOf(new(Proxy).Serve)

// SetUpstreams replaces the list of upstreams. One that stays keeps its connections, its load and its health.
// One that goes gets no more requests, and its connections close as its requests finish.
// If the list is empty or not valid, or the proxy is closed, SetUpstreams returns an error and changes nothing.
func (p *Proxy) SetUpstreams(upstreams []Upstream) error {
	p.inner.Loop().CheckGoroutine("http1.Proxy.SetUpstreams")
	return p.inner.SetUpstreams(internalUpstreams(upstreams))
}

// SetConfig replaces the settings, as for [OpenProxy]. The upstreams keep their load and their health. New requests
// get new connections, and the old ones close as their requests finish. After an error nothing has changed.
func (p *Proxy) SetConfig(cfg *ProxyConfig) error {
	p.inner.Loop().CheckGoroutine("http1.Proxy.SetConfig")
	return p.inner.SetConfig(cfg.internal())
}

// Close ends the health checks and closes the idle connections. Requests in flight and upgraded connections go on to
// their end, and leave nothing open. Later requests get 503. Closing again does nothing.
func (p *Proxy) Close() {
	p.inner.Loop().CheckGoroutine("http1.Proxy.Close")
	p.inner.Close()
}

func internalUpstreams(upstreams []Upstream) []proxy.Upstream {
	list := make([]proxy.Upstream, len(upstreams))
	for i, u := range upstreams {
		list[i] = proxy.Upstream(u)
	}
	return list
}
