// Helpers is an HTTP server on evloop whose routes each need another goroutine, except for /.
// All give the same greeting.
package main

import (
	"context"
	"flag"
	"io"
	"log"
	"net/http"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
	"github.com/evloop/evloop/cmd/bench/internal/selfsigned"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
)

var (
	tlsAddr = flag.String("tls-addr", "127.0.0.1:7001", "serve TLS on this `address`")
	cert    = flag.String("cert", "", "the PEM `file` with the certificate and key")
)

// A write fails only if the client has gone, so the routes do not look at errors.
func routes(l *reactor.Loop) http1.Handler {
	adapted := http1.Adapt(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, peer.Hello)
	}), nil)
	finish := func(w *http1.Response) {
		_, _ = w.WriteString(peer.Hello)
		w.End()
	}
	replies := make(chan *http1.Response, 1) // the load has one request outstanding
	go func() {
		for w := range replies {
			_ = l.Post(func() { finish(w) })
		}
	}()
	return func(w *http1.Response, r *http1.Request) {
		switch r.Path() {
		case "/adapted":
			adapted(w, r)
		case "/work":
			w.Defer()
			reactor.Work(context.Background(), l, func(context.Context) (int, error) { return 0, nil }, func(int, error) { finish(w) })
		case "/channel":
			w.Defer()
			replies <- w
		default:
			finish(w)
		}
	}
}

func serve() (err error) {
	var secure reactor.ListenConfig
	if secure.TLS, err = selfsigned.Load(*cert); err != nil {
		return err
	}
	l, err := reactor.New()
	if err != nil {
		return err
	}
	server := http1.NewServer(l, routes(l), nil)
	if _, err := l.Listen("tcp", *tlsAddr, server.NewHandler, &secure); err != nil {
		return err
	}
	ln, err := l.Listen("tcp", *peer.Addr, server.NewHandler, nil)
	if err != nil {
		return err
	}
	log.Println("listening on", ln.Addr())
	return l.Run(context.Background())
}

func main() {
	flag.Parse()
	log.Fatal(serve())
}
