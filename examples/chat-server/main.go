// Chat-server is a chat with rooms, for terminals and browsers, on one machine or several.
// Start reading at hub.go.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math"
	"time"

	"github.com/evloop/evloop/examples/internal/cli"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/inspect"
	"github.com/evloop/evloop/reactor/signals"
)

// defaultMemory is that of -max-memory.
const defaultMemory = 512 << 20

func main() { cli.Main(run) }

func run() error {
	var o options
	o.define(flag.CommandLine)
	maxMemory := daemon.MemoryFlag(flag.CommandLine)
	cli.ParseFlags()
	if err := o.complete(); err != nil {
		return err
	}

	var inspector *inspect.Inspector // nil is one that does nothing
	if o.inspect != "" {
		var err error
		if inspector, err = inspect.Listen(o.inspect, nil); err != nil {
			return fmt.Errorf("-inspect: %w", err)
		}
	}
	defer inspector.Close()

	loop, err := reactor.New(daemon.Start(context.Background(), *maxMemory, 1), inspector.Option())
	if err != nil {
		return err
	}
	defer loop.Close()
	defer signals.Shutdown(loop, 5*time.Second)()

	o.limits.recent = int(min(cmp.Or(*maxMemory, defaultMemory)/4, math.MaxInt32))
	o.limits.sockets = daemon.MaxClients(1, 1)
	h := newHub(loop, o.limits)
	terminals, browsers, err := h.listen(o.addr, o.http)
	if err != nil {
		return err
	}
	if o.redis != "" {
		bus, err := newRedisBus(o.redis)
		if err != nil {
			return fmt.Errorf("-redis: %w", err)
		}
		defer bus.Close()
		defer newLink(h, bus, loop.Logger()).close()
	}

	fmt.Printf("listening on %s for nc and telnet\nlistening on http://%s for browsers\n", terminals, browsers)
	if inspector != nil {
		fmt.Println("inspector on", inspector.URL())
	}
	return loop.Run(context.Background())
}
