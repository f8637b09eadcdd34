package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/evloop/evloop/reactor/http1"
)

// This file has what -header, -request-header and -strip do to a request or its reply.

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
