package inspect

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/evloop/evloop/reactor/internal/socket"
)

const (
	maxConns       = 128
	maxHeaderBytes = 64 << 10
	readTimeout    = 10 * time.Second
	writeTimeout   = time.Minute
	idleTimeout    = 2 * time.Minute
)

type server struct {
	http  http.Server
	addr  *net.TCPAddr
	conns atomic.Int32
	done  chan struct{}
}

// Listen returns an Inspector that serves HTTP on addr until it is closed. addr is HOST:PORT, or only a port,
// such as "6060" or ":6060", which listens on 127.0.0.1. A nil cfg means the defaults.
//
// On a loopback address, it refuses requests whose Host header names another machine. That keeps websites
// from reading the page through your browser (DNS rebinding). On any other address there is no
// authentication; to add some, use [New].
func Listen(addr string, cfg *Config) (*Inspector, error) {
	host, port, err := splitAddr(addr)
	if err != nil {
		return nil, fmt.Errorf("inspect: address %q: %w", addr, err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("inspect: %w", socket.Portable(err))
	}
	in := New(cfg)
	s := &server{addr: listener.Addr().(*net.TCPAddr), done: make(chan struct{})}
	s.http = http.Server{
		Handler: in, ConnState: s.limitConns, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	if s.addr.IP.IsLoopback() {
		s.http.Handler = localOnly(host, in)
	}
	in.server = s
	go func() {
		defer close(s.done)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			in.config.logger().Error("evloop: the inspector has stopped serving", "err", err)
		}
	}()
	return in, nil
}

// URL returns the address of the page, or "" if in was not made by [Listen].
func (in *Inspector) URL() string {
	if in == nil || in.server == nil {
		return ""
	}
	return (&url.URL{Scheme: "http", Host: in.server.addr.String(), Path: "/"}).String()
}

// Close stops the server that [Listen] started, if there is one. The loops and their watchdogs keep running.
func (in *Inspector) Close() error {
	if in == nil || in.server == nil {
		return nil
	}
	err := in.server.http.Close()
	<-in.server.done
	return err
}

func splitAddr(addr string) (host, port string, err error) {
	addr = strings.TrimSpace(addr)
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	host, port, err = net.SplitHostPort(addr)
	if _, notPort := strconv.ParseUint(port, 10, 16); err != nil || notPort != nil {
		return "", "", errors.New("it must be HOST:PORT or PORT, with a port from 0 to 65535")
	}
	if host == "" {
		host = "127.0.0.1"
	}
	return host, port, nil
}

// limitConns keeps the inspector's clients from using up the descriptors that the loops need.
func (s *server) limitConns(c net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if s.conns.Add(1) > maxConns {
			_ = c.Close()
		}
	case http.StateClosed:
		s.conns.Add(-1)
	}
}

// localOnly ignores the port, which a tunnel may have changed.
func localOnly(listening string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), ".")
		ip, _ := netip.ParseAddr(host)
		if host != "" && !ip.IsLoopback() && !strings.EqualFold(host, "localhost") && !strings.EqualFold(host, listening) {
			http.Error(w, "The inspector is on loopback, so the Host header must be localhost or a loopback address.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
