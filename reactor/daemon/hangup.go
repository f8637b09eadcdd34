package daemon

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// OnHangup calls fn after each SIGHUP, until ctx ends. The calls come one at a time from a goroutine
// of their own, so fn may block, as it does to read a file. Windows has no such signal.
func OnHangup(ctx context.Context, fn func()) {
	arrived := make(chan os.Signal, 1)
	signal.Notify(arrived, syscall.SIGHUP)
	go func() {
		defer signal.Stop(arrived)
		for await(ctx, arrived) {
			fn()
		}
	}()
}
