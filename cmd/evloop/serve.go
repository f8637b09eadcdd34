package main

import (
	"context"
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
	var files http1.FilesConfig
	o := newOptions("serve")
	o.maxBody = wholeBody
	o.flags.StringVar(&files.Dir, "dir", "", "serve the files in `DIR` under /files/")
	o.flags.BoolVar(&files.ShowHidden, "hidden", false, "with -dir, also serve and list names that begin with a dot")
	o.flags.Var(&o.maxBody, "max-body", "refuse a request body of more than this many `BYTES`")
	if err := o.flags.parseCommandLine(args, serveHelp, stdout); err != nil {
		return err
	}
	if err := o.check(); err != nil {
		return err
	}
	s := &server{maxClients: daemon.MaxClients(1, int(o.loops)), stdout: stdout, stderr: stderr}
	s.newService = func(loop *reactor.Loop) service { return demo{newSite(loop, files)} }
	if files.Dir != "" {
		if err := checkDir(files.Dir); err != nil {
			return fmt.Errorf("-dir: %w", err)
		}
		s.maxClients = max(daemon.MaxClients(2, int(o.loops))-http1.FilesKeptOpen/2, 1) // Each may have a file open.
	}
	return s.run(ctx, o)
}

// checkDir only checks. Files go by the directory's name, so that they follow a new release.
func checkDir(name string) error {
	root, err := os.OpenRoot(name)
	if err != nil {
		return err
	}
	return root.Close()
}

// demo is the service of evloop serve.
type demo struct{ routes http1.Handler }

func (d demo) handler() http1.Handler { return d.routes }

func (demo) apply(o *options, _ int) http1.Config { return siteConfig(int64(o.maxBody)) }
