package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/websocket"
)

const (
	greeting      = "Hello, World!"
	unknownMethod = "the method is not supported"

	// wholeBody is the default of -max-body, and the largest body that is held in memory.
	wholeBody   = 16 << 20
	maxWait     = time.Minute
	eventPeriod = time.Second
)

// A site is the routes, as served by one loop.
type site struct {
	loop  *reactor.Loop
	files http1.Handler // nil without -dir
}

// newSite returns the handler of one loop. files.Dir is empty without -dir.
func newSite(loop *reactor.Loop, files http1.FilesConfig) http1.Handler {
	s := &site{loop: loop}
	if files.Dir != "" {
		files.Prefix = "/files/"
		s.files = http1.FilesWith(loop, files)
	}
	return s.serve
}

// siteConfig has a body collected only for /echo. Many clients read nothing until they
// have sent everything, so an echo streams only what may be too large to hold.
func siteConfig(maxBody int64) http1.Config {
	return http1.Config{
		MaxBody:         min(maxBody, wholeBody),
		MaxStreamedBody: maxBody,
		StreamBody: func(r *http1.Request) bool {
			mayBeTooLarge := maxBody > wholeBody && (r.ContentLength() < 0 || r.ContentLength() > wholeBody)
			return r.Path() != "/echo" || mayBeTooLarge
		},
	}
}

// An endpoint answers a request, and ends the reply or defers it.
type endpoint func(*site, *http1.Response, *http1.Request)

func (s *site) serve(w *http1.Response, r *http1.Request) {
	if !isKnownMethod(r.Method()) {
		answer(w, http.StatusNotImplemented, unknownMethod)
		return
	}
	switch path := r.Path(); path {
	case "/", "/plaintext":
		s.endAfterBody((*site).greet, w, r)
	case "/json":
		s.endAfterBody((*site).greetInJSON, w, r)
	case "/echo":
		s.follow((*site).echo, w, r)
	case "/delay":
		s.afterBody((*site).delay, w, r)
	case "/work":
		s.afterBody((*site).work, w, r)
	case "/events":
		s.afterBody((*site).events, w, r)
	case "/ws":
		s.follow((*site).socket, w, r)
	case "*": // OPTIONS, asking only whether the server is there.
	default:
		if s.files != nil && isFilesPath(path) {
			reactor.Attribute(s.loop, s.files)
			s.files(w, r)
			return
		}
		answer(w, http.StatusNotFound, "not found")
	}
}

func isKnownMethod(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
		return true
	}
	return false
}

func isFilesPath(path string) bool { return path == "/files" || strings.HasPrefix(path, "/files/") }

func (s *site) follow(to endpoint, w *http1.Response, r *http1.Request) {
	reactor.Attribute(s.loop, to)
	to(s, w, r)
}

// afterBody follows a route that has no use for a body, once that has been read and thrown away.
// An earlier reply would cost the client its connection.
func (s *site) afterBody(to endpoint, w *http1.Response, r *http1.Request) {
	if r.ContentLength() == 0 {
		s.follow(to, w, r)
		return
	}
	r.CopyBody(io.Discard, func(error) { s.follow(to, w, r) })
}

// endAfterBody is afterBody for a route that writes its whole reply at once, and leaves the ending to its caller.
func (s *site) endAfterBody(to endpoint, w *http1.Response, r *http1.Request) {
	if r.ContentLength() == 0 {
		s.follow(to, w, r)
		return
	}
	r.CopyBody(io.Discard, func(error) {
		s.follow(to, w, r)
		w.End()
	})
}

// answer ends a reply with one line of text.
func answer(w *http1.Response, status int, line string) {
	w.SetStatus(status)
	_, _ = w.WriteString(line + "\n") // It fails only if the client has gone.
	w.End()
}

func (*site) greet(w *http1.Response, _ *http1.Request) { _, _ = w.WriteString(greeting) }

func (*site) greetInJSON(w *http1.Response, _ *http1.Request) {
	body, err := json.Marshal(struct {
		Message string `json:"message"`
	}{greeting})
	if err != nil {
		answer(w, http.StatusInternalServerError, err.Error())
		return
	}
	w.SetHeader("Content-Type", "application/json")
	_, _ = w.Write(body)
}

func (*site) echo(w *http1.Response, r *http1.Request) {
	// Never the request's own type, or another site could serve a page from this one.
	w.SetHeader("Content-Type", "application/octet-stream")
	length := r.ContentLength()
	if body := r.Body(); body != nil || length == 0 {
		_, _ = w.Write(body)
		return
	}
	if length > 0 {
		w.SetHeader("Content-Length", strconv.FormatInt(length, 10))
	}
	// The connection stops reading by itself while the reply is behind.
	r.CopyBody(w, func(error) { w.End() }) // A write fails only if the client has gone.
}

func (*site) socket(w *http1.Response, r *http1.Request) {
	_ = websocket.Upgrade(w, r, socketEcho{}, &websocket.Config{Compress: true}) // It answers a bad handshake itself.
}

type socketEcho struct{ websocket.BaseHandler }

func (socketEcho) OnMessage(c *websocket.Conn, kind websocket.Kind, msg []byte) {
	_ = c.Send(kind, msg) // It fails only if the connection is closing.
}

func (s *site) delay(w *http1.Response, r *http1.Request) {
	wait, err := requestedWait(r.RawQuery())
	if err != nil {
		answer(w, http.StatusBadRequest, err.Error())
		return
	}
	w.Defer()
	timer := s.loop.SetTimeout(wait, func() {
		answer(w, http.StatusOK, fmt.Sprintf("waited %d ms", wait.Milliseconds()))
	})
	w.OnAbort(func(error) { timer.Stop() })
}

func (s *site) work(w *http1.Response, r *http1.Request) {
	wait, err := requestedWait(r.RawQuery())
	if err != nil {
		answer(w, http.StatusBadRequest, err.Error())
		return
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	w.Defer()
	w.OnAbort(cancel)
	reactor.Work(ctx, s.loop, func(ctx context.Context) (string, error) {
		select {
		case <-time.After(wait):
			return fmt.Sprintf("worked %d ms", wait.Milliseconds()), nil
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}, func(line string, err error) {
		cancel(nil)
		if err != nil {
			answer(w, http.StatusServiceUnavailable, err.Error())
			return
		}
		answer(w, http.StatusOK, line)
	})
}

var errWait = fmt.Errorf("ms must be given once, as a whole number from 0 to %d", maxWait.Milliseconds())

func requestedWait(rawQuery string) (time.Duration, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return 0, errors.New("the query must be of the form ms=N, correctly escaped")
	}
	if len(query["ms"]) != 1 {
		return 0, errWait
	}
	ms, err := strconv.ParseInt(strings.TrimSpace(query.Get("ms")), 10, 64)
	if err != nil || ms < 0 || ms > maxWait.Milliseconds() {
		return 0, errWait
	}
	return time.Duration(ms) * time.Millisecond, nil
}

// events counts from 1. The count waits for a client that is behind.
func (s *site) events(w *http1.Response, _ *http1.Request) {
	sent := 0
	send := func() {
		if !w.Full() {
			sent++
			_, _ = fmt.Fprintf(w, "data: %d\n\n", sent)
		}
	}
	ticker := s.loop.SetInterval(eventPeriod, send)
	w.Defer()
	w.OnAbort(func(error) { ticker.Stop() })
	w.OnShutdown(func() {
		ticker.Stop()
		w.End()
	})
	w.SetHeader("Content-Type", "text/event-stream")
	w.SetHeader("Cache-Control", "no-cache")
	w.Flush()
	send()
}
