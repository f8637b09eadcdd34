// Echo-server sends back whatever its clients send.
package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/evloop/evloop/examples/internal/cli"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/group"
	"github.com/evloop/evloop/reactor/signals"
)

// echo needs only OnData. The loop stops reading from a client that does not read,
// and sends what is queued before it closes a connection.
type echo struct{ reactor.BaseHandler }

func (echo) OnData(c *reactor.Conn, data []byte) int {
	_, _ = c.Write(data) // if this fails, the connection is closing already
	return len(data)
}

func newEcho() reactor.Handler { return echo{} }

func main() { cli.Main(run) }

func run() error {
	addr := flag.String("addr", "127.0.0.1:7007", "listen on this `host:port`")
	loops := flag.Int("loops", 1, "run this many loops, each on a core")
	maxMemory := daemon.MemoryFlag(flag.CommandLine)
	cli.ParseFlags()

	share := daemon.Start(context.Background(), *maxMemory, *loops)
	g, err := group.New(*loops, func(int) []reactor.Option { return []reactor.Option{share} })
	if err != nil {
		return err
	}
	defer g.Close()
	defer signals.Shutdown(g, 5*time.Second)()

	config := reactor.ListenConfig{MaxConns: daemon.MaxClients(1, *loops), SurplusWaits: true}
	bound, err := g.Listen("tcp", *addr, func(*reactor.Loop) func() reactor.Handler { return newEcho }, &config)
	if err != nil {
		return err
	}
	fmt.Println("listening on", bound)
	return g.Run(context.Background())
}
