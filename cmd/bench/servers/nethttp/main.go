// Nethttp is the peer on package net/http, for both protocols. With -to it is a reverse proxy.
package main

import (
	"flag"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
)

var (
	cert = flag.String("cert", "", "serve TLS with the certificate and key in this PEM `file`")
	dir  = flag.String("dir", "", "serve the files in this `directory` under /files/")
	to   = flag.String("to", "", "pass requests on to this `URL`, whose scheme is http or h2c")
)

func site() http.Handler {
	files := http.StripPrefix("/files", http.FileServer(http.Dir(*dir)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/":
			w.Header().Set("Content-Type", peer.PlainText)
			_, _ = io.WriteString(w, peer.Hello) // the server closes a connection that fails
		case *dir != "" && strings.HasPrefix(r.URL.Path, "/files/"):
			files.ServeHTTP(w, r)
		default:
			http.NotFound(w, r)
		}
	})
}

func proxy() http.Handler {
	scheme, host, _ := strings.Cut(*to, "://")
	transport := &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(scheme != "h2c")
	transport.Protocols.SetUnencryptedHTTP2(scheme == "h2c")
	target := &url.URL{Scheme: "http", Host: host}
	return &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
	}}
}

func serve(ln net.Listener) error {
	server := http.Server{Handler: site(), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if *to != "" {
		server.Handler = proxy()
	}
	if *cert != "" {
		return server.ServeTLS(ln, *cert, *cert)
	}
	return server.Serve(ln)
}

func main() { peer.Main(serve) }
