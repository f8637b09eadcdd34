package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/activation"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/group"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/inspect"
	"github.com/evloop/evloop/reactor/signals"
)

// A service is what a command runs on one loop.
type service interface {
	handler() http1.Handler
	// apply takes options that have been checked, at the start and at each reload, so it cannot fail.
	// It returns the command's own part of the HTTP server's Config.
	apply(o *options, httpsPort int) http1.Config
}

// A worker is one loop's part of a server.
type worker struct {
	service service
	http    *http1.Server
}

// A server is what serve and proxy both run: loops that answer HTTP on the same sockets.
// This file has its life, and reload.go how it takes on its options.
type server struct {
	newService     func(*reactor.Loop) service
	reread         func() (*options, error) // nil if the options cannot change
	maxClients     int                      // of each loop; further ones wait
	stdout, stderr io.Writer

	loops   *group.Group
	workers map[*reactor.Loop]worker
	passed  []listener    // by systemd
	ended   chan struct{} // closed when the loops have ended

	certificates atomic.Pointer[certificates]
	grace        atomic.Int64

	mu        sync.Mutex // held during the start and each reload, and guards the rest
	options   *options   // nil until the start
	listeners []listener
	log       *accessLog
}

func (s *server) run(ctx context.Context, o *options) (err error) {
	chores, endChores := context.WithCancel(context.WithoutCancel(ctx)) // They last through the shutdown.
	defer endChores()
	memory := daemon.Start(chores, *o.maxMemory, int(o.loops))
	s.passed, err = passedListeners(activation.Files(true))
	if err != nil {
		return err
	}
	var inspector *inspect.Inspector // A nil one does nothing.
	if o.inspect != "" {
		inspector, err = inspect.Listen(o.inspect, nil)
		if err != nil {
			return o.flags.placeOf("inspect").blame(err)
		}
		defer inspector.Close()
	}
	s.loops, err = group.New(int(o.loops), func(int) []reactor.Option { return []reactor.Option{memory, inspector.Option()} })
	if err != nil {
		return err
	}
	s.workers, s.ended = map[*reactor.Loop]worker{}, make(chan struct{})
	defer s.close()
	for _, loop := range s.loops.Loops() {
		service := s.newService(loop)
		s.workers[loop] = worker{service, http1.NewServer(loop, service.handler(), nil)}
	}
	s.grace.Store(int64(o.grace))
	defer signals.Shutdown(s, time.Second)()

	s.mu.Lock()
	daemon.OnHangup(chores, s.reload)
	err = s.adopt(o)
	if err == nil && inspector != nil {
		fmt.Fprintln(s.stdout, "inspector on", inspector.URL())
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}

	err = s.loops.Run(ctx)
	if errors.Is(err, reactor.ErrShutdown) {
		complain(s.stderr, err) // The server stopped as it was told to, so this is no failure.
		return nil
	}
	return err
}

// Shutdown is for package signals, which asks for no grace at the second signal. The first gets that of -grace.
func (s *server) Shutdown(grace time.Duration) {
	if grace > 0 {
		grace = time.Duration(s.grace.Load())
	}
	s.loops.Shutdown(grace)
}

func (s *server) close() {
	close(s.ended)
	_ = s.loops.Close() // They have ended, or never ran.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.close(s.stderr)
	s.options = nil
}
