package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/http1"
)

// An accessLog is what -access-log names.
type accessLog struct {
	*http1.AccessLog
	path string

	mu   sync.Mutex
	file *os.File // nil for stdout
}

// openAccessLog has each SIGHUP open the file anew, until ctx ends, so that it can be rotated.
func openAccessLog(ctx context.Context, path string, stdout io.Writer) (*accessLog, error) {
	if path == "-" {
		daemon.OnHangup(ctx, func() {}) // What rotates logs need not know where this one goes.
		return &accessLog{AccessLog: http1.NewAccessLog(stdout)}, nil
	}
	a := &accessLog{path: path}
	a.AccessLog = http1.NewAccessLog(a)
	if err := a.reopen(); err != nil {
		return nil, err
	}
	daemon.OnHangup(ctx, func() {
		if err := a.reopen(); err != nil {
			slog.Error("evloop: the access log could not be reopened, so the old file stays", "err", err)
		}
	})
	return a, nil
}

func (a *accessLog) reopen() error {
	a.mu.Lock() // Once the new file is there, no line goes to the old.
	defer a.mu.Unlock()
	file, err := os.OpenFile(a.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err == nil {
		_ = a.file.Close() // At first there is none.
		a.file = file
	}
	return err
}

func (a *accessLog) Write(lines []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.file.Write(lines)
}

// close writes the last lines, but does not let a reader that is stuck keep the program from ending.
func (a *accessLog) close(stderr io.Writer) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if err := a.Flush(ctx); err != nil {
		complain(stderr, err)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.file.Close()
}
