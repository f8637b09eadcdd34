package main

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/evloop/evloop/reactor/http1"
)

// An accessLog is what -access-log names.
type accessLog struct {
	*http1.AccessLog
	path string

	mu   sync.Mutex
	file *os.File // nil for stdout
}

func openAccessLog(path string, stdout io.Writer) (*accessLog, error) {
	if path == "-" {
		return &accessLog{AccessLog: http1.NewAccessLog(stdout)}, nil
	}
	a := &accessLog{path: path}
	a.AccessLog = http1.NewAccessLog(a)
	if err := a.reopen(); err != nil {
		return nil, err
	}
	return a, nil
}

// reopen opens the file anew, so that it can be rotated. If that fails, the old file stays in use.
func (a *accessLog) reopen() error {
	if a.path == "" { // stdout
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
