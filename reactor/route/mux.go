// Package route gives each request to the handler whose pattern matches it best. The patterns are those of
// [net/http.ServeMux], and so are the answers:
//
//	mux := route.New()
//	mux.Handle("GET /users/{id}", showUser)        // r.PathValue("id"); GET also matches HEAD
//	mux.Handle("/static/", files)                  // all that is below, by any method
//	mux.Handle("api.example.com/v1/{rest...}", up) // only for that host
//	mux.Handle("GET /{$}", home)                   // "/" and nothing below it
//	server := http1.NewServer(loop, mux.Serve, nil)
//
// To give a route middleware or its own limit on bodies, wrap its handler: see package middleware.
//
// It differs from ServeMux in two ways, so that a client cannot bypass a route by spelling its URL differently. Hosts
// match in any letter case, and also with a dot at the end. And a path that has "." or ".." as a segment once its
// escapes are decoded, such as /a/%2e%2e/b, gets 400.
package route

import (
	"bytes"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/internal/routing"
)

// A Mux is a set of routes. Any goroutine may call Handle, also while requests are being served. Loops can share a
// Mux if they can share its handlers, but those of [http1.Files] and of a proxy belong to one loop.
type Mux struct {
	mu      sync.RWMutex
	anyHost host
	hosts   map[string]*host
}

// A route is a pattern with its handler.
type route struct {
	pattern
	handler http1.Handler
}

func init() { routing.MarkStreaming(new(Mux).Serve) }

// New returns a Mux with no routes.
func New() *Mux { return new(Mux) }

// Handle adds a route. A pattern has the form "[METHOD ][HOST]/[PATH]". In the path, {name} stands for one segment,
// a last {name...} or slash for all the rest, and a last {$} for nothing more.
//
// Where two patterns match a request, the one that matches fewer requests wins, and one with a host wins over one
// without. Handle panics if neither would win, if the pattern is not valid, or if h is nil.
func (m *Mux) Handle(pattern string, h http1.Handler) {
	p, err := parsePattern(pattern)
	if err != nil {
		panic(fmt.Sprintf("route: pattern %q: %v", pattern, err))
	}
	if h == nil {
		panic(fmt.Sprintf("route: pattern %q has a nil handler", pattern))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	routes, added := &m.anyHost, &route{p, h}
	if p.host != "" {
		routes = childOf(&m.hosts, p.host)
	}
	if rival := routes.rivals.find(&added.pattern); rival != nil {
		panic(fmt.Sprintf("route: pattern %q conflicts with %q: some requests match both, and neither is more specific", pattern, rival.text))
	}
	routes.add(added)
}

// Serve is the Mux as an [http1.Handler]. It runs as soon as a request's header is in, and the route's own handler
// decides about the body: a plain one gets it whole, while a proxy, an adapted handler and one that is made by
// [http1.Streaming] get it as it arrives.
//
// A request that matches no route gets 404, or 405 with an Allow header if another method would match.
// A path that is not clean, or lacks only its last slash, gets a redirect.
func (m *Mux) Serve(w *http1.Response, r *http1.Request) {
	method, host, path := routing.Peek(r)
	switch v := m.decide(method, host, path); {
	case v.route != nil:
		routing.SetPattern(r, v.route.text)
		if m.isAmbiguous(v.route, method, host, path) {
			r.SetValue(routing.Ambiguous{}, true)
		}
		w.Continue(v.route.handler)
	case v.status == http.StatusTemporaryRedirect:
		redirect(w, r, v.location)
	default:
		refuse(w, v)
	}
}

// A verdict is a route, or else the Mux's own answer.
type verdict struct {
	route    *route
	status   int
	location string   // the escaped path of a redirect
	allowed  []string // the methods of a 405
}

func (m *Mux) decide(method, hostAndPort, sent []byte) verdict {
	switch {
	case len(sent) == 0 && string(method) == http.MethodConnect:
		return verdict{status: http.StatusNotFound}
	case len(sent) == 0:
		sent = []byte("/")
	case sent[0] != '/': // It is "*".
		return verdict{status: http.StatusBadRequest}
	}
	path := clean(sent)
	if hidesDotSegment(path) {
		return verdict{status: http.StatusBadRequest}
	}

	m.mu.RLock()
	defer m.mu.RUnlock()
	hosts := [...]*host{m.hostFor(hostAndPort), &m.anyHost}
	match := func(addSlash bool) (*route, bool) {
		if found, exact := hosts[0].match(method, path, addSlash); found != nil {
			return found, exact
		}
		return hosts[1].match(method, path, addSlash)
	}
	found, exact := match(false)
	lacksSlash := path[len(path)-1] != '/'
	if !exact && lacksSlash {
		if _, exact := match(true); exact {
			return verdict{status: http.StatusTemporaryRedirect, location: string(path) + "/"}
		}
	}
	switch {
	case len(path) != len(sent):
		return verdict{status: http.StatusTemporaryRedirect, location: string(path)}
	case found != nil:
		return verdict{route: found}
	}
	allowed := slices.Concat(hosts[0].methodsFor(path, lacksSlash), hosts[1].methodsFor(path, lacksSlash))
	if len(allowed) == 0 {
		return verdict{status: http.StatusNotFound}
	}
	slices.Sort(allowed)
	return verdict{status: http.StatusMethodNotAllowed, allowed: slices.Compact(allowed)}
}

// hostFor returns the routes that name a request's host, or nil.
func (m *Mux) hostFor(authority []byte) *host {
	if len(m.hosts) == 0 {
		return nil
	}
	if colon := bytes.LastIndexByte(authority, ':'); colon > bytes.LastIndexByte(authority, ']') {
		authority = authority[:colon]
	}
	var room [256]byte
	name := appendHostName(room[:0], authority)
	if routes := m.hosts[string(name)]; routes != nil {
		return routes
	}
	return m.hosts[string(bytes.TrimSuffix(name, []byte(".")))] // To DNS and to an upstream, that is the same host.
}

func redirect(w *http1.Response, r *http1.Request, escapedPath string) {
	// URL escapes what the client should have, such as a backslash, which browsers take for a slash.
	to := url.URL{Path: string(appendUnescaped(nil, []byte(escapedPath))), RawPath: escapedPath, RawQuery: r.RawQuery()}
	w.SetStatus(http.StatusTemporaryRedirect)
	w.SetHeader("Location", to.String())
	if r.Method() == http.MethodGet || r.Method() == http.MethodHead {
		w.SetHeader("Content-Type", "text/html; charset=utf-8")
		_, _ = fmt.Fprintf(w, "<a href=\"%s\">Temporary Redirect</a>.\n\n", html.EscapeString(to.String()))
	}
	w.End()
}

func refuse(w *http1.Response, v verdict) {
	reason := http.StatusText(v.status)
	switch v.status {
	case http.StatusNotFound:
		reason = "404 page not found"
	case http.StatusBadRequest:
		reason = "the target must be a path with no escaped . or .. segment"
	case http.StatusMethodNotAllowed:
		w.SetHeader("Allow", strings.Join(v.allowed, ", "))
	}
	w.SetStatus(v.status)
	w.SetHeader("Content-Type", "text/plain; charset=utf-8")
	w.SetHeader("X-Content-Type-Options", "nosniff")
	_, _ = w.WriteString(reason + "\n") // It fails only if the client has gone.
	w.End()
}
