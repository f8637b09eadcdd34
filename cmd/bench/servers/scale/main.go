// Scale is a server on evloop that holds many of one thing, for the workloads that the shipped programs cannot serve.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/route"
)

var (
	queued  = flag.Int("queued", 0, "echo, and keep reading until this many `MiB` of output are queued")
	streams = flag.Int("streams", 0, "answer no request until `N` are waiting")
	routes  = flag.Int("routes", 0, "at the first request, add the routes /0/{id} and so on, `N` in all")
	timers  = flag.Int("timers", 0, "for each request start `N` timers, reset them and stop them")
)

type echo struct{ reactor.BaseHandler }

func (echo) OnData(c *reactor.Conn, data []byte) int {
	_, _ = c.Write(data) // a failure closes the connection
	return len(data)
}

func greet(w *http1.Response, _ *http1.Request) { _, _ = w.WriteString(peer.Hello) } // the client notices a failure

func together(n int) http1.Handler {
	var waiting []*http1.Response
	return func(w *http1.Response, _ *http1.Request) {
		w.Defer()
		waiting = append(waiting, w)
		if len(waiting) < n {
			return
		}
		for _, w := range waiting {
			greet(w, nil)
			w.End()
		}
		waiting = waiting[:0]
	}
}

// routed adds its routes late, so that adding them is measured too.
func routed(n int) http1.Handler {
	var mux *route.Mux
	return func(w *http1.Response, r *http1.Request) {
		if mux == nil {
			mux = route.New()
			for i := range n {
				mux.Handle(fmt.Sprintf("GET /%d/{id}", i), greet)
			}
		}
		mux.Serve(w, r)
	}
}

// timed lets the loop turn between its steps, so that any work that the loop puts off is done.
func timed(l *reactor.Loop, n int) http1.Handler {
	delay := func() time.Duration { return time.Hour + rand.N(time.Hour) }
	fire := func() { log.Fatal("a timer fired an hour early") }
	return func(w *http1.Response, r *http1.Request) {
		w.Defer()
		all := make([]*reactor.Timer, n)
		for i := range all {
			all[i] = l.SetTimeout(delay(), fire)
		}
		l.SetTimeout(0, func() {
			for _, t := range all {
				t.Reset(delay())
			}
			l.SetTimeout(0, func() {
				for _, t := range all {
					t.Stop()
				}
				w.Continue(greet)
			})
		})
	}
}

func serve() error {
	l, err := reactor.New()
	if err != nil {
		return err
	}
	var config reactor.ListenConfig
	newHandler := func() reactor.Handler { return echo{} }
	switch {
	case *streams > 0:
		newHandler = http1.NewServer(l, together(*streams), &http1.Config{MaxInFlight: *streams}).NewHandler
	case *routes > 0:
		newHandler = http1.NewServer(l, routed(*routes), nil).NewHandler
	case *timers > 0:
		newHandler = http1.NewServer(l, timed(l, *timers), nil).NewHandler
	default:
		config.NoAutoPause, config.MaxQueued = true, *queued<<20
		config.WriteBuffer = 256 << 10 // or the kernel would hold several MiB of it
	}
	ln, err := l.Listen("tcp", *peer.Addr, newHandler, &config)
	if err != nil {
		return err
	}
	log.Println("listening on", ln.Addr())
	return l.Run(context.Background())
}

func main() {
	flag.Parse()
	log.Fatal(serve())
}
