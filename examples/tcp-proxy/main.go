// Tcp-proxy relays each client to an upstream server, and can terminate TLS on the way.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"time"

	"github.com/evloop/evloop/examples/internal/cli"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/signals"
)

// proxy handles a client until it is open. From then on the pipe
// carries its bytes, back-pressure, half-close and errors, both ways.
type proxy struct {
	reactor.BaseHandler
	to string
}

func (p *proxy) OnOpen(client *reactor.Conn) {
	l, from := client.Loop(), client.RemoteAddr()
	reactor.Pipe(client, l.Dial("tcp", p.to, nil, nil), func(err error) {
		// A peer's reset is an everyday event. The rest is logged, at a bounded rate.
		if errors.Is(err, reactor.ErrShutdown) || errors.Is(err, reactor.ErrMemoryLimit) {
			l.ReportError(fmt.Errorf("the relay for %s was cut off: %w", from, err))
		} else if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
			l.ReportError(err)
		}
	})
}

func main() { cli.Main(run) }

func run() error {
	addr := flag.String("addr", "127.0.0.1:7008", "listen on this `host:port`")
	to := flag.String("to", "", "relay to this `host:port` (required)")
	certFile := flag.String("cert", "", "terminate TLS with the certificate chain in this PEM `file`")
	keyFile := flag.String("key", "", "the PEM `file` with the certificate's private key")
	maxMemory := daemon.MemoryFlag(flag.CommandLine)
	cli.ParseFlags()

	if err := checkUpstream(*to, *addr); err != nil {
		return err
	}
	secure, err := loadTLS(*certFile, *keyFile)
	if err != nil {
		return err
	}
	l, err := reactor.New(daemon.Start(context.Background(), *maxMemory, 1))
	if err != nil {
		return err
	}
	defer l.Close()
	defer signals.Shutdown(l, 5*time.Second)()

	p := &proxy{to: *to}
	// Each client needs a second descriptor for its upstream, so those that would not get one wait.
	config := reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: secure}, MaxConns: daemon.MaxClients(2, 1), SurplusWaits: true}
	ln, err := l.Listen("tcp", *addr, func() reactor.Handler { return p }, &config)
	if err != nil {
		return err
	}
	fmt.Printf("listening on %s, relaying to %s\n", ln.Addr(), *to)
	return l.Run(context.Background())
}
