// Package netconn makes a connection of a loop into a blocking [net.Conn].
package netconn

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor/internal/wait"
)

// A netConn is two buffers between the loop and other goroutines. This file has the methods for
// those goroutines, and loopside.go the loop's.
type netConn struct {
	host Host
	look func() // posted to have the loop look at the buffers

	mu             sync.Mutex // guards the rest, and is never held while waiting
	reader, writer direction
	local, remote  net.Addr
	tlsState       tls.ConnectionState

	in, out           bytes.Buffer
	readErr, writeErr error // readErr comes after what is in in
	room              int   // how much may be put in out before the loop has looked again
	writing           bool  // a Write is under way, and others wait so that they do not mix with it
	writeClosed       bool
	closed            bool
	posted            bool // the loop is going to look
}

type tlsNetConn struct{ *netConn }

// ConnectionState is the zero state until the handshake is over.
func (n tlsNetConn) ConnectionState() tls.ConnectionState {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tlsState
}

func (n *netConn) Read(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		switch {
		case n.closed:
			return 0, n.opError("read", net.ErrClosed)
		case len(p) == 0:
			return 0, nil
		case n.reader.deadline.Passed():
			return 0, n.opError("read", os.ErrDeadlineExceeded)
		case n.in.Len() > 0:
			size, _ := n.in.Read(p)
			if n.in.Len() == 0 && n.in.Cap() > largestKept {
				_ = n.callLoop() // to free the buffer, and to resume reading
			}
			return size, nil
		case n.readErr == io.EOF: //nolint:errorlint // only the bare one is an orderly end
			return 0, io.EOF
		case n.readErr != nil:
			return 0, n.opError("read", n.readErr)
		}
		n.await(&n.reader)
	}
}

func (n *netConn) Write(p []byte) (written int, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.awaitWriter(func() bool { return !n.writing }); err != nil {
		return 0, err
	}
	n.writing = true
	defer func() {
		n.writing = false
		n.writer.changed.Announce()
	}()
	for written < len(p) {
		if err := n.awaitWriter(func() bool { return n.room > 0 }); err != nil {
			return written, err
		}
		if err := n.callLoop(); err != nil {
			return written, n.opError("write", err)
		}
		size := min(n.room, len(p)-written)
		n.out.Write(p[written : written+size])
		n.room, written = n.room-size, written+size
	}
	return written, nil
}

// awaitWriter waits until ready reports true, or says why nothing can be written.
func (n *netConn) awaitWriter(ready func() bool) error {
	for {
		switch {
		case n.closed || n.writeClosed:
			return n.opError("write", net.ErrClosed)
		case n.writer.deadline.Passed():
			return n.opError("write", os.ErrDeadlineExceeded)
		case n.writeErr != nil:
			return n.opError("write", n.writeErr)
		case ready():
			return nil
		}
		n.await(&n.writer)
	}
}

func (n *netConn) Close() error { return n.end(&n.closed) }

// CloseWrite sends a FIN after what has been written, as that of [net.TCPConn] does.
func (n *netConn) CloseWrite() error { return n.end(&n.writeClosed) }

func (n *netConn) end(ended *bool) error {
	return n.change("close", func() {
		*ended = true
		_ = n.callLoop()
	})
}

func (n *netConn) SetDeadline(t time.Time) error {
	return n.change("set", func() {
		n.reader.deadline.Set(t)
		n.writer.deadline.Set(t)
	})
}

func (n *netConn) SetReadDeadline(t time.Time) error {
	return n.change("set", func() { n.reader.deadline.Set(t) })
}

func (n *netConn) SetWriteDeadline(t time.Time) error {
	return n.change("set", func() { n.writer.deadline.Set(t) })
}

// change applies fn unless the connection is closed, and has the calls that are waiting look again.
func (n *netConn) change(op string, fn func()) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return n.opError(op, net.ErrClosed)
	}
	fn()
	n.wakeAll()
	return nil
}

func (n *netConn) wakeAll() {
	n.reader.changed.Announce()
	n.writer.changed.Announce()
}

func (n *netConn) LocalAddr() net.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.local
}

func (n *netConn) RemoteAddr() net.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.remote
}

// callLoop has the loop look at the buffers once the lock is free. It fails if the loop has been closed.
func (n *netConn) callLoop() error {
	if n.posted {
		return nil
	}
	err := n.host.Post(n.look)
	n.posted = err == nil
	return err
}

func (n *netConn) opError(op string, err error) error {
	if _, described := errors.AsType[*net.OpError](err); described {
		return err
	}
	return &net.OpError{Op: op, Net: n.local.Network(), Source: n.local, Addr: n.remote, Err: err}
}

// A direction is where the reads, or the writes, wait.
type direction struct {
	changed  wait.Change
	deadline wait.Deadline
}

// await gives up the lock until something has changed for d, or its deadline has passed.
func (n *netConn) await(d *direction) {
	changed := d.changed.Next()
	n.mu.Unlock()
	defer n.mu.Lock()
	_ = d.deadline.Wait(context.Background(), changed) // the caller looks at the deadline again
}
