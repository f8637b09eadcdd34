package reactortest

import (
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// A listener is a listening socket. Its methods need the network's lock, and never block.
type listener struct {
	binding
	net     *network
	luck    luck
	opts    seam.SocketOptions
	backlog []*socket
	shares  []*share // the first is its maker's
}

// A share is one owner's descriptor of a listener, which closes with the last of them.
type share struct {
	*listener
	slot    slot
	closed  bool
	changed func() // tells the owner to look again
}

func (ln *listener) share(owner *host) *share {
	s := &share{listener: ln, slot: owner.slot}
	ln.shares = append(ln.shares, s)
	return s
}

// listen fails as net.Listen does.
func (n *network) listen(owner *host, network, addr string, opts *seam.SocketOptions) (*share, error) {
	found, err := n.endpoints(network, addr)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	at, free := bind(n.listeners, owner, found[0], network == "tcp")
	ln := &listener{binding: at, net: n, luck: n.newLuck(owner.newSocketID()), opts: *opts}
	if !free {
		return nil, &net.OpError{Op: "listen", Net: network, Addr: ln.at.addr(), Err: os.NewSyscallError("bind", syscall.EADDRINUSE)}
	}
	n.listeners[ln.at] = ln
	return ln.share(owner), nil
}

func (ln *listener) admit(client *socket) {
	s := ln.net.newSocket(client.id+1, ln.shares[0].slot, &ln.opts)
	s.join(client)
	ln.backlog = append(ln.backlog, s)
	ln.shares[0].changed()
	for _, other := range ln.shares[1:] { // each in its own slot, so that they do not race
		ln.net.schedule(time.Now(), other.slot, client.id, func() { other.changed() })
	}
}

func (ln *share) take() *socket {
	s := ln.backlog[0]
	s.slot = ln.slot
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

func (ln *share) close() {
	ln.closed = true
	ln.shares = slices.DeleteFunc(ln.shares, func(s *share) bool { return s == ln })
	if len(ln.shares) == 0 {
		delete(ln.net.listeners, ln.at)
		for len(ln.backlog) > 0 {
			ln.take().close(true)
		}
	}
	ln.changed()
}
