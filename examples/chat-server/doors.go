package main

import (
	"fmt"
	"net"

	"github.com/evloop/evloop/reactor"
)

// listen opens both doors, on the one loop. A crowd at one of them waits
// there once it has most of the descriptors, so that the other stays open.
func (h *hub) listen(addr, httpAddr string) (terminals, browsers net.Addr, err error) {
	config := &reactor.ListenConfig{ConnConfig: connConfig, MaxConns: h.limits.sockets - h.limits.sockets/16, SurplusWaits: true}
	lines, err := h.loop.Listen("tcp", addr, h.withinReserve(h.newTerminal), config)
	if err != nil {
		return nil, nil, fmt.Errorf("-addr: %w", err)
	}
	pages, err := h.loop.Listen("tcp", httpAddr, h.withinReserve(h.newSite()), config)
	if err != nil {
		return nil, nil, fmt.Errorf("-http: %w", err)
	}
	return lines.Addr(), pages.Addr(), nil
}

// withinReserve turns a client away if the two doors together have used the descriptors up.
// The rest are kept for Redis and the inspector.
func (h *hub) withinReserve(newHandler func() reactor.Handler) func() reactor.Handler {
	return func() reactor.Handler {
		if h.limits.sockets > 0 && h.loop.Stats().Conns > h.limits.sockets {
			return turnedAway{}
		}
		return newHandler()
	}
}

type turnedAway struct{ reactor.BaseHandler }

// OnOpen aborts, since a connection that is closing in order would keep its descriptor.
func (turnedAway) OnOpen(c *reactor.Conn) { c.Abort(nil) }
