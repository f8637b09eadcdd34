package main

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/evloop/evloop/reactor/http1"
)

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
