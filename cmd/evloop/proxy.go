package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"net/http"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/http1"
)

const proxyHelp = `Usage: evloop proxy -to URL [flags]

Passes HTTP requests and WebSockets on to other servers until SIGINT or SIGTERM,
then finishes the requests in flight. A second signal stops it at once.

  evloop proxy -addr :8080 -to http://10.0.0.1:3000 -to http://10.0.0.2:3000 \
      -route /api=http://10.0.0.3:4000 -route docs.example.com/=unix:/run/docs.sock

A request takes the route with its host, or else one with none, whose PREFIX is the
longest that begins its path. /api stands for /api and /api/..., but not /apiary.
The path is passed on whole. Servers that are given for the same route share its load.

Flags:
`

// idleEach is how many idle connections a route keeps on each loop, if descriptors allow.
const idleEach = 1024

func proxy(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	var table routeTable
	flags, maxBody := flag.NewFlagSet("proxy", flag.ContinueOnError), count(0)
	flags.Func("to", "pass requests on to the server at this `URL`; may repeat", func(to string) error { return table.add("/=" + to) })
	flags.Func("route", "pass on those for `[HOST]/PREFIX=URL` elsewhere; may repeat", table.add)
	flags.Var(&maxBody, "max-body", "refuse a request body of more than this many `BYTES` (default no limit)")
	o, err := parseOptions(flags, args, proxyHelp, stdout)
	if err != nil {
		return err
	}
	if len(table) == 0 {
		return usageError{errors.New("-to is required: the URL of the server to pass requests on to")}
	}
	// A client takes a pair of descriptors, and some pairs are set aside for the connections that idle in the pools.
	pairs := daemon.MaxClients(2, int(o.loops))
	pooled := min(pairs/2, idleEach*len(table))
	s := server{options: o, upstreams: table, maxClients: pairs - pooled/2}
	pool := http1.ClientConfig{MaxConns: s.maxClients, MaxIdle: max(pooled/len(table), 1)}
	s.newHandler = func(loop *reactor.Loop) (http1.Handler, error) { return table.newHandler(loop, pool) }
	s.config = http1.Config{MaxStreamedBody: int64(maxBody), StreamBody: func(*http1.Request) bool { return true }}
	return s.run(ctx, stdout, stderr)
}

// newHandler returns the handler of one loop, which has a pool of connections for each route.
func (t routeTable) newHandler(loop *reactor.Loop, pool http1.ClientConfig) (http1.Handler, error) {
	cfg := http1.ProxyConfig{ClientConfig: pool, OnError: func(_ *http1.Request, err error) { loop.ReportError(err) }}
	cfg.KeepSlashes = t[0].takesAll() // Where there are no routes, no spelling of a path can get round one.
	proxies := make([]http1.Handler, len(t))
	for i, route := range t {
		var err error
		if proxies[i], err = http1.NewProxy(loop, route.upstreams, &cfg); err != nil {
			return nil, usageError{err}
		}
	}
	if t[0].takesAll() {
		return proxies[0], nil
	}
	return func(w *http1.Response, r *http1.Request) {
		switch i := t.find(r.Host(), r.Path()); {
		case t.dependsOnReading(i, r.Host(), r.Target()):
			answer(w, http.StatusBadRequest, "an escaped slash or a semicolon leaves it unclear which route this path is on")
		case i < 0:
			answer(w, http.StatusNotFound, "no route matches this host and path")
		default:
			proxies[i](w, r)
		}
	}, nil
}
