package main

import (
	"context"
	"io"
	"slices"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/http1"
)

const proxyHelp = `Usage: evloop proxy -to URL [flags]

Passes HTTP requests, WebSockets and gRPC calls on to other servers until SIGINT or
SIGTERM, then finishes the requests in flight. A second signal stops it at once.

  evloop proxy -addr :8080 -to http://10.0.0.1:3000 -to http://10.0.0.2:3000 \
      -route /api=http://10.0.0.3:4000 -route docs.example.com/=dir:/srv/docs

A URL begins with http://, https://, h2c:// or unix:. In its place, dir:DIR serves a
folder, and spa:DIR also answers with its index.html for pages that are not there.

A ROUTE is [HOST]/PREFIX, and that of -to is /. A request takes the route with its
host, or else one with none, whose PREFIX is the longest that begins its path. /api
stands for /api and /api/..., but not /apiary. Servers of one route share its load.
A flag that may begin with ROUTE= holds for all routes without it.

Flags:
`

// idleEach is how many idle connections a route keeps on each loop, if descriptors allow.
const idleEach = 1024

func proxy(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := readProxyOptions(args, stdout)
	if err != nil {
		return err
	}
	// A client takes a pair of descriptors, and some pairs are set aside for the connections that idle in the pools.
	pairs := daemon.MaxClients(2, int(o.loops))
	if slices.ContainsFunc(o.gateway.routes, func(r *proxyRoute) bool { return r.folder.dir != "" }) {
		pairs = max(pairs-http1.FilesKeptOpen/2, 1)
	}
	pooled := min(pairs/2, idleEach*len(o.gateway.routes))
	s := &server{maxClients: pairs - pooled/2, stdout: stdout, stderr: stderr}
	limits := http1.ClientConfig{MaxConns: s.maxClients, MaxIdle: max(pooled/len(o.gateway.routes), 1)}
	s.newService = func(loop *reactor.Loop) service { return &gateway{loop: loop, limits: limits} }
	if len(o.gateway.files) > 0 {
		s.reread = func() (*options, error) { return readProxyOptions(args, io.Discard) }
	}
	return s.run(ctx, o)
}

// readProxyOptions takes the command line, and then each -config file that it names.
func readProxyOptions(args []string, stdout io.Writer) (*options, error) {
	o := newOptions("proxy")
	o.flags.Var(&o.maxBody, "max-body", "refuse a request body of more than this many `BYTES` (default no limit)")
	o.gateway.define(o.flags)
	if err := o.flags.parseCommandLine(args, proxyHelp, stdout); err != nil {
		return nil, err
	}
	for _, name := range o.gateway.files {
		if err := o.flags.parseFile(name); err != nil {
			return nil, err
		}
	}
	if err := o.check(); err != nil {
		return nil, err
	}
	return o, o.gateway.check(o)
}
