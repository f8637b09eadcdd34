package udp

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// A Conn is a UDP socket. It keeps its loop alive until it is closed, and is closed with the loop.
// A shutdown pauses and unreferences it, so that it can still send the last replies.
type Conn struct {
	loop     *reactor.Loop
	socket   seam.PacketSocket
	local    *net.UDPAddr
	only     netip.Addr     // the bound address, unless that is all of the machine's
	peer     netip.AddrPort // valid if the socket is connected
	onPacket func(*Conn, Packet)
	onError  func(error)

	watcher             *reactor.Watcher
	onShutdown, onClose *reactor.Hook
	paused, closed      bool

	maxPacket   int
	guardsInput bool            // each packet is a copy that is spoilt after its callback
	round       *round          // set while datagrams are being delivered
	unread      []seam.Datagram // what a pause left of a round
	unreadCost  int             // as charged to the loop
	next        func()          // deliverNext, bound once

	single  [1]seam.Datagram // a batch of one, so that sending allocates nothing
	queue   []seam.Datagram
	queued  int            // the bytes in queue
	backoff *reactor.Timer // set while the kernel is short of buffers
}

// Loop returns the loop that c belongs to.
func (c *Conn) Loop() *reactor.Loop { return c.loop }

// LocalAddr returns the bound address, as a [*net.UDPAddr].
func (c *Conn) LocalAddr() net.Addr { return c.local }

// OnError sends to fn the errors that no call could return: the failure of a datagram that had to wait, and the
// network's answer to an earlier one. The socket carries on. By default they go to the loop's error handler.
func (c *Conn) OnError(fn func(error)) {
	c.loop.CheckGoroutine("udp.Conn.OnError")
	c.onError = fn
}

// PauseRead stops the callbacks. Datagrams wait in the kernel, which drops those that do not fit.
func (c *Conn) PauseRead() {
	c.loop.CheckGoroutine("udp.Conn.PauseRead")
	c.paused = true
	c.updateInterest()
}

// ResumeRead undoes [Conn.PauseRead].
func (c *Conn) ResumeRead() {
	c.loop.CheckGoroutine("udp.Conn.ResumeRead")
	if c.paused && len(c.unread) > 0 {
		c.loop.SetImmediate(c.receive) // the kernel knows nothing of these
	}
	c.paused = false
	c.updateInterest()
}

// Ref undoes [Conn.Unref].
func (c *Conn) Ref() {
	c.loop.CheckGoroutine("udp.Conn.Ref")
	c.watcher.Ref()
}

// Unref keeps c from holding the loop alive. It still works while something else does.
func (c *Conn) Unref() {
	c.loop.CheckGoroutine("udp.Conn.Unref")
	c.watcher.Unref()
}

// Control runs fn with the descriptor, to set options such as buffer sizes or multicast groups.
// fn must not close it or keep it. After Close, Control returns [net.ErrClosed].
func (c *Conn) Control(fn func(fd int) error) (err error) {
	c.loop.CheckGoroutine("udp.Conn.Control")
	if c.closed {
		return c.opError("control", c.peer, net.ErrClosed)
	}
	c.sendReplies() // under the options that they were written with
	accessErr := c.socket.RawConn().Control(func(fd uintptr) { err = fn(int(fd)) })
	return cmp.Or(accessErr, err)
}

// Close sends the queued datagrams that the kernel takes at once, and frees the socket. If any
// are left, the error says how many. No packet is delivered afterwards.
func (c *Conn) Close() error {
	c.loop.CheckGoroutine("udp.Conn.Close")
	if c.closed {
		return c.opError("close", c.peer, net.ErrClosed)
	}
	c.sendReplies()
	c.flush(len(c.queue))
	unsent := len(c.queue)
	c.closed = true
	c.dequeue(unsent)
	c.takeUnread()
	if c.backoff != nil {
		c.backoff.Stop()
	}
	c.onShutdown.Stop()
	c.onClose.Stop()
	c.watcher.Stop()
	c.socket.Close()
	if unsent > 0 {
		return c.opError("close", c.peer, fmt.Errorf("%w: %d", errUnsent, unsent))
	}
	return nil
}

var errUnsent = errors.New("queued datagrams were not sent")

func (c *Conn) ready(r poller.Ready) {
	if r&poller.Failed != 0 {
		c.reportKeptErrors()
	}
	if r&poller.Writable != 0 {
		c.flush(packetsPerTurn)
	}
	if r&poller.Readable != 0 {
		c.receive()
	}
}

func (c *Conn) updateInterest() {
	if c.closed {
		return
	}
	var interest poller.Interest
	if !c.paused {
		interest |= poller.Read
	}
	if len(c.queue) > 0 && c.backoff == nil {
		interest |= poller.Write
	}
	if err := c.watcher.SetInterest(interest); err != nil {
		c.report(c.opError("watch", c.peer, err))
	}
}

// reportKeptErrors reports the network's answers that a socket with IP_RECVERR has kept, and whether there were any.
func (c *Conn) reportKeptErrors() (found bool) {
	for range packetsPerTurn {
		to, err := c.socket.TakeError()
		if err == nil {
			break
		}
		found = true
		c.report(c.opError("write", to, err))
	}
	return found
}

// report waits for a tick, so that no callback runs inside the call that caused it.
func (c *Conn) report(err error) {
	if err == nil {
		return
	}
	c.loop.NextTick(func() {
		if c.onError != nil {
			c.onError(err)
		} else {
			c.loop.ReportError(err)
		}
	})
}

func (c *Conn) opError(op string, peer netip.AddrPort, err error) error {
	opErr := &net.OpError{Op: op, Net: "udp", Source: c.local, Err: err}
	if peer.IsValid() {
		opErr.Addr = net.UDPAddrFromAddrPort(peer)
	}
	return opErr
}
