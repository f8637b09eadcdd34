package main

import (
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/middleware"
	"github.com/evloop/evloop/reactor/route"
)

// A gateway is the service of evloop proxy on one loop. A reload gives it new routes, but each route that stays
// keeps its proxy, and so its connections and what is known of its upstreams.
type gateway struct {
	loop    *reactor.Loop
	limits  http1.ClientConfig
	current http1.Handler
	pools   map[scope]pool
	folders map[mount]http1.Handler
}

// A pool is a route's proxy.
type pool struct {
	*http1.Proxy
	settings poolSettings
}

// poolSettings are the flags that a pool's ProxyConfig is made from.
type poolSettings struct {
	rules                                           routeRules
	keepSlashes                                     bool
	connectTimeout, upstreamTimeout, healthInterval duration
}

// A mount is a folder under a prefix.
type mount struct {
	folder
	prefix string
}

func (g *gateway) handler() http1.Handler {
	return http1.Streaming(func(w *http1.Response, _ *http1.Request) { w.Continue(g.current) })
}

func (g *gateway) apply(o *options, httpsPort int) http1.Config {
	flags := &o.gateway
	pools, folders := map[scope]pool{}, map[mount]http1.Handler{}
	handlers := make([]http1.Handler, len(flags.routes))
	for i, r := range flags.routes {
		if m := (mount{r.folder, r.prefix}); m.dir != "" {
			folders[m] = g.folderFor(m)
			handlers[i] = folders[m]
		} else {
			pools[r.scope] = g.poolFor(r, flags)
			handlers[i] = pools[r.scope].Serve
		}
		handlers[i] = withHeaders(handlers[i], slices.Concat(flags.all.replyHeaders, r.replyHeaders))
	}
	for s, old := range g.pools {
		if _, stays := pools[s]; !stays {
			old.Close()
		}
	}
	g.pools, g.folders = pools, folders

	g.current = flags.routes.router(handlers, flags.all.replyHeaders)
	if flags.compress {
		g.current = middleware.Compress(g.current, nil)
	}
	if flags.redirect {
		g.current = redirectToHTTPS(g.current, httpsPort, o.trusted)
	}
	return http1.Config{MaxStreamedBody: int64(o.maxBody), StreamBody: func(*http1.Request) bool { return true }}
}

func (g *gateway) folderFor(m mount) http1.Handler {
	if kept := g.folders[m]; kept != nil {
		return kept
	}
	cfg := http1.FilesConfig{Dir: m.dir, Prefix: strings.TrimSuffix(m.prefix, "/") + "/", NoListings: true}
	if m.singlePage {
		cfg.Fallback = singlePageFile
	}
	return http1.FilesWith(g.loop, cfg)
}

func (g *gateway) poolFor(r *proxyRoute, flags *gatewayOptions) pool {
	// Where there are no routes, no spelling of a path can get round one.
	settings := poolSettings{r.routeRules, flags.routes.takesAll(), flags.connectTimeout, flags.upstreamTimeout, flags.healthInterval}
	settings.rules.replyHeaders = nil
	upstreams := make([]http1.Upstream, len(r.upstreams))
	for i, u := range r.upstreams {
		upstreams[i] = u.Upstream
	}
	kept, stays := g.pools[r.scope]
	if !stays {
		opened, err := http1.OpenProxy(g.loop, upstreams, g.proxyConfig(r, settings))
		mustBeChecked(err)
		return pool{opened, settings}
	}
	if !reflect.DeepEqual(settings, kept.settings) {
		mustBeChecked(kept.SetConfig(g.proxyConfig(r, settings)))
	}
	mustBeChecked(kept.SetUpstreams(upstreams))
	return pool{kept.Proxy, settings}
}

// mustBeChecked is for an error that the check of the flags has ruled out.
func mustBeChecked(err error) {
	if err != nil {
		panic(err)
	}
}

func (g *gateway) proxyConfig(r *proxyRoute, s poolSettings) *http1.ProxyConfig {
	cfg := &http1.ProxyConfig{
		ClientConfig: g.limits, KeepSlashes: s.keepSlashes, Key: stickyKey(r.sticky), Rewrite: rewriter(r),
		OnError: func(_ *http1.Request, err error) { g.loop.ReportError(err) },
		OnHealth: func(upstream string, err error) {
			if err != nil {
				g.loop.Logger().Warn("evloop: an upstream is out", "upstream", upstream, "err", err)
			} else {
				g.loop.Logger().Info("evloop: an upstream is back", "upstream", upstream)
			}
		},
	}
	cfg.Dial.Timeout, cfg.Timeout = time.Duration(s.connectTimeout), s.upstreamTimeout.limit()
	if r.health != "" {
		cfg.Health = http1.HealthCheck{Path: r.health, Interval: time.Duration(s.healthInterval)}
	}
	return cfg
}

// router returns the handler that gives each request to its route's handler. The router's own replies get headers.
func (t routeTable) router(handlers []http1.Handler, headers []header) http1.Handler {
	if t.takesAll() {
		return handlers[0]
	}
	refusal := func(status int, reason string) http1.Handler {
		return withHeaders(http1.Streaming(func(w *http1.Response, _ *http1.Request) { answer(w, status, reason) }), headers)
	}
	unclear := refusal(http.StatusBadRequest, "an escaped slash or a semicolon leaves it unclear which route this path is on")
	missing := refusal(http.StatusNotFound, "no route matches this host and path")
	handlerAt := func(i int) http1.Handler {
		if i < 0 {
			return missing
		}
		return handlers[i]
	}
	mux := route.New()
	for pattern, i := range t.patterns() {
		mux.Handle(pattern, handlerAt(i))
	}
	return http1.Streaming(func(w *http1.Response, r *http1.Request) {
		switch target := r.Target(); {
		case strings.ContainsAny(target, "%;") && t.dependsOnReading(t.find(r.Host(), r.Path()), r.Host(), target):
			w.Continue(unclear)
		case target == "*" || strings.Contains(target, "://") && hasURLInside(r.Path()):
			w.Continue(handlerAt(t.find(r.Host(), r.Path()))) // The Mux would refuse the first, and mangle the second.
		default:
			w.Continue(mux.Serve)
		}
	})
}

// hasURLInside reports whether a path is clean but for the two slashes of a URL, as /fetch/https://example.com is.
func hasURLInside(path string) bool {
	single := strings.ReplaceAll(path, "://", ":/")
	return single != path && cleanPath(single) == single
}

// patterns returns the routes as those of package route, each with the index of the route that it stands for, or -1.
// A prefix needs two: one for all that is below it, and one for the path without the last slash.
func (t routeTable) patterns() map[string]int {
	patterns := map[string]int{"/": t.find("", "/")}
	for _, r := range t {
		hosts := []string{r.host}
		if r.host != "" {
			hosts = append(hosts, r.host+".")
		}
		bare, asked := strings.TrimSuffix(r.prefix, "/"), net.JoinHostPort(r.host, "80")
		for _, host := range hosts {
			patterns[host+escapePath(bare)+"/"] = t.find(asked, bare+"/")
			if bare != "" {
				patterns[host+escapePath(bare)] = t.find(asked, bare)
			}
		}
	}
	return patterns
}
