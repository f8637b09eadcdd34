package reactortest

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A Conn is the test's end of a connection: a [net.Conn] that blocks, fails and keeps deadlines
// as a *net.TCPConn does. Any goroutine of the bubble may use it. It is closed when the test ends.
type Conn struct {
	socket  *socket
	changed sync.Cond

	readDeadline, writeDeadline time.Time
	writing                     bool // keeps the bytes of concurrent Writes apart
}

// Dial is [net.Dial] on the network of t, for "tcp", "tcp4", "tcp6" and "unix".
// It returns once a listener has the connection in its backlog, so the loop need not be running.
func Dial(t testing.TB, network, addr string) (*Conn, error) {
	n := networkOf(t)
	n.Lock()
	defer n.Unlock()
	targets, err := n.endpoints(network, addr)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	var firstErr error
	for _, to := range targets {
		c := newConn(n.connect(&n.test, to, &seam.SocketOptions{}))
		for c.socket.connecting() && !c.socket.closed {
			c.changed.Wait()
		}
		if c.socket.peer != nil {
			return c, nil
		}
		if c.socket.closed {
			return nil, &net.OpError{Op: "dial", Net: network, Addr: to.addr(), Err: net.ErrClosed}
		}
		cause := os.NewSyscallError("connect", c.socket.takeFailure())
		firstErr = cmp.Or(firstErr, error(&net.OpError{Op: "dial", Net: network, Addr: to.addr(), Err: cause}))
	}
	return nil, firstErr
}

func newConn(s *socket) *Conn {
	c := &Conn{socket: s}
	c.changed.L = s.net
	s.changed = c.changed.Broadcast
	s.sticky = true // or else a reading and a writing goroutine would race for the error
	s.net.held = append(s.net.held, c.Close)
	return c
}

// Read implements [net.Conn]. What arrived before a reset can still be read, and
// after that every call gives the error, so that a reset never passes for the end of the input.
func (c *Conn) Read(p []byte) (int, error) {
	c.socket.net.Lock()
	defer c.socket.net.Unlock()
	n, err := c.block("read", &c.readDeadline, func() (int, error) {
		if len(p) == 0 {
			return 0, nil
		}
		return c.socket.recv(p)
	})
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

// Write implements [net.Conn]. It blocks while the buffers between the two ends are full.
func (c *Conn) Write(p []byte) (written int, err error) {
	c.socket.net.Lock()
	defer c.socket.net.Unlock()
	for c.writing {
		c.changed.Wait()
	}
	c.writing = true
	defer func() {
		c.writing = false
		c.changed.Broadcast()
	}()
	for {
		n, err := c.block("write", &c.writeDeadline, func() (int, error) {
			if len(p) == 0 {
				return 0, nil
			}
			return c.socket.send(len(p)-written, p[written:])
		})
		written += n
		if err != nil || written == len(p) {
			return written, err
		}
	}
}

// block repeats call until it gives something other than EAGAIN. The deadline may move meanwhile.
func (c *Conn) block(op string, deadline *time.Time, call func() (int, error)) (int, error) {
	for {
		switch {
		case c.socket.closed:
			return 0, c.opError(op, net.ErrClosed)
		case passed(*deadline):
			return 0, c.opError(op, os.ErrDeadlineExceeded)
		}
		if n, err := call(); !errors.Is(err, syscall.EAGAIN) {
			return n, c.opError(op, os.NewSyscallError(op, err))
		}
		waitUntil(&c.changed, *deadline)
	}
}

// CloseWrite ends the test's direction after what it has written. It can still read.
func (c *Conn) CloseWrite() error {
	return c.change("close", func() error { return os.NewSyscallError("shutdown", c.socket.shutdownWrite()) })
}

// Close implements [net.Conn]. As with TCP, it is a Reset if there is unread input, or when more comes.
func (c *Conn) Close() error { return c.close(false) }

// Reset closes the connection at once. Output that has not left is lost, and the peer gets ECONNRESET.
func (c *Conn) Reset() error { return c.close(true) }

func (c *Conn) close(reset bool) error {
	return c.change("close", func() error {
		c.socket.close(reset)
		return nil
	})
}

// SetDeadline implements [net.Conn], on virtual time.
func (c *Conn) SetDeadline(t time.Time) error {
	return cmp.Or(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline implements [net.Conn], on virtual time.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.setDeadline(&c.readDeadline, t) }

// SetWriteDeadline implements [net.Conn], on virtual time.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.writeDeadline, t) }

func (c *Conn) setDeadline(deadline *time.Time, t time.Time) error {
	return c.change("set", func() error {
		*deadline = t
		c.changed.Broadcast()
		return nil
	})
}

// change runs fn under the lock, unless the connection is closed.
func (c *Conn) change(op string, fn func() error) error {
	c.socket.net.Lock()
	defer c.socket.net.Unlock()
	if c.socket.closed {
		return c.opError(op, net.ErrClosed)
	}
	return c.opError(op, fn())
}

// LocalAddr implements [net.Conn].
func (c *Conn) LocalAddr() net.Addr { return c.socket.local.addr() }

// RemoteAddr implements [net.Conn].
func (c *Conn) RemoteAddr() net.Addr { return c.socket.remote.addr() }

func (c *Conn) opError(op string, err error) error {
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Net: c.LocalAddr().Network(), Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}
