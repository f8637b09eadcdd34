package group

import (
	"net"
	"syscall"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket"
)

// Listen serves one address on all loops, and returns it as bound. Call it before Run.
//
// setUp is called once for each loop, before Listen returns, and gives the function that makes the
// handlers of that loop's connections. cfg is as for [reactor.Loop.Listen]; its MaxConns applies to
// each loop. An address that is in use is an error, even if its owner is another group.
func (g *Group) Listen(network, addr string, setUp func(*reactor.Loop) func() reactor.Handler, cfg *reactor.ListenConfig) (net.Addr, error) {
	factories, config, err := g.prepare(setUp, cfg)
	if err != nil {
		return nil, err
	}
	listen := g.deal
	switch {
	case len(g.loops) == 1:
		listen = g.listenOnEach
	case g.kernelSpreads && socket.Spreads(network, addr, len(g.loops)):
		listen = g.share
	}
	bound, err := listen(network, addr, factories, config)
	g.serving = g.serving || err == nil
	return bound, err
}

// AdoptListener is like [Group.Listen] for a socket that is listening already, such as one from
// [net.FileListener] under socket activation. The group takes duplicates of the descriptor, so the
// caller should close ln, and may do so at once. The file of a Unix socket is then left in place.
func (g *Group) AdoptListener(ln net.Listener, setUp func(*reactor.Loop) func() reactor.Handler, cfg *reactor.ListenConfig) error {
	factories, config, err := g.prepare(setUp, cfg)
	if err != nil {
		return err
	}
	var listeners []*reactor.Listener
	for i, l := range g.loops {
		adopted, err := l.AdoptListener(ln, factories[i], &config)
		if err != nil {
			for _, ln := range listeners {
				_ = ln.Close()
			}
			return err
		}
		listeners = append(listeners, adopted)
	}
	g.serving = true
	return nil
}

func (g *Group) prepare(setUp func(*reactor.Loop) func() reactor.Handler, cfg *reactor.ListenConfig) (factories []func() reactor.Handler, config reactor.ListenConfig, err error) {
	if g.running.Load() {
		return nil, config, reactor.ErrRunning
	}
	if cfg != nil {
		config = *cfg
	}
	for _, l := range g.loops {
		if l.ShuttingDown() {
			return nil, config, reactor.ErrClosed
		}
		factories = append(factories, setUp(l))
	}
	return factories, config, nil
}

// listenOnEach gives each loop a listener on the address that the first one got.
func (g *Group) listenOnEach(network, addr string, factories []func() reactor.Handler, cfg reactor.ListenConfig) (net.Addr, error) {
	var listeners []*reactor.Listener
	for i, l := range g.loops {
		ln, err := l.Listen(network, addr, factories[i], &cfg)
		if err != nil {
			for _, ln := range listeners {
				_ = ln.Close()
			}
			return nil, err
		}
		listeners, addr = append(listeners, ln), ln.Addr().String()
	}
	return listeners[0].Addr(), nil
}

// share has the kernel spread the connections of one port over the loops' listeners.
func (g *Group) share(network, addr string, factories []func() reactor.Handler, cfg reactor.ListenConfig) (net.Addr, error) {
	first, userControl := true, cfg.Control
	cfg.Control = func(network, address string, c syscall.RawConn) error {
		err := socket.Spread(network, address, c, first)
		if first = false; err != nil || userControl == nil {
			return err
		}
		return userControl(network, address, c)
	}
	return g.listenOnEach(network, addr, factories, cfg)
}
