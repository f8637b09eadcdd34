package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/evloop/evloop/reactor/http1"
)

// An http2Site is the routes once more, as net/http runs them: each request on a goroutine that may block.
type http2Site struct {
	files    http.Handler // nil without -dir
	maxBody  int64
	stopping <-chan struct{}
}

func newHTTP2Site(root *os.Root, maxBody int64, stopping <-chan struct{}) http.Handler {
	s := &http2Site{maxBody: maxBody, stopping: stopping}
	if root != nil {
		s.files = http1.FileServer(root, "/files/")
	}
	return s
}

// A write fails only if the client has gone, so the routes do not check.
func (s *http2Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case !isKnownMethod(r.Method):
		http.Error(w, unknownMethod, http.StatusNotImplemented)
	case r.ContentLength > s.maxBody:
		http.Error(w, "the body is too large", http.StatusRequestEntityTooLarge)
	case path == "/" || path == "/plaintext":
		fmt.Fprint(w, greeting)
	case path == "/json":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"message":%q}`, greeting)
	case path == "/echo":
		w.Header().Set("Content-Type", "application/octet-stream")
		if _, err := io.Copy(w, http.MaxBytesReader(w, r.Body, s.maxBody)); err != nil {
			panic(http.ErrAbortHandler) // A part must not pass for the whole.
		}
	case path == "/delay":
		sleep(w, r, "waited")
	case path == "/work":
		sleep(w, r, "worked")
	case path == "/events":
		s.events(w, r)
	case path == "/ws":
		http.Error(w, "a WebSocket needs HTTP/1.1", http.StatusHTTPVersionNotSupported)
	case s.files != nil && isFilesPath(path):
		s.files.ServeHTTP(w, r)
	default:
		http.Error(w, "not found", http.StatusNotFound)
	}
}

func sleep(w http.ResponseWriter, r *http.Request, verb string) {
	wait, err := requestedWait(r.URL.RawQuery)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case <-time.After(wait):
		fmt.Fprintf(w, "%s %d ms\n", verb, wait.Milliseconds())
	case <-r.Context().Done():
	}
}

func (s *http2Site) events(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	for sent, ticks := 1, time.Tick(eventPeriod); r.Method != http.MethodHead; sent++ {
		fmt.Fprintf(w, "data: %d\n\n", sent)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-ticks:
		case <-s.stopping:
			return
		case <-r.Context().Done():
			return
		}
	}
}
