package daemon

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	defaultMemory = 512 << 20
	// leastDefaultShare leaves each of many loops room for the largest messages that are allowed by default.
	leastDefaultShare = 64 << 20
)

// Start prepares the process to run a server on the given number of loops. Call it once, and pass the
// option that it returns to each loop. Until ctx ends:
//
//   - Each loop has an equal share of maxMemory as its memory limit. Zero means 512 MiB,
//     or 64 MiB for each loop if that is more.
//   - The garbage collector lets the heap grow to a quarter over maxMemory, plus twice whatever is in use
//     beyond it. GOMEMLIMIT, if it is set, takes the place of that rule.
//   - Memory that a burst has left behind returns to the system within seconds. Nothing wakes an idle server.
//
// Two signals no longer kill the process, even after ctx has ended. A write to a closed standard output
// or error fails instead of raising SIGPIPE. SIGHUP, which systemctl reload and logrotate send, does
// nothing unless you ask for it, as [OnHangup] and [TLSConfig] do.
func Start(ctx context.Context, maxMemory int64, loops int) reactor.Option {
	// Ignoring the signals would do as well, but child processes would inherit that.
	unheard := make(chan os.Signal, 1)
	signal.Notify(unheard, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup the children should go on ignoring it.
		signal.Notify(unheard, syscall.SIGHUP)
	}

	shares := int64(max(loops, 1))
	total := cmp.Or(max(maxMemory, 0), max(defaultMemory, leastDefaultShare*shares))
	if os.Getenv("GOMEMLIMIT") == "" {
		go paceCollector(ctx, total)
	}
	j := newJanitor()
	go j.run(ctx, collections(ctx))
	return func(l *reactor.Loop, s *seam.Settings) {
		reactor.WithMemoryLimit(max(total/shares, 1))(l, s)
		j.watch(l)
	}
}

// MemoryFlag defines the flag -max-memory, whose value is for [Start]. It stays zero unless the flag is given.
func MemoryFlag(flags *flag.FlagSet) *int64 {
	bytes := new(int64)
	usage := "drop the clients that hold most when all together hold this many `BYTES` (default " + strconv.Itoa(defaultMemory) + ")"
	flags.Func("max-memory", usage, func(text string) (err error) {
		*bytes, err = strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil || *bytes < 1 {
			return errors.New("it must be a whole number, at least 1, with no unit")
		}
		return nil
	})
	return bytes
}
