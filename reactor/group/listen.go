package group

import (
	"net"
	"slices"
	"syscall"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/socket"
)

// Listen serves one address on all loops, and returns it as bound. Call it before Run, or inside [Group.Change].
//
// setUp is called once for each loop, before Listen returns, and gives the function that makes the
// handlers of that loop's connections. cfg is as for [reactor.Loop.Listen]; its MaxConns applies to
// each loop. An address that is in use is an error, even if its owner is another group.
func (g *Group) Listen(network, addr string, setUp func(*reactor.Loop) func() reactor.Handler, cfg *reactor.ListenConfig) (net.Addr, error) {
	spread := len(g.loops) > 1 && g.kernelSpreads && socket.Spreads(network, addr, len(g.loops))
	return g.serve(setUp, func(l *reactor.Loop, newHandler func() reactor.Handler, first seam.Listener) (seam.Listener, error) {
		switch {
		case spread && first == nil:
			return l.Listen(network, addr, newHandler, spreading(cfg, true))
		case spread:
			return l.Listen(network, first.Addr().String(), newHandler, spreading(cfg, false))
		case first == nil:
			return l.Listen(network, addr, newHandler, cfg)
		}
		return share(l, first, newHandler, cfg)
	})
}

// AdoptListener is like [Group.Listen] for a socket that is listening already, such as one from
// [net.FileListener] under socket activation. The group takes duplicates of the descriptor, so the
// caller should close ln, and may do so at once. The file of a Unix socket is then left in place,
// and a shutdown leaves the clients that have not been accepted to a successor.
func (g *Group) AdoptListener(ln net.Listener, setUp func(*reactor.Loop) func() reactor.Handler, cfg *reactor.ListenConfig) error {
	_, err := g.serve(setUp, func(l *reactor.Loop, newHandler func() reactor.Handler, first seam.Listener) (seam.Listener, error) {
		if first == nil {
			return l.AdoptListener(ln, newHandler, cfg)
		}
		return share(l, first, newHandler, cfg)
	})
	return err
}

// An opener gives a loop its listener. first is that of the first loop, or nil if this is the one.
type opener func(l *reactor.Loop, newHandler func() reactor.Handler, first seam.Listener) (seam.Listener, error)

// serve gives every loop a listener, or none.
func (g *Group) serve(setUp func(*reactor.Loop) func() reactor.Handler, open opener) (net.Addr, error) {
	if !g.mayChange() {
		return nil, reactor.ErrRunning
	}
	var factories []func() reactor.Handler
	for i, l := range g.loops {
		g.on(i, func() {
			if !l.ShuttingDown() {
				factories = append(factories, setUp(l))
			}
		})
		if len(factories) <= i {
			return nil, reactor.ErrClosed
		}
	}
	listeners := make([]seam.Listener, len(g.loops))
	for i, l := range g.loops {
		var err error
		g.on(i, func() { listeners[i], err = open(l, factories[i], listeners[0]) })
		if err != nil {
			g.closeAll(listeners[:i])
			return nil, err
		}
	}
	g.serving.Store(true)
	g.listeners = append(g.listeners, listeners)
	return listeners[0].Addr(), nil
}

// CloseListener stops accepting at an address that [Group.Listen] has returned, or that of an adopted listener.
// The connections that were accepted stay open. Call it before Run, or inside [Group.Change].
// It returns [net.ErrClosed] if the group does not listen there.
func (g *Group) CloseListener(addr net.Addr) error {
	if !g.mayChange() {
		return reactor.ErrRunning
	}
	at := slices.IndexFunc(g.listeners, func(listeners []seam.Listener) bool { return listeners[0].Addr().String() == addr.String() })
	if at < 0 {
		return net.ErrClosed
	}
	g.closeAll(g.listeners[at])
	g.listeners = slices.Delete(g.listeners, at, at+1)
	return nil
}

func (g *Group) closeAll(listeners []seam.Listener) {
	for i, ln := range listeners {
		g.on(i, func() { _ = ln.Close() }) // A shutdown may have closed it.
	}
}

// share has l take turns with the other loops at the clients of first.
func share(l *reactor.Loop, first seam.Listener, newHandler func() reactor.Handler, cfg *reactor.ListenConfig) (seam.Listener, error) {
	return seam.Inside(l).Share(first, func(ln net.Listener) (seam.Listener, error) { return l.AdoptListener(ln, newHandler, cfg) })
}

// spreading returns cfg for one of the sockets over which the kernel spreads a port's connections.
func spreading(cfg *reactor.ListenConfig, first bool) *reactor.ListenConfig {
	var config reactor.ListenConfig
	if cfg != nil {
		config = *cfg
	}
	userControl := config.Control
	config.Control = func(network, address string, c syscall.RawConn) error {
		if err := socket.Spread(network, address, c, first); err != nil || userControl == nil {
			return err
		}
		return userControl(network, address, c)
	}
	return &config
}
