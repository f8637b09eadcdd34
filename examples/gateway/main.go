// Gateway puts a single-page application, an HTTP API and gRPC services behind one port.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/signals"
)

func main() {
	var cfg config
	addr := flag.String("addr", "127.0.0.1:8080", "listen on this `host:port`")
	flag.StringVar(&cfg.api, "api", "http://127.0.0.1:3001", "the API's servers, as `URLs` with commas between")
	flag.StringVar(&cfg.grpc, "grpc", "h2c://127.0.0.1:50051", "the gRPC servers, as `URLs` with commas between")
	flag.StringVar(&cfg.auth, "auth", "http://127.0.0.1:3002/whoami", "the `URL` that names a token's user")
	flag.StringVar(&cfg.app, "app", "dist", "the `folder` of the single-page application")
	flag.Parse()
	loop, err := reactor.New(daemon.Start(context.Background(), 0, 1))
	if err != nil {
		log.Fatal(err)
	}
	signals.Shutdown(loop, 5*time.Second)
	gateway, err := newGateway(loop, cfg)
	if err != nil {
		log.Fatal(err)
	}
	limits := reactor.ListenConfig{MaxConns: daemon.MaxClients(2, 1), SurplusWaits: true}
	listener, err := loop.Listen("tcp", *addr, http1.NewServer(loop, gateway, nil).NewHandler, &limits)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	if err := loop.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
