package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/evloop/evloop/reactor/http1"
)

// This file has what the proxy's flags do to a request or its reply.

// A header is one -header or -request-header.
type header struct {
	name, value string // an empty value removes it
	adds        bool   // an earlier flag for the same routes has the name, and both count
}

var (
	token = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	// nginxVariable finds what is meant to be replaced, and would be sent as it stands.
	nginxVariable  = regexp.MustCompile(`^\$[a-z_]+$|\$(host|remote_addr|scheme|request_uri|http_\w+|proxy_\w+)\b`)
	framingHeaders = []string{"Connection", "Content-Length", "Expect", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}
)

func appendHeader(headers []header, line string) ([]header, error) {
	name, value, found := strings.Cut(line, ":")
	h := header{name: strings.TrimSpace(name), value: strings.TrimSpace(value)}
	h.adds = slices.ContainsFunc(headers, func(earlier header) bool { return strings.EqualFold(earlier.name, h.name) })
	switch {
	case !found || !token.MatchString(h.name) || strings.ContainsFunc(h.value, unicode.IsControl):
		return nil, fmt.Errorf("%q must be NAME: VALUE", line)
	case slices.Contains(framingHeaders, http.CanonicalHeaderKey(h.name)):
		return nil, fmt.Errorf("%s is the proxy's own to set", h.name)
	case h.adds && strings.EqualFold(h.name, "Host"):
		return nil, errOnlyOnce
	case nginxVariable.MatchString(h.value):
		return nil, fmt.Errorf("%q has a variable, and there are none; Host and X-Forwarded-* need no flag", h.value)
	}
	return append(headers, h), nil
}

// withHeaders gives the replies of next the headers.
func withHeaders(next http1.Handler, headers []header) http1.Handler {
	var removed []string
	for _, h := range headers {
		removed = slices.DeleteFunc(removed, func(name string) bool { return strings.EqualFold(name, h.name) })
		if h.value == "" {
			removed = append(removed, h.name)
		}
	}
	remove := func(head *http1.ReplyHead, _ io.Writer) io.WriteCloser {
		for _, name := range removed {
			head.Header.Del(name)
		}
		return nil
	}
	if len(headers) == 0 {
		return next
	}
	return http1.Streaming(func(w *http1.Response, _ *http1.Request) {
		for _, h := range headers {
			switch {
			case h.value == "":
			case h.adds:
				w.AddHeader(h.name, h.value)
			default:
				w.SetHeader(h.name, h.value)
			}
		}
		if len(removed) > 0 {
			w.Filter(remove)
		}
		w.Continue(next)
	})
}

// rewriter returns a route's ProxyConfig.Rewrite, which is nil if there is nothing to change.
func rewriter(route *proxyRoute) func(*http1.ProxyRequest, *http1.Request) {
	prefix := strings.TrimSuffix(route.prefix, "/")
	strips := route.strip && prefix != ""
	if !strips && len(route.requestHeaders) == 0 {
		return nil
	}
	segments, escaped := strings.Count(prefix, "/"), escapePath(prefix)
	return func(out *http1.ProxyRequest, _ *http1.Request) {
		if strips {
			out.Target = dropSegments(out.Target, segments)
			out.Header.Set("X-Forwarded-Prefix", escaped)
		}
		for _, h := range route.requestHeaders {
			if !h.adds || h.value == "" {
				out.Header.Del(h.name)
			}
			if h.value != "" {
				out.Header.Add(h.name, h.value)
			}
		}
	}
}

func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// dropSegments counts segments, and not letters, since the client may have escaped some of the prefix.
func dropSegments(target string, n int) string {
	for range n {
		end := strings.IndexAny(target[1:], "/?")
		if end < 0 {
			return "/"
		}
		target = target[1+end:]
	}
	return target
}

// stickyKey returns the ProxyConfig.Key that a -sticky describes, or nil.
func stickyKey(text string) func(*http1.Request) string {
	kind, name, _ := strings.Cut(text, ":")
	kind, name = strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(name)
	switch {
	case kind == "ip" && name == "":
		return func(r *http1.Request) string { return string(r.ClientIP().AsSlice()) }
	case !token.MatchString(name):
	case kind == "header":
		return func(r *http1.Request) string { return r.Header(name) }
	case kind == "cookie":
		return func(r *http1.Request) string { return cookieValue(r, name) }
	}
	return nil
}

func cookieValue(r *http1.Request, name string) string {
	lender := http.Request{Header: http.Header{}} // Its Cookie method passes over other cookies that are malformed.
	for field, value := range r.Headers() {
		if strings.EqualFold(field, "Cookie") {
			lender.Header.Add("Cookie", value)
		}
	}
	cookie, err := lender.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// redirectToHTTPS passes on the requests that came with TLS, to us or to a trusted balancer. The others are sent to port.
func redirectToHTTPS(next http1.Handler, port int, trusted networks) http1.Handler {
	return http1.Streaming(func(w *http1.Response, r *http1.Request) {
		if _, secure := r.Conn().TLSState(); secure {
			w.Continue(next)
			return
		}
		proto, port := forwardedProto(r, trusted), port
		if strings.EqualFold(proto, "https") {
			w.Continue(next)
			return
		}
		if proto != "" { // The client knows the balancer's ports, and not ours.
			port = 443
		}
		host := (&url.URL{Host: r.Host()}).Hostname()
		target, err := url.ParseRequestURI(r.Target())
		if err != nil || host == "" || target.Path == "*" {
			answer(w, http.StatusBadRequest, "this server needs HTTPS")
			return
		}
		w.SetHeader("Location", "https://"+strings.TrimSuffix(net.JoinHostPort(host, strconv.Itoa(port)), ":443")+target.RequestURI())
		status := http.StatusPermanentRedirect // It keeps the method and the body.
		if r.Method() == http.MethodGet || r.Method() == http.MethodHead {
			status = http.StatusMovedPermanently
		}
		answer(w, status, http.StatusText(status))
	})
}

// forwardedProto returns the scheme that the client used, if a trusted balancer says so.
func forwardedProto(r *http1.Request, trusted networks) string {
	peer, _ := netip.ParseAddrPort(r.Conn().RemoteAddr().String())
	if !slices.ContainsFunc(trusted, func(network netip.Prefix) bool { return network.Contains(peer.Addr().Unmap().WithZone("")) }) {
		return ""
	}
	first, _, _ := strings.Cut(r.Header("X-Forwarded-Proto"), ",")
	return strings.TrimSpace(first)
}
