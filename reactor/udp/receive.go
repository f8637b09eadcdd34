package udp

import (
	"bytes"
	"errors"
	"net/netip"
	"os"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/buffer"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	// largestPacket is more than any datagram holds, over IPv4 or IPv6.
	largestPacket = 1<<16 - 1
	// packetsPerTurn keeps a flood, in either direction, from starving the rest of the loop.
	packetsPerTurn = seam.MaxBatch
	// cacheLine staggers the buffers, whose starts would otherwise compete for one set of the processor's cache.
	cacheLine = 64
)

// A Packet is one datagram that has arrived.
type Packet struct {
	// Data is valid only during the callback. It may be empty.
	Data []byte
	// From is the sender. An IPv4 address is plain, even on a dual-stack socket, and a zone is a number.
	From netip.AddrPort
	// Truncated means that the datagram was longer than [Conn.SetMaxPacket] allows, and Data is its start.
	Truncated bool
	// Local is the address of this machine that the datagram reached, and that a reply should leave from:
	// see [Conn.WriteFrom]. It is the zero Addr if the system does not tell, as for IPv6 multicast.
	Local netip.Addr
}

// A round is one turn's datagrams, and the replies to them.
type round struct {
	waiting []seam.Datagram // not yet delivered
	current seam.Datagram   // the one that was delivered last
	replies []seam.Datagram // not yet sent

	batch, replyBatch [packetsPerTurn]seam.Datagram
	replyRoom         [packetsPerTurn][largestReply]byte
	// room is mostly never touched, and so is mostly not in memory.
	room [packetsPerTurn][largestPacket + 1 + cacheLine]byte
}

// rounds are shared, so that an idle socket owns none.
var rounds = sync.Pool{New: func() any { return new(round) }}

// SetMaxPacket cuts datagrams that arrive to n bytes. By default, or if n is not positive, all are whole.
func (c *Conn) SetMaxPacket(n int) {
	c.loop.CheckGoroutine("udp.Conn.SetMaxPacket")
	if n <= 0 {
		n = largestPacket
	}
	c.maxPacket = min(n, largestPacket)
}

// receive begins a round, with what a pause left of the last one or else with what the kernel has.
func (c *Conn) receive() {
	if c.paused || c.closed || c.round != nil {
		return
	}
	r := rounds.Get().(*round)
	r.waiting, r.replies = c.takeUnread(), r.replyBatch[:0]
	if len(r.waiting) == 0 {
		r.waiting = c.fill(r)
	}
	c.round = r
	c.deliverNext()
}

func (c *Conn) fill(r *round) []seam.Datagram {
	for i := range r.batch {
		r.batch[i].Data = r.room[i][:] // whole, since a callback may raise maxPacket
	}
	n, err := c.socket.Receive(r.batch[:])
	if err != nil && !c.reportKeptErrors() && !errors.Is(err, syscall.EAGAIN) {
		c.report(c.opError("read", c.peer, os.NewSyscallError("recvfrom", err)))
	}
	return r.batch[:n]
}

// deliverNext delivers one datagram, and comes back once the callback's ticks and microtasks have run.
func (c *Conn) deliverNext() {
	r := c.round
	if len(r.waiting) == 0 || c.paused || c.closed {
		c.endRound()
		return
	}
	r.current, r.waiting = r.waiting[0], r.waiting[1:]
	d := &r.current
	if c.only.IsValid() {
		d.Local = c.only
	}
	kept := min(len(d.Data), c.maxPacket)
	defer seam.Inside(c.loop).AfterDrain(c.next) // also after runtime.Goexit
	c.deliver(Packet{Data: d.Data[:kept:kept], From: d.Peer, Truncated: len(d.Data) > kept, Local: d.Local})
}

func (c *Conn) endRound() {
	r := c.round
	if !c.closed {
		c.sendReplies()
		c.keepUnread(r.waiting)
	}
	c.round, r.waiting, r.current = nil, nil, seam.Datagram{}
	rounds.Put(r)
}

// keepUnread copies what a pause has left. That is one round at most, and is kept even if the loop's account has no room.
func (c *Conn) keepUnread(datagrams []seam.Datagram) {
	for _, d := range datagrams {
		d.Data = bytes.Clone(d.Data)
		c.unread = append(c.unread, d)
		if c.loop.Charge(cost(d)) {
			c.unreadCost += cost(d)
		}
	}
}

func (c *Conn) takeUnread() (unread []seam.Datagram) {
	unread = c.unread
	if unread != nil {
		c.loop.Charge(-c.unreadCost)
		c.unread, c.unreadCost = nil, 0
	}
	return unread
}

// deliver recovers a panic itself, because the loop would stop the watcher, and so let one
// bad datagram deafen the socket to every peer.
func (c *Conn) deliver(p Packet) {
	defer func() {
		if value := recover(); value != nil {
			c.loop.ReportError(&reactor.PanicError{Value: value, Stack: debug.Stack()})
		}
	}()
	if c.guardsInput {
		p.Data = bytes.Clone(p.Data)
		defer buffer.Spoil(p.Data)
	}
	reactor.AttributeRequest(c.loop, c.onPacket)
	c.onPacket(c, p)
}
