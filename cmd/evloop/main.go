// Command evloop runs a demonstration HTTP server or a reverse proxy on the event loop, and a lesson
// on how the loop works. Run it with no arguments for the list of commands.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"unicode"

	"github.com/evloop/evloop/cmd/evloop/internal/lesson"
)

const usage = `evloop is an event loop for Go network servers.

Usage:
  evloop serve [flags]   run an HTTP and WebSocket server on the loop
  evloop proxy [flags]   run a reverse proxy on the loop
  evloop lesson [args]   learn how the loop orders its callbacks
  evloop version         print the version

"evloop COMMAND -h" explains a command.
`

const (
	exitFailure = 1
	exitUsage   = 2
)

// A usageError is a fault in the command line.
type usageError struct{ error }

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }

// run returns the exit status. A failure is one line on stderr.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		args = []string{"help"}
	}
	var err error
	switch command, rest := args[0], args[1:]; command {
	case "help", "-h", "-help", "--help":
		_, err = io.WriteString(stdout, usage)
	case "serve":
		err = serve(ctx, rest, stdout, stderr)
	case "proxy":
		err = proxy(ctx, rest, stdout, stderr)
	case "lesson":
		return lesson.Main(rest, stdout, stderr)
	case "version", "-version", "--version":
		err = version(rest, stdout)
	default:
		err = usageError{fmt.Errorf("unknown command %q; the commands are serve, proxy, lesson and version", command)}
	}
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	complain(stderr, err)
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailure
}

// complain keeps what the user typed from breaking the line or driving the terminal.
func complain(stderr io.Writer, err error) {
	fmt.Fprintln(stderr, "evloop:", strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, err.Error()))
}

func version(args []string, stdout io.Writer) error {
	const help = "Usage: evloop version\n\nPrints the module version and the Go release that this program was built from.\n"
	if err := newFlagSet("version").parseCommandLine(args, help, stdout); err != nil {
		return err
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return errors.New("this program was built without version information")
	}
	_, err := fmt.Fprintf(stdout, "evloop %s %s %s/%s\n", info.Main.Version, info.GoVersion, runtime.GOOS, runtime.GOARCH)
	return err
}
