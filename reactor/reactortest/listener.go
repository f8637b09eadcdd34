package reactortest

import (
	"net"
	"os"
	"syscall"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// A listener is a listening socket. Its methods need the network's lock, and never block.
type listener struct {
	binding
	net     *network
	slot    slot
	luck    luck
	opts    seam.SocketOptions
	backlog []*socket
	closed  bool
	changed func() // tells the owner to look again
}

// listen fails as net.Listen does.
func (n *network) listen(owner *host, network, addr string, opts *seam.SocketOptions) (*listener, error) {
	found, err := n.endpoints(network, addr)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	at, free := bind(n.listeners, owner, found[0], network == "tcp")
	ln := &listener{binding: at, net: n, slot: owner.slot, luck: n.newLuck(owner.newSocketID()), opts: *opts}
	if !free {
		return nil, &net.OpError{Op: "listen", Net: network, Addr: ln.at.addr(), Err: os.NewSyscallError("bind", syscall.EADDRINUSE)}
	}
	n.listeners[ln.at] = ln
	return ln, nil
}

func (ln *listener) admit(client *socket) {
	s := ln.net.newSocket(client.id+1, ln.slot, &ln.opts)
	s.join(client)
	ln.backlog = append(ln.backlog, s)
	ln.changed()
}

func (ln *listener) take() *socket {
	s := ln.backlog[0]
	ln.backlog[0] = nil
	ln.backlog = ln.backlog[1:]
	return s
}

func (ln *listener) ready() poller.Ready {
	if len(ln.backlog) > 0 {
		return poller.Readable
	}
	return 0
}

func (*listener) hungUp() bool { return false }

func (ln *listener) close() {
	ln.closed = true
	delete(ln.net.listeners, ln.at)
	for len(ln.backlog) > 0 {
		ln.take().close(true)
	}
	ln.changed()
}
