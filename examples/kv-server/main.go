// Kv-server is a key-value server that speaks Redis's protocol, with expiry, blocking queues and
// publish/subscribe. It keeps its data in memory only.
//
// Every command runs on the loop, so each is atomic and nothing needs a lock.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/evloop/evloop/examples/internal/cli"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/signals"
)

const shutdownGrace = 5 * time.Second

func main() { cli.Main(run) }

func run() error {
	addr := flag.String("addr", "127.0.0.1:6380", "listen on `host:port`")
	dataMiB := flag.Int64("max-data", defaultLimits.data/mib, "refuse writes past this many `MiB` of keys and values")
	buffersMiB := flag.Int64("max-buffers", defaultBuffers/mib, "drop the largest clients when all together hold this many `MiB`")
	cli.ParseFlags()
	if min(*dataMiB, *buffersMiB) < 1 || max(*dataMiB, *buffersMiB) > 1<<30 {
		return errors.New("-max-data and -max-buffers must be from 1 to 1073741824 MiB")
	}
	if *addr == "" { // It would mean every interface, and there is no password.
		return errors.New("-addr is empty: give host:port")
	}

	loop, err := reactor.New(daemon.Start(context.Background(), *buffersMiB*mib, 1))
	if err != nil {
		return err
	}
	defer loop.Close()
	defer signals.Shutdown(loop, shutdownGrace)()

	ln, err := listen(loop, *addr, limits{data: *dataMiB * mib, clients: defaultLimits.clients, sockets: daemon.MaxClients(1, 1)})
	if err != nil {
		return err
	}
	fmt.Println("listening on", ln.Addr())
	fmt.Println("data is kept in memory only, and is lost when the server stops")
	return loop.Run(context.Background())
}
