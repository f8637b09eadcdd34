package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/http1"
)

const serveHelp = `Usage: evloop serve [flags]

Serves HTTP/1.1 and HTTP/2 until SIGINT or SIGTERM, then finishes the requests in flight.
A second signal stops it at once.

Routes:
  /, /plaintext  Hello, World!
  /json          the same, as JSON
  /echo          the request's body
  /delay?ms=N    a reply after N milliseconds, from a timer
  /work?ms=N     the same, from a job that blocks a worker of the pool
  /events        a server-sent event every second
  /ws            a WebSocket that echoes messages of up to 16 MiB
  /files/        the files under -dir

Flags:
`

func serve(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags, maxBody := flag.NewFlagSet("serve", flag.ContinueOnError), count(wholeBody)
	var files http1.FilesConfig
	flags.StringVar(&files.Dir, "dir", "", "serve the files in `DIR` under /files/")
	flags.BoolVar(&files.ShowHidden, "hidden", false, "with -dir, also serve and list names that begin with a dot")
	flags.Var(&maxBody, "max-body", "refuse a request body of more than this many `BYTES`")
	o, err := parseOptions(flags, args, serveHelp, stdout)
	if err != nil {
		return err
	}
	s := server{options: o, config: siteConfig(int64(maxBody)), maxClients: daemon.MaxClients(1, int(o.loops))}
	s.newHandler = func(loop *reactor.Loop) (http1.Handler, error) {
		return newSite(loop, files), nil
	}
	if files.Dir != "" {
		root, err := os.OpenRoot(files.Dir)
		if err != nil {
			return fmt.Errorf("-dir: %w", err)
		}
		_ = root.Close() // That was only a check. Files go by its name, so that they follow a new release.
		s.maxClients = max(daemon.MaxClients(2, int(o.loops))-http1.FilesKeptOpen/2, 1) // Each may have a file open.
	}
	return s.run(ctx, stdout, stderr)
}
