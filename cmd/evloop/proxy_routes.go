package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/evloop/evloop/reactor/http1"
)

// A scope is the [HOST]/PREFIX that names a route.
type scope struct {
	host   string // as hostName gives it; empty for any
	prefix string // as cleanPath gives it
}

func (s scope) String() string { return s.host + s.prefix }

// everything is the scope of -to.
var everything = scope{prefix: "/"}

func parseScope(text string) (scope, error) {
	text = strings.TrimSpace(text)
	host, prefix, slashed := strings.Cut(text, "/")
	prefix, err := url.PathUnescape("/" + prefix)
	switch site, siteErr := url.Parse("//" + host); {
	case !slashed:
		return scope{}, errors.New("a route must be [HOST]/PREFIX=URL, with a slash even for an empty prefix")
	case siteErr != nil || site.Host != host || site.Port() != "" || strings.HasSuffix(host, ":"):
		return scope{}, fmt.Errorf("the host %q must be a name or address, with no scheme or port", host)
	case err != nil || strings.ContainsAny(text, "*?#"):
		return scope{}, errors.New("it must begin with a plain host and path, with no wildcard, query or bad escape")
	}
	return scope{host: hostName(host), prefix: cleanPath(prefix)}, nil
}

// A proxyRoute is a part of the traffic, and where it goes: to upstreams that share it, or to a folder.
type proxyRoute struct {
	scope
	upstreams []upstreamFlag
	folder    folder
	routeRules
}

// An upstreamFlag is one -to, or the URL of one -route.
type upstreamFlag struct {
	http1.Upstream
	at place
}

// A folder is what dir:DIR or spa:DIR names.
type folder struct {
	dir        string
	singlePage bool
}

// A routeTable is in the order of precedence: routes with a host first, and longer prefixes before shorter.
type routeTable []*proxyRoute

func (t routeTable) takesAll() bool { return t[0].scope == everything }

func (t routeTable) search(s scope) (int, bool) {
	return slices.BinarySearchFunc(t, s, func(a *proxyRoute, b scope) int {
		return cmp.Or(cmp.Compare(b.host, a.host), cmp.Compare(len(b.prefix), len(a.prefix)), cmp.Compare(a.prefix, b.prefix))
	})
}

// add takes [HOST]/PREFIX=URL.
func (t *routeTable) add(text string, at place) error {
	pattern, to, _ := strings.Cut(text, "=")
	to = strings.TrimSpace(to)
	if to == "" {
		return errors.New("the URL to pass requests on to is missing")
	}
	s, err := parseScope(pattern)
	if err != nil {
		return err
	}
	i, found := t.search(s)
	if !found {
		*t = slices.Insert(*t, i, &proxyRoute{scope: s})
	}
	route := (*t)[i]
	kind, dir, _ := strings.Cut(to, ":")
	singlePage := strings.EqualFold(kind, "spa")
	isFolder := singlePage || strings.EqualFold(kind, "dir")
	switch {
	case found && (isFolder || route.folder.dir != ""):
		return fmt.Errorf("the route %s is given already, and a folder shares it with nothing", s)
	case isFolder:
		route.folder = folder{dir, singlePage}
		return route.folder.check()
	}
	route.upstreams = append(route.upstreams, upstreamFlag{http1.Upstream{URL: to}, at})
	return http1.Upstream{URL: to}.Validate()
}

const singlePageFile = "index.html"

func (f folder) check() error {
	if err := checkDir(f.dir); err != nil || !f.singlePage {
		return err
	}
	_, err := os.Stat(filepath.Join(f.dir, singlePageFile))
	return err
}

// find returns the index of the route for a request's host and unescaped path, or -1.
func (t routeTable) find(host, path string) int {
	host, path = hostName(host), cleanPath(path)
	return slices.IndexFunc(t, func(r *proxyRoute) bool {
		rest, begins := strings.CutPrefix(path, r.prefix)
		atBoundary := rest == "" || rest[0] == '/' || strings.HasSuffix(r.prefix, "/")
		return begins && atBoundary && (r.host == "" || r.host == host)
	})
}

// pathParameters matches what Java's servers drop from each segment of a path.
var pathParameters = regexp.MustCompile(";[^/]*")

// dependsOnReading reports whether some upstream would find a target on another route than the given one.
// To some servers %2F, or %5C, is a slash, and to others it is part of a name.
func (t routeTable) dependsOnReading(route int, host, target string) bool {
	target, _, _ = strings.Cut(target, "?")
	if !strings.ContainsAny(target, "%;") {
		return false
	}
	strict, err := url.ParseRequestURI(strings.NewReplacer("%2F", "%252F", "%2f", "%252f").Replace(target))
	if err != nil {
		return true
	}
	loose := strings.NewReplacer("%2F", "/", "%2f", "/", `\`, "/").Replace(strict.Path)
	return t.find(host, strict.Path) != route || t.find(host, pathParameters.ReplaceAllString(loose, "")) != route
}

// hostName drops what does not change the host that is meant: a port, a final dot and letter case.
func hostName(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

// cleanPath resolves dots and doubled slashes as the upstream will, so that they cannot steer a request past its route.
func cleanPath(p string) string {
	clean := path.Clean(p)
	switch {
	case !strings.HasPrefix(clean, "/"): // OPTIONS *
		return "/"
	case clean != "/" && (strings.HasSuffix(p, "/") || strings.HasSuffix(p, "/.") || strings.HasSuffix(p, "/..")):
		return clean + "/"
	}
	return clean
}

// checkNotAt names an upstream that plainly is the listener at addr, to which each request would come back for ever.
func (t routeTable) checkNotAt(addr string) error {
	ownHost, ownPort, _ := net.SplitHostPort(addr)
	own := localIP(cmp.Or(ownHost, "::"))
	for _, route := range t {
		for _, upstream := range route.upstreams {
			u, err := url.Parse(upstream.URL)
			if err != nil || cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443", "h2c": "80"}[u.Scheme]) != ownPort {
				continue
			}
			if ip := localIP(u.Hostname()); ip.IsValid() && ip == own || ip.IsLoopback() && own.IsUnspecified() {
				return upstream.at.misuse("%s is the proxy's own address; listen on another", upstream.URL)
			}
		}
	}
	return nil
}

// localIP returns the address that host has without a look-up, or an invalid one.
func localIP(host string) netip.Addr {
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	ip, _ := netip.ParseAddr(host)
	return ip
}
