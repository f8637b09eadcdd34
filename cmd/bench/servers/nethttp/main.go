// Nethttp is the HTTP peer on package net/http.
package main

import (
	"crypto/tls"
	"flag"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
	"github.com/evloop/evloop/cmd/bench/internal/selfsigned"
)

var (
	cert = flag.String("cert", "", "serve TLS with the certificate and key in this PEM `file`")
	dir  = flag.String("dir", "", "serve the files in this `directory` under /files/")
)

func serve(ln net.Listener) error {
	if *cert != "" {
		config, err := selfsigned.Load(*cert)
		if err != nil {
			return err
		}
		ln = tls.NewListener(ln, config)
	}
	files := http.StripPrefix("/files", http.FileServer(http.Dir(*dir)))
	server := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/":
			w.Header().Set("Content-Type", peer.PlainText)
			_, _ = io.WriteString(w, peer.Hello) // the server closes a connection that fails
		case *dir != "" && strings.HasPrefix(r.URL.Path, "/files/"):
			files.ServeHTTP(w, r)
		default:
			http.NotFound(w, r)
		}
	})}
	return server.Serve(ln)
}

func main() { peer.Main(serve) }
