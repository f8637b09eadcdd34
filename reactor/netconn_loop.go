package reactor

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
)

const (
	// netConnBuffer is the unread input at which the loop stops reading, and the most output
	// that waits for the loop to take it.
	netConnBuffer = 64 << 10
	// netConnKept is the largest empty buffer that is kept, so that small messages cost no allocation.
	netConnKept = 4 << 10
)

// netConnHandler is the loop's side of a netConn.
type netConnHandler struct {
	BaseHandler
	*netConn
	public net.Conn
}

func (h *netConnHandler) OnOpen(*Conn) { h.update(h.describe) }

func (h *netConnHandler) OnData(_ *Conn, data []byte) int {
	h.update(func() { h.in.Write(data) })
	return len(data)
}

func (h *netConnHandler) OnEOF(*Conn, []byte) { h.update(func() { h.readErr = io.EOF }) }

func (h *netConnHandler) OnDrain(*Conn) { h.update(func() {}) }

// OnShutdown leaves it to the blocking code to finish what is under way.
func (*netConnHandler) OnShutdown(*Conn) {}

func (h *netConnHandler) OnBroken(_ *Conn, err error) { h.update(func() { h.writeErr = err }) }

func (h *netConnHandler) OnClose(_ *Conn, err error) { h.finish(err) }

func (n *netConn) describe() {
	n.local, n.remote = n.conn.LocalAddr(), n.conn.RemoteAddr()
	n.tlsState, _ = n.conn.TLSState()
}

// finish takes the outcome of the connection. What has arrived can still be read, unless it was shed.
func (n *netConn) finish(err error) {
	n.update(func() {
		if errors.Is(err, ErrMemoryLimit) {
			n.in.Reset()
			n.readErr = err
		}
		err = cmp.Or(err, net.ErrClosed)
		n.readErr, n.writeErr = cmp.Or(n.readErr, err), cmp.Or(n.writeErr, err)
	})
}

func (n *netConn) visit() { n.update(func() { n.posted = false }) }

// update applies an event, brings the connection into line with the buffers, and wakes whoever can go on.
func (n *netConn) update(event func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	event()
	n.send()
	if n.closed {
		n.in.Reset()
	}
	switch c := n.conn; {
	case n.in.Len() >= netConnBuffer:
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
func (n *netConn) send() {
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
	n.room = n.roomNow()
}

// roomNow keeps the queue within MaxQueued, with half of what is left set aside for the overhead of TLS.
func (n *netConn) roomNow() int {
	c := n.conn
	if c.state != open || c.Full() { // a Close before OnOpen would drop what had been written
		return 0
	}
	return min(netConnBuffer, (c.Config().MaxQueued-c.Queued())/2+1)
}

// trimmed frees b if it is large and empty, and returns the memory that it then holds.
func trimmed(b *bytes.Buffer) int {
	if b.Len() == 0 && b.Cap() > netConnKept {
		*b = bytes.Buffer{}
	}
	return b.Cap()
}
