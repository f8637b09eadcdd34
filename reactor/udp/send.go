package udp

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
	"unsafe"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// The limits of a socket's send queue.
const (
	maxQueuedBytes   = 16 << 20
	maxQueuedPackets = 1 << 16
)

const (
	// largestReply is the most that waits for the end of a round. No path is too narrow for it,
	// so EMSGSIZE always comes from the call that caused it.
	largestReply = 1232
	// backoffDelay is the wait after ENOBUFS, during which the socket may still count as writable.
	backoffDelay = time.Millisecond
)

var errNoAddress = errors.New("missing address")

// WriteTo sends p as one datagram, or queues a copy behind those that the kernel could not take yet.
// It never blocks. An error concerns this datagram alone: [syscall.EMSGSIZE] if it is too long,
// [reactor.ErrQueueFull] if 16 MiB or 65,536 datagrams are waiting, [reactor.ErrMemoryLimit] if it would
// have to wait and the loop has no room for it, [net.ErrClosed] after Close. A socket from [Dial] can send only to its peer.
//
// A reply, written to a packet's sender during its callback, leaves from [Packet.Local].
// Small replies leave together, once the datagrams that arrived together have been delivered.
func (c *Conn) WriteTo(p []byte, to netip.AddrPort) (int, error) {
	c.loop.CheckGoroutine("udp.Conn.WriteTo")
	return c.write(p, netip.Addr{}, to)
}

// WriteFrom is [Conn.WriteTo] from one of the machine's addresses. A socket that listens on all of them
// needs it to answer after the callback has returned, since a client ignores a reply from another address
// than it wrote to: give it [Packet.Local]. With the zero Addr it is WriteTo.
func (c *Conn) WriteFrom(p []byte, local netip.Addr, to netip.AddrPort) (int, error) {
	c.loop.CheckGoroutine("udp.Conn.WriteFrom")
	return c.write(p, local.Unmap(), to)
}

// Write is [Conn.WriteTo] the peer of a socket from [Dial].
func (c *Conn) Write(p []byte) (int, error) {
	c.loop.CheckGoroutine("udp.Conn.Write")
	return c.write(p, netip.Addr{}, c.peer)
}

// Queued returns how many bytes are waiting because the kernel had no room for them.
func (c *Conn) Queued() int {
	c.loop.CheckGoroutine("udp.Conn.Queued")
	return c.queued
}

func (c *Conn) write(p []byte, local netip.Addr, to netip.AddrPort) (int, error) {
	d := seam.Datagram{Data: p, Peer: unmap(to), Local: local}
	err := c.refusal(&d)
	if err == nil {
		err = c.submit(d)
	}
	if err != nil {
		return 0, c.opError("write", to, err)
	}
	return len(p), nil
}

func (c *Conn) refusal(d *seam.Datagram) error {
	switch {
	case c.closed:
		return net.ErrClosed
	case !d.Peer.IsValid():
		return errNoAddress
	case c.peer.IsValid() && d.Peer != c.peer:
		return net.ErrWriteToConnected
	case d.Local.IsValid() && d.Local.Is4() != d.Peer.Addr().Is4():
		return syscall.EAFNOSUPPORT
	case len(d.Data) > largestPacket:
		return syscall.EMSGSIZE
	case c.queued+len(d.Data) > maxQueuedBytes || len(c.queue) >= maxQueuedPackets:
		return reactor.ErrQueueFull
	}
	return nil
}

// submit keeps d for the end of the round, sends it, or queues it.
func (c *Conn) submit(d seam.Datagram) error {
	r := c.round
	// Nothing can be sent to port 0, and the caller is to hear so.
	reply := r != nil && d.Peer == r.current.Peer && d.Peer.Port() != 0
	if reply && !d.Local.IsValid() {
		d.Local = r.current.Local
	}
	together := reply && d.Local == r.current.Local && len(d.Data) <= largestReply
	if d.Local == c.only {
		d.Local = netip.Addr{}
	}
	if !together || len(r.replies) == cap(r.replies) {
		c.sendReplies()
	}
	switch {
	case len(c.queue) > 0:
	case together:
		d.Data = append(r.replyRoom[len(r.replies)][:0], d.Data...)
		r.replies = append(r.replies, d)
		return nil
	default:
		c.single[0] = d
		n, err := c.send(c.single[:])
		if c.single[0] = (seam.Datagram{}); n > 0 || err != nil {
			return err
		}
	}
	return c.enqueue(d)
}

func (c *Conn) enqueue(d seam.Datagram) error {
	d.Data = bytes.Clone(d.Data)
	if !c.loop.Charge(cost(d)) {
		return reactor.ErrMemoryLimit
	}
	c.queue = append(c.queue, d)
	c.queued += len(d.Data)
	c.updateInterest()
	return nil
}

// cost is the memory that a datagram takes up while it waits.
func cost(d seam.Datagram) int { return cap(d.Data) + int(unsafe.Sizeof(d)) }

// dequeue forgets the first n datagrams.
func (c *Conn) dequeue(n int) {
	for _, d := range c.queue[:n] {
		c.queued -= len(d.Data)
		c.loop.Charge(-cost(d))
	}
	clear(c.queue[:n])
	c.queue = c.queue[n:]
	if len(c.queue) == 0 {
		c.queue = nil
	}
}

// sendReplies sends what the round has gathered, and queues what the kernel does not take.
func (c *Conn) sendReplies() {
	r := c.round
	if r == nil {
		return
	}
	for _, d := range r.replies[c.sendAll(r.replies):] {
		if err := c.enqueue(d); err != nil {
			c.report(c.opError("write", d.Peer, err))
		}
	}
	r.replies = r.replies[:0]
}

// flush sends at most limit datagrams from the queue.
func (c *Conn) flush(limit int) {
	c.dequeue(c.sendAll(c.queue[:min(limit, len(c.queue))]))
	c.updateInterest()
}

// sendAll goes on until the kernel is full, and returns how many datagrams were sent or reported as failed.
func (c *Conn) sendAll(datagrams []seam.Datagram) (done int) {
	for done < len(datagrams) {
		n, err := c.send(datagrams[done:min(done+seam.MaxBatch, len(datagrams))])
		switch {
		case err != nil:
			c.report(c.opError("write", datagrams[done].Peer, err))
			done++
		case n == 0:
			return done
		default:
			done += n
		}
	}
	return done
}

// send offers a batch to the kernel. It returns how many were taken, which is 0 if they
// must be offered again later, or the failure of the first.
func (c *Conn) send(batch []seam.Datagram) (int, error) {
	n, err := c.socket.Send(batch)
	if err != nil && c.reportEarlierError(err) {
		n, err = c.socket.Send(batch)
	}
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return 0, nil
	case errors.Is(err, syscall.ENOBUFS):
		c.backOff()
		return 0, nil
	}
	return n, os.NewSyscallError("sendto", err)
}

// reportEarlierError reports whether err is the answer to an earlier datagram, so that the present one was not tried.
func (c *Conn) reportEarlierError(err error) bool {
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return false
	case c.reportKeptErrors():
		return true
	case errors.Is(err, syscall.ECONNREFUSED):
		c.report(c.opError("write", c.peer, os.NewSyscallError("sendto", err)))
		return true
	}
	return false
}

func (c *Conn) backOff() {
	if c.backoff != nil {
		return
	}
	c.backoff = c.loop.SetTimeout(backoffDelay, func() {
		c.backoff = nil
		c.updateInterest()
	})
	c.backoff.Unref() // the watcher decides whether the loop stays alive
}
