package netconn

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"io"
	"net"
)

const (
	// bufferSize is the unread input at which the loop stops reading, and the most output
	// that waits for the loop to take it.
	bufferSize = 64 << 10
	// largestKept is the largest empty buffer that is kept, so that small messages cost no allocation.
	largestKept = 4 << 10
)

// A Stream is a *reactor.Conn, which this package cannot name.
type Stream interface {
	io.WriteCloser
	CloseWrite() error
	PauseRead()
	ResumeRead()
	Paused() bool
	Charge(bytes int)
	LocalAddr() net.Addr
	RemoteAddr() net.Addr
	TLSState() (tls.ConnectionState, bool)
}

// A Host is what else a Bridge needs.
type Host struct {
	Post func(func()) error
	Room func() int // how much the Stream may be given now; called on the loop
	TLS  bool       // the Stream has TLS, or will have
}

// A Bridge takes the events of a Stream. Its methods belong to the loop's goroutine.
type Bridge struct {
	netConn
	conn    Stream
	charged int
}

// New returns a Bridge to conn. The caller passes it the events of conn from now on.
func New(conn Stream, host Host) *Bridge {
	n := &Bridge{conn: conn}
	n.host = host
	n.look = func() { n.update(func() { n.posted = false }) }
	n.describe()
	n.room = min(bufferSize, host.Room())
	return n
}

// Conn returns the side for blocking code.
func (n *Bridge) Conn() net.Conn {
	if n.host.TLS {
		return tlsNetConn{&n.netConn}
	}
	return &n.netConn
}

// Opened says that the Stream is open.
func (n *Bridge) Opened() { n.update(n.describe) }

// Received takes all of data, and returns its length.
func (n *Bridge) Received(data []byte) int {
	n.update(func() { n.in.Write(data) })
	return len(data)
}

// InputEnded says that the peer has finished sending.
func (n *Bridge) InputEnded() { n.update(func() { n.readErr = io.EOF }) }

// Drained says that the Stream has room again.
func (n *Bridge) Drained() { n.update(func() {}) }

// Broke says that nothing more can be written, though input may follow.
func (n *Bridge) Broke(err error) { n.update(func() { n.writeErr = err }) }

// Closed takes the outcome of the Stream. What has arrived can still be read, unless dropInput is set.
func (n *Bridge) Closed(err error, dropInput bool) {
	n.update(func() {
		if dropInput {
			n.in.Reset()
			n.readErr = err
		}
		err = cmp.Or(err, net.ErrClosed)
		n.readErr, n.writeErr = cmp.Or(n.readErr, err), cmp.Or(n.writeErr, err)
	})
}

func (n *Bridge) describe() {
	n.local, n.remote = n.conn.LocalAddr(), n.conn.RemoteAddr()
	n.tlsState, _ = n.conn.TLSState()
}

// update applies an event, brings the connection into line with the buffers, and wakes whoever can go on.
func (n *Bridge) update(event func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	event()
	n.send()
	if n.closed {
		n.in.Reset()
	}
	switch c := n.conn; {
	case n.in.Len() >= bufferSize:
		c.PauseRead()
	case c.Paused():
		c.ResumeRead()
	}
	held := trimmed(&n.in) + trimmed(&n.out)
	n.conn.Charge(held - n.charged)
	n.charged = held

	if n.in.Len() > 0 || n.readErr != nil {
		n.reader.changed.Announce()
	}
	n.writer.changed.Announce()
}

// send passes on what was written, and then the end. A refusal means that the connection
// has closed, and OnBroken or OnClose brings the cause.
func (n *Bridge) send() {
	if n.out.Len() > 0 {
		_, _ = n.conn.Write(n.out.Bytes())
		n.out.Reset()
	}
	switch {
	case n.closed:
		_ = n.conn.Close()
	case n.writeClosed:
		_ = n.conn.CloseWrite()
	}
	n.room = min(bufferSize, n.host.Room())
}

// trimmed frees b if it is large and empty, and returns the memory that it then holds.
func trimmed(b *bytes.Buffer) int {
	if b.Len() == 0 && b.Cap() > largestKept {
		*b = bytes.Buffer{}
	}
	return b.Cap()
}
