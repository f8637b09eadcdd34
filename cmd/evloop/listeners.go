package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/evloop/evloop/reactor"
)

// An address is one -addr.
type address struct {
	scheme   string // "http" or "https"; until the flags are checked it may be empty
	hostPort string
	at       place
}

func (o *options) addAddr(text string) error {
	a := address{hostPort: strings.TrimSpace(text), at: o.flags.here}
	if scheme, rest, found := strings.Cut(a.hostPort, "://"); found {
		a.scheme, a.hostPort = strings.ToLower(scheme), strings.TrimSuffix(rest, "/")
	}
	switch {
	case a.hostPort == "": // It would mean every interface, which an unset variable must not.
		return errors.New("-addr is empty; it must be HOST:PORT")
	case a.scheme != "" && a.scheme != "http" && a.scheme != "https":
		return errors.New("it must be HOST:PORT, http://HOST:PORT or https://HOST:PORT")
	}
	o.addrs = append(o.addrs, a)
	return nil
}

// usualScheme is that of an address that names none.
func (o *options) usualScheme() string {
	if len(o.certs) == 0 {
		return "http"
	}
	return "https"
}

// settleAddrs gives the options at least one address, and each its scheme.
func (o *options) settleAddrs() error {
	if len(o.addrs) == 0 {
		o.addrs = []address{{hostPort: defaultAddr}}
	}
	for i := range o.addrs {
		a := &o.addrs[i]
		a.scheme = cmp.Or(a.scheme, o.usualScheme())
		if a.scheme == "https" && len(o.certs) == 0 {
			return a.at.misuse("-addr https://%s needs -cert and -key", a.hostPort)
		}
	}
	return nil
}

// A listener is a socket that the server has, or is to have.
type listener struct {
	address
	target string   // hostPort with its name looked up
	socket *os.File // if systemd has passed it; closed once it has been adopted
	bound  net.Addr // nil until it is open, unless it was passed
	kept   bool     // it was open before the latest change
}

func (l listener) isAt(hostPort string) bool {
	return hostPort == l.hostPort || hostPort == l.bound.String()
}

// checkLoop refuses a route that leads back to l. Either flag may be the mistake, so both lines are named.
func (l listener) checkLoop(routes routeTable) error {
	own := l.hostPort
	if l.bound != nil {
		own = l.bound.String()
	}
	return l.at.blame(routes.checkNotAt(own))
}

func portOf(hostPort string) string {
	_, port, _ := net.SplitHostPort(hostPort)
	return port
}

// passedListeners describes the sockets that systemd has passed.
func passedListeners(sockets []*os.File) (passed []listener, err error) {
	for _, socket := range sockets {
		ln, err := net.FileListener(socket)
		if err != nil {
			return nil, fmt.Errorf("LISTEN_FDS must count listening stream sockets: %w", err)
		}
		passed = append(passed, listener{socket: socket, bound: ln.Addr()})
		_ = ln.Close() // It is a duplicate.
	}
	return passed, nil
}

// planListeners returns the listeners that o asks for. Those that the server has already are kept.
// It changes nothing, and does all that may take time.
func (s *server) planListeners(o *options) (plan []listener, err error) {
	spare := slices.Clone(s.listeners)
	for _, wanted := range s.wantedListeners(o) {
		at := slices.IndexFunc(spare, func(l listener) bool { return l.isAt(wanted.hostPort) && l.scheme == wanted.scheme })
		switch {
		case at >= 0:
			wanted.bound, wanted.kept = spare[at].bound, true
			spare = slices.Delete(spare, at, at+1)
		case wanted.socket == nil:
			wanted.target, err = lookUp(wanted.hostPort)
		}
		if err != nil {
			return nil, wanted.at.blame(fmt.Errorf("-addr %s: %w", wanted.hostPort, err))
		}
		if err := wanted.checkLoop(o.gateway.routes); err != nil {
			return nil, err
		}
		plan = append(plan, wanted)
	}
	return plan, s.checkSocketsStay(o, plan, spare)
}

