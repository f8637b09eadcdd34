package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/middleware"
	"github.com/evloop/evloop/reactor/route"
)

type config struct{ api, grpc, auth, app string }

func newGateway(loop *reactor.Loop, cfg config) (http1.Handler, error) {
	api, apiErr := openPool(loop, cfg.api)
	grpc, grpcErr := openPool(loop, cfg.grpc)
	if err := errors.Join(apiErr, grpcErr); err != nil {
		return nil, err
	}
	tokens := newTokens(loop, cfg.auth)
	limiter := middleware.NewLimiter(middleware.LimitConfig{Requests: 100, Per: time.Second})
	// The limit comes first, so that it also protects the service that checks tokens.
	private := func(next http1.Handler) http1.Handler { return middleware.RateLimit(tokens.require(next), limiter) }

	mux := route.New()
	mux.Handle("/", http1.FilesWith(loop, http1.FilesConfig{Dir: cfg.app, Fallback: "index.html"}))
	mux.Handle("/api/", private(api.Serve))
	mux.Handle("GET /ws", private(api.Serve)) // A proxy passes a WebSocket on like any other request.
	mux.Handle("GET /events", private(clock))
	mux.Handle("POST /shop.Orders/", private(grpc.Serve)) // A gRPC call's path is /package.Service/Method.
	return middleware.Compress(mux.Serve, nil), nil
}

// openPool returns a proxy that shares requests among the healthy servers of a list.
func openPool(loop *reactor.Loop, urls string) (*http1.Proxy, error) {
	var upstreams []http1.Upstream
	for url := range strings.SplitSeq(urls, ",") {
		upstreams = append(upstreams, http1.Upstream{URL: url})
	}
	return http1.OpenProxy(loop, upstreams, &http1.ProxyConfig{
		Health: http1.HealthCheck{Path: "/healthz"},
		Rewrite: func(out *http1.ProxyRequest, r *http1.Request) {
			out.Header.Set("User", r.Value(userKey{}).(string)) // in place of any that the client sent
		},
		OnHealth: func(url string, err error) { loop.Logger().Info("health", "upstream", url, "err", err) },
	})
}

// clock sends a server-sent event each second, except to a client that is behind.
func clock(w *http1.Response, r *http1.Request) {
	w.SetHeader("Content-Type", "text/event-stream")
	w.SetHeader("Cache-Control", "no-store")
	w.Defer()
	w.Flush()
	ticker := r.Conn().Loop().SetInterval(time.Second, func() {
		if !w.Full() {
			fmt.Fprintf(w, "data: %s\n\n", time.Now().UTC().Format(time.RFC3339))
		}
	})
	w.OnDone(func(http1.Outcome) { ticker.Stop() })
	w.OnShutdown(w.End)
}
