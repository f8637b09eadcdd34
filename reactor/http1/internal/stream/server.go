package stream

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// ErrClientGone is what a served stream closes with when its client has left, or has cancelled it.
var ErrClientGone = errors.New("http1: the client has gone")

// ClientGone returns an error that matches both [ErrClientGone] and cause, which may be nil.
func ClientGone(cause error) error {
	if cause == nil {
		return ErrClientGone
	}
	return fmt.Errorf("%w: %w", ErrClientGone, cause)
}

// A Server is what the wires of one server share: where their requests go, and the limits that they enforce.
// Every limit is positive. The limits on a request's body are the exchange's to enforce.
type Server struct {
	Loop *reactor.Loop
	// Accept returns the receiver for a new request. The wire then calls its OnHead, or else its OnRefuse.
	Accept func(Served) Exchange
	// Timed says that somebody wants to know when each request began: see [Served.Began].
	Timed bool

	MaxTarget   int
	MaxHeader   int
	MaxInFlight int // the requests of one connection that have begun, and are not yet released

	HeaderTimeout time.Duration
	BodyTimeout   time.Duration // for a wire, it bounds each wait for body that is only to be discarded
	WriteTimeout  time.Duration
	IdleTimeout   time.Duration
}

// A Served is a Stream in the server's role.
//
// It closes with nil once the connection has the whole reply and is not full. If the request's body is incomplete
// by then, the wire disposes of the rest. Otherwise it closes with an error that matches [ErrClientGone].
// Either may happen inside a method of any stream of the connection, so an Exchange's OnClose must not run user code.
type Served interface {
	Stream

	// Conn returns the connection, which other streams may share.
	Conn() *reactor.Conn
	// Peer describes the other end of the connection.
	Peer() *Peer
	// Began returns when the request's first byte was read, if [Server.Timed] is set.
	Began() time.Time

	// Announced returns how much more body the client has said that it will send.
	Announced() int64
	// Unsent returns how much of what the stream took was dropped before it reached the kernel, as far as is known.
	// It is for use in OnClose.
	Unsent() int64

	// Reserve keeps a pipeline's next request unread until this stream has closed. It is for a request that takes
	// up something scarce, or whose handler may yet take the connection over.
	Reserve()
	// AllowStall lets the client take none of this reply for d, if that is longer than [Server.WriteTimeout].
	AllowStall(d time.Duration)
	// Abort is Reset for a client that is too far behind: what it has yet to take is dropped.
	Abort(cause error)
}

// An Exchange is the Receiver of a [Served] stream. These methods too come only from the connection's own events.
type Exchange interface {
	Receiver

	// OnRefuse says that the request cannot be served, and that no more of it follows. The exchange answers with
	// the refusal, or resets a reply that has begun. If OnHead has not come, h is what is known of the head.
	// Otherwise it is nil.
	OnRefuse(h *message.Head, why *message.Refusal)
	// OnBroken says that the client has gone, and has left body that is waiting for SetReading. OnClose follows
	// when that has been delivered. A wire that drops such body calls OnClose at once instead.
	OnBroken()
	// OnShutdown says that the loop is shutting down. It need not come to a stream that begins after that.
	OnShutdown()
}

// A Peer is the client of a connection. A wire makes one when it is first asked, and keeps it.
type Peer struct {
	// Addr is the zero Addr for the client of a Unix socket.
	Addr   netip.Addr
	Secure bool
	text   string
}

// AddrText returns Addr as text, which is made only once for a connection.
func (p *Peer) AddrText() string {
	if p.text == "" {
		p.text = p.Addr.String()
	}
	return p.text
}

// PeerOf describes the other end of c.
func PeerOf(c *reactor.Conn) *Peer {
	_, secure := c.TLSState()
	addr, _ := netip.ParseAddrPort(c.RemoteAddr().String()) // The path of a Unix socket is no address.
	return &Peer{Addr: addr.Addr().Unmap().WithZone(""), Secure: secure}
}
