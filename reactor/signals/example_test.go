//go:build unix

package signals_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/signals"
)

func Example() {
	l, err := reactor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	defer l.Hold()() // in a server, the listener keeps the loop alive

	stop := signals.Shutdown(l, 5*time.Second)
	defer stop()
	signals.Notify(l, syscall.SIGHUP, func() {
		fmt.Println("reloading")
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
	})
	l.OnShutdown(func() { fmt.Println("shutting down") })

	_ = syscall.Kill(os.Getpid(), syscall.SIGHUP)
	fmt.Println("Run returned", l.Run(context.Background()))
	// Output:
	// reloading
	// shutting down
	// Run returned <nil>
}
