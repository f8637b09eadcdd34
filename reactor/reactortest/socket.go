package reactortest

import (
	"bytes"
	"cmp"
	"net/netip"
	"syscall"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// defaultBuffer is the size of each socket's send buffer, and of its receive buffer.
const defaultBuffer = 64 << 10

// A socket is one end of a connection, and behaves as TCP does on Linux.
// Its methods need the network's lock, and never block.
type socket struct {
	net           *network
	id            uint64
	slot          slot
	luck          luck
	local, remote endpoint
	peer          *socket // nil until connected
	changed       func()  // tells the owner to look again

	sendLimit   int
	unsent      bytes.Buffer
	inFlight    int // sent and not yet acknowledged
	window      int // how much more the peer has room for
	lastArrival time.Time

	receiveLimit int
	received     bytes.Buffer

	writeShut   bool // a FIN follows unsent
	finSent     bool
	finReceived bool
	closed      bool          // its owner has let go
	broken      bool          // reset or refused: nothing more is sent or received
	failure     syscall.Errno // reported once, by whichever call comes first
	sticky      bool          // failure is reported by every call
}

func (n *network) newSocket(id uint64, s slot, opts *seam.SocketOptions) *socket {
	return &socket{
		net: n, id: id, slot: s, luck: n.newLuck(id), changed: func() {},
		sendLimit:    cmp.Or(max(opts.WriteBuffer, 0), defaultBuffer),
		receiveLimit: cmp.Or(max(opts.ReadBuffer, 0), defaultBuffer),
	}
}

// connect returns a socket that becomes writable when it has been accepted or refused.
func (n *network) connect(from *host, to endpoint, opts *seam.SocketOptions) *socket {
	s := n.newSocket(from.newSocketID(), from.slot, opts)
	if to.tcp.IsValid() {
		to.tcp = reachable(to.tcp)
		s.local.tcp = netip.AddrPortFrom(loopbackFor(to.tcp.Addr()), from.newPort())
	}
	s.remote = to
	s.post(connectSlot, func() {
		if n.blackholes[to.tcp.Addr()] {
			return
		}
		if ln, found := boundTo(n.listeners, to); found {
			ln.admit(s)
			return
		}
		n.schedule(time.Now(), s.slot, s.id, func() { s.fail(refusal(to)) })
	})
	return s
}

func refusal(to endpoint) syscall.Errno {
	if to.tcp.IsValid() {
		return syscall.ECONNREFUSED
	}
	return syscall.ENOENT
}

// join makes s the accepting end of client, and tells the client so.
func (s *socket) join(client *socket) {
	s.local, s.remote = client.remote, client.local
	s.peer, s.window = client, client.receiveLimit
	s.post(client.slot, func() {
		client.peer, client.window = s, s.receiveLimit
		if client.closed {
			client.abort()
		}
		client.changed()
	})
}

// post sends a packet, which arrives after those sent before it.
func (s *socket) post(to slot, deliver func()) {
	earliest := time.Now().Add(s.luck.packetDelay())
	if earliest.Before(s.lastArrival) {
		earliest = s.lastArrival
	}
	const afterAcknowledgements = 1 << 63
	s.lastArrival = s.net.schedule(earliest, to, afterAcknowledgements|s.id, deliver)
}

// acknowledge tells the peer that bytes have arrived, or been read. It draws no delay, or else
// a reading and a writing goroutine on one Conn would race for the socket's next random number.
func (s *socket) acknowledge(arrived, read int) {
	peer := s.peer
	s.net.schedule(time.Now(), peer.slot, s.id, func() {
		peer.inFlight -= arrived
		peer.window += read
		peer.transmit()
		peer.changed()
	})
}

func (s *socket) transmit() {
	// As TCP does, wait for a window that is worth a packet. Otherwise packets could only get smaller.
	for s.unsent.Len() > 0 && s.window >= min(s.unsent.Len(), 1+s.peer.receiveLimit/4) {
		data := bytes.Clone(s.unsent.Next(s.luck.packetSize(min(s.unsent.Len(), s.window))))
		s.window -= len(data)
		s.inFlight += len(data)
		s.postUnlessReset(func() { s.peer.receiveData(data) })
	}
	if s.writeShut && !s.finSent && !s.broken && s.unsent.Len() == 0 {
		s.finSent = true
		s.postUnlessReset(s.peer.receiveFIN)
	}
}

func (s *socket) postUnlessReset(deliver func()) {
	if s.luck.happens(s.luck.Resets) {
		deliver = s.peer.abort
	}
	s.post(s.peer.slot, deliver)
}

func (s *socket) receiveData(data []byte) {
	switch {
	case s.broken:
	case s.closed:
		s.abort()
	default:
		s.received.Write(data)
		s.acknowledge(len(data), 0)
		s.changed()
	}
}

func (s *socket) receiveFIN() {
	if !s.broken {
		s.finReceived = true
		s.changed()
	}
}

func (s *socket) receiveReset() {
	if s.finReceived {
		s.fail(syscall.EPIPE)
		return
	}
	s.fail(syscall.ECONNRESET)
}

// abort resets both ends.
func (s *socket) abort() {
	if s.peer != nil && !s.broken {
		s.post(s.peer.slot, s.peer.receiveReset)
		s.receiveReset()
	}
}

// fail destroys the output that has not left. What was received can still be read.
func (s *socket) fail(cause syscall.Errno) {
	if s.broken {
		return
	}
	s.broken, s.failure = true, cause
	s.inFlight += s.unsent.Len() // never to be acknowledged
	s.unsent = bytes.Buffer{}
	s.changed()
}

func (s *socket) takeFailure() error {
	if s.failure == 0 {
		return nil
	}
	err := s.failure
	if !s.sticky {
		s.failure = 0
	}
	return err
}

func (s *socket) connecting() bool { return s.peer == nil && !s.broken }
func (s *socket) undelivered() int { return s.unsent.Len() + s.inFlight }
func (s *socket) room() int        { return s.sendLimit - s.undelivered() }
func (s *socket) roomy() bool      { return s.room() > s.sendLimit/3 }

func (s *socket) ready() (r poller.Ready) {
	if s.received.Len() > 0 || s.finReceived || s.broken {
		r |= poller.Readable
	}
	if s.broken || s.writeShut || s.peer != nil && s.roomy() {
		r |= poller.Writable
	}
	if s.failure != 0 {
		r |= poller.Failed
	}
	return r
}

func (s *socket) hungUp() bool { return s.broken || s.writeShut && s.finReceived }

func (s *socket) recv(p []byte) (int, error) {
	switch {
	case s.received.Len() > 0:
		n := copy(p, s.received.Next(len(p)))
		s.acknowledge(0, n)
		return n, nil
	case s.finReceived:
		return 0, nil
	case s.broken:
		return 0, s.takeFailure()
	}
	return 0, syscall.EAGAIN
}

// send takes at most limit bytes.
func (s *socket) send(limit int, buffers ...[]byte) (int, error) {
	if s.broken || s.writeShut {
		return 0, cmp.Or(s.takeFailure(), error(syscall.EPIPE))
	}
	if limit == 0 || s.connecting() || limit > s.room() && !s.roomy() {
		return 0, syscall.EAGAIN
	}
	limit = min(limit, s.room())
	taken := 0
	for _, b := range buffers {
		b = b[:min(len(b), limit-taken)]
		s.unsent.Write(b)
		taken += len(b)
	}
	s.transmit()
	return taken, nil
}

func (s *socket) shutdownWrite() error {
	if s.broken || s.connecting() {
		return syscall.ENOTCONN
	}
	s.writeShut = true
	s.transmit()
	s.changed()
	return nil
}

// close goes on delivering the output, unless there is a reset, which unread input also causes.
func (s *socket) close(reset bool) {
	s.closed = true
	if reset || s.received.Len() > 0 {
		s.abort()
	}
	_ = s.shutdownWrite() // it fails if there is no connection to end
	s.received = bytes.Buffer{}
	s.changed()
	s.changed = func() {}
}
