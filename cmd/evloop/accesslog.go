package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor/http1"
)

// An accessLog is what -access-log names. It is nil without that flag.
type accessLog struct {
	*http1.AccessLog
	path string

	mu   sync.Mutex
	file *os.File // nil for stdout
}

func openAccessLog(o *options, stdout io.Writer) (*accessLog, error) {
	newLog := http1.NewAccessLog
	if o.jsonLog {
		newLog = http1.NewJSONAccessLog
	}
	if o.accessLog == "-" {
		return &accessLog{AccessLog: newLog(stdout)}, nil
	}
	a := &accessLog{path: o.accessLog}
	a.AccessLog = newLog(a)
	if err := a.reopen(); err != nil {
		return nil, o.flags.placeOf("access-log").blame(fmt.Errorf("-access-log: %w", err))
	}
	return a, nil
}

// reopen opens the file anew, so that it can be rotated. If that fails, the old file stays in use.
func (a *accessLog) reopen() error {
	if a == nil || a.path == "" { // none, or stdout
		return nil
	}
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
	if a == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := a.Flush(ctx); err != nil {
		complain(stderr, err)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.file.Close()
}
