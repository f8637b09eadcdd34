package reactortest

import (
	"net"
	"sync"
	"syscall"
	"testing"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// Listen is [net.Listen] on the network of t, for "tcp", "tcp4", "tcp6" and "unix". It gives a loop
// something to dial, or to adopt as a supervisor's socket.
// The connections that it accepts are of type *[Conn]. It is closed when the test ends.
func Listen(t testing.TB, network, addr string) (net.Listener, error) {
	n := networkOf(t)
	n.Lock()
	defer n.Unlock()
	ln, err := n.listen(&n.test, network, addr, &seam.SocketOptions{})
	if err != nil {
		return nil, err
	}
	b := &blockingListener{listener: ln}
	b.changed.L = n
	ln.changed = b.changed.Broadcast
	n.held = append(n.held, b.Close)
	return b, nil
}

type blockingListener struct {
	listener *share
	changed  sync.Cond
}

func (b *blockingListener) Accept() (net.Conn, error) {
	b.listener.net.Lock()
	defer b.listener.net.Unlock()
	for !b.listener.closed {
		if len(b.listener.backlog) > 0 {
			return newConn(b.listener.take()), nil
		}
		b.changed.Wait()
	}
	return nil, b.closedError("accept")
}

func (b *blockingListener) Close() error {
	b.listener.net.Lock()
	defer b.listener.net.Unlock()
	if b.listener.closed {
		return b.closedError("close")
	}
	b.listener.close()
	return nil
}

func (b *blockingListener) Addr() net.Addr { return b.listener.at.addr() }

// SyscallConn lets a loop adopt the listener.
func (b *blockingListener) SyscallConn() (syscall.RawConn, error) { return noRawConn{b.listener}, nil }

func (b *blockingListener) closedError(op string) error {
	return &net.OpError{Op: op, Net: b.Addr().Network(), Addr: b.Addr(), Err: net.ErrClosed}
}
