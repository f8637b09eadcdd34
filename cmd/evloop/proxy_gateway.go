package main

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/middleware"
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
