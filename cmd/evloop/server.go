package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/coreos/go-systemd/v22/activation"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/group"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/inspect"
	"github.com/evloop/evloop/reactor/signals"
)

// grace is how long the requests in flight have after the first signal.
const grace = 5 * time.Second

// A server is what serve and proxy both run: loops that answer HTTP on one socket.
type server struct {
	*options
	config     http1.Config
	newHandler func(*reactor.Loop) (http1.Handler, error)
	upstreams  routeTable // of a proxy
	maxClients int        // of each loop; further ones wait

	// reloads are what SIGHUP does, beside reloading the certificate. Add to them before run starts the loops.
	// They run in order, on one goroutine that is not a loop's, so they may read files.
	reloads []func() error
}

// reload logs each failure, and the server goes on with what it had.
func (s *server) reload() {
	for _, reload := range s.reloads {
		if err := reload(); err != nil {
			slog.Error("evloop: a reload failed, so the old setting stays", "err", err)
		}
	}
}

func (s *server) run(ctx context.Context, stdout, stderr io.Writer) error {
	chores, endChores := context.WithCancel(context.WithoutCancel(ctx)) // They last through the shutdown.
	defer endChores()
	memory := daemon.Start(chores, *s.maxMemory, int(s.loops))
	listen, err := s.listenConfig(chores)
	if err != nil {
		return err
	}
	if s.accessLog != "" {
		log, err := openAccessLog(s.accessLog, stdout)
		if err != nil {
			return fmt.Errorf("-access-log: %w", err)
		}
		defer log.close(stderr)
		s.reloads = append(s.reloads, log.reopen)
		s.config.OnDone = log.Record
	}
	var inspector *inspect.Inspector // A nil one does nothing.
	if s.inspect != "" {
		if inspector, err = inspect.Listen(s.inspect, nil); err != nil {
			return err
		}
		defer inspector.Close()
	}

	loops, err := group.New(int(s.loops), func(int) []reactor.Option { return []reactor.Option{memory, inspector.Option()} })
	if err != nil {
		return err
	}
	defer loops.Close()
	defer signals.Shutdown(loops, grace)()
	addrs, err := s.listen(loops, listen)
	if err != nil {
		return err
	}
	daemon.OnHangup(chores, s.reload)
	for _, addr := range addrs {
		fmt.Fprintf(stdout, "listening on %s://%s\n", s.scheme(), addr)
	}
	if inspector != nil {
		fmt.Fprintln(stdout, "inspector on", inspector.URL())
	}

	if err = loops.Run(ctx); errors.Is(err, reactor.ErrShutdown) {
		complain(stderr, err) // The server stopped as it was told to, so this is no failure.
		return nil
	}
	return err
}

func (s *server) listenConfig(ctx context.Context) (cfg reactor.ListenConfig, err error) {
	cfg.MaxConns, cfg.SurplusWaits = s.maxClients, true
	cfg.ProxyFrom = s.balancers
	if s.cert != "" {
		if cfg.TLS, err = daemon.TLSConfig(ctx, s.cert, s.key); err != nil {
			return cfg, fmt.Errorf("-cert and -key: %w", err)
		}
		cfg.TLS.NextProtos = []string{"http/1.1", "http/1.0"}
		if s.http2 {
			cfg.TLS.NextProtos = slices.Insert(cfg.TLS.NextProtos, 0, "h2")
		}
	}
	return cfg, nil
}

// listen serves the sockets that systemd has passed, or else -addr.
func (s *server) listen(loops *group.Group, cfg reactor.ListenConfig) (addrs []net.Addr, err error) {
	s.config.DisableHTTP2 = !s.http2
	servers := map[*reactor.Loop]*http1.Server{}
	for _, loop := range loops.Loops() {
		handler, err := s.newHandler(loop)
		if err != nil {
			return nil, err
		}
		servers[loop] = http1.NewServer(loop, handler, &s.config)
	}
	setUp := func(loop *reactor.Loop) func() reactor.Handler { return servers[loop].NewHandler }

	passed := activation.Files(true)
	if len(passed) == 0 {
		if err := s.upstreams.checkNotAt(s.addr); err != nil {
			return nil, err
		}
		addr, err := loops.Listen("tcp", s.addr, setUp, &cfg)
		return []net.Addr{addr}, err
	}
	cfg.MaxConns = max(cfg.MaxConns/len(passed), 1)
	for _, socket := range passed {
		ln, err := net.FileListener(socket)
		if err == nil {
			addrs = append(addrs, ln.Addr())
			err = errors.Join(loops.AdoptListener(ln, setUp, &cfg), ln.Close(), socket.Close())
		}
		if err != nil {
			return nil, fmt.Errorf("LISTEN_FDS must count listening stream sockets: %w", err)
		}
		if err := s.upstreams.checkNotAt(ln.Addr().String()); err != nil {
			return nil, err
		}
	}
	return addrs, nil
}
