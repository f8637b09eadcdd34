package main

import (
	"net"
	"net/http"
	"strings"

	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/route"
)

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