// wantedListeners are those of -addr, unless systemd has passed sockets. An -addr then only says whether the
// socket with its port has TLS.
func (s *server) wantedListeners(o *options) (wanted []listener) {
	for _, l := range s.passed {
		l.address = address{scheme: o.usualScheme(), hostPort: l.bound.String()}
		if i := slices.IndexFunc(o.addrs, func(a address) bool { return portOf(a.hostPort) == portOf(l.hostPort) }); i >= 0 {
			l.scheme, l.at = o.addrs[i].scheme, o.addrs[i].at
		}
		wanted = append(wanted, l)
	}
	if len(wanted) == 0 {
		for _, a := range o.addrs {
			wanted = append(wanted, listener{address: a})
		}
	}
	return wanted
}

// lookUp replaces a host's name with its address, so that no loop waits for that.
func lookUp(hostPort string) (string, error) {
	addr, err := net.ResolveTCPAddr("tcp", hostPort)
	return addr.String(), err
}

// checkSocketsStay refuses what could be done only by closing a socket and opening it again, as that would turn
// clients away. closing are the listeners that are not in the plan.
func (s *server) checkSocketsStay(o *options, plan, closing []listener) error {
	for _, l := range plan {
		changesScheme := slices.ContainsFunc(closing, func(old listener) bool { return old.isAt(l.hostPort) && portOf(l.hostPort) != "0" })
		switch {
		case l.kept && !slices.Equal(o.balancers, s.options.balancers):
			return o.flags.placeOf("proxy-protocol").misuse("a change of -proxy-protocol needs a restart")
		case !l.kept && changesScheme:
			return l.at.misuse("changing %s to %s needs a restart", l.hostPort, l.scheme)
		}
	}
	return nil
}

// moveListeners makes the plan the server's listeners, or changes nothing.
func (s *server) moveListeners(o *options, plan []listener) error {
	for i := range plan {
		if err := s.open(&plan[i], o, max(s.maxClients/len(plan), 1)); err != nil {
			s.closeListeners(plan[:i], s.listeners)
			return plan[i].at.blame(err)
		}
	}
	s.closeListeners(s.listeners, plan)
	s.listeners = plan
	return nil
}

func (s *server) open(l *listener, o *options, maxConns int) (err error) {
	if l.kept {
		return nil
	}
	cfg := reactor.ListenConfig{MaxConns: maxConns, SurplusWaits: true, ProxyFrom: o.balancers}
	if l.scheme == "https" {
		cfg.TLS = &tls.Config{
			NextProtos:     []string{"h2", "http/1.1", "http/1.0"}, // The server leaves h2 out if it must.
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificates.Load().choose(hello) },
		}
	}
	setUp := func(loop *reactor.Loop) func() reactor.Handler { return s.workers[loop].http.NewHandler }
	if l.socket == nil {
		l.bound, err = s.loops.Listen("tcp", l.target, setUp, &cfg)
		return err
	}
	ln, err := net.FileListener(l.socket)
	if err != nil {
		return err
	}
	return errors.Join(s.loops.AdoptListener(ln, setUp, &cfg), ln.Close(), l.socket.Close())
}

func (s *server) closeListeners(listeners, except []listener) {
	for _, l := range listeners {
		if !slices.ContainsFunc(except, func(kept listener) bool { return kept.bound == l.bound }) {
			_ = s.loops.CloseListener(l.bound) // It is open, so this cannot fail.
		}
	}
}

// httpsPort returns the port of the first listener that has TLS, or else the usual one.
func httpsPort(listeners []listener) int {
	for _, l := range listeners {
		if tcp, ok := l.bound.(*net.TCPAddr); ok && l.scheme == "https" {
			return tcp.Port
		}
	}
	return 443
}
