package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A proxyRoute is a part of the traffic, and the servers that share it.
type proxyRoute struct {
	host      string // as hostName gives it; empty for any
	prefix    string // as cleanPath gives it
	upstreams []string
}

func (r proxyRoute) takesAll() bool { return r.host == "" && r.prefix == "/" }

// A routeTable is in the order in which routes are tried: those with a host first, and longer prefixes before shorter.
type routeTable []proxyRoute

// add takes [HOST]/PREFIX=URL.
func (t *routeTable) add(text string) error {
	pattern, upstream, _ := strings.Cut(text, "=")
	pattern, upstream = strings.TrimSpace(pattern), strings.TrimSpace(upstream)
	host, prefix, slashed := strings.Cut(pattern, "/")
	prefix, err := url.PathUnescape("/" + prefix)
	switch site, siteErr := url.Parse("//" + host); {
	case upstream == "":
		return errors.New("the URL to pass requests on to is missing")
	case !slashed:
		return errors.New("it must be [HOST]/PREFIX=URL, with a slash even for an empty prefix")
	case siteErr != nil || site.Host != host || site.Port() != "" || strings.HasSuffix(host, ":"):
		return fmt.Errorf("the host %q must be a name or address, with no scheme or port", host)
	case err != nil || strings.ContainsAny(pattern, "*?#"):
		return errors.New("it must begin with a plain host and path, with no wildcard, query or bad escape")
	}
	route := proxyRoute{host: hostName(host), prefix: cleanPath(prefix)}
	i, found := slices.BinarySearchFunc(*t, route, func(a, b proxyRoute) int {
		return cmp.Or(cmp.Compare(b.host, a.host), cmp.Compare(len(b.prefix), len(a.prefix)), cmp.Compare(a.prefix, b.prefix))
	})
	if !found {
		*t = slices.Insert(*t, i, route)
	}
	(*t)[i].upstreams = append((*t)[i].upstreams, upstream)
	return nil
}

// find returns the index of the route for a request's host and unescaped path, or -1.
func (t routeTable) find(host, path string) int {
	host, path = hostName(host), cleanPath(path)
	return slices.IndexFunc(t, func(r proxyRoute) bool {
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
			u, err := url.Parse(upstream)
			if err != nil || cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]) != ownPort {
				continue
			}
			if ip := localIP(u.Hostname()); ip.IsValid() && ip == own || ip.IsLoopback() && own.IsUnspecified() {
				return usageError{fmt.Errorf("%s is the proxy's own address; listen on another", upstream)}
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
