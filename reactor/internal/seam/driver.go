// Package seam is where the one loop meets what varies around it: a Driver gives it
// a kernel, real or simulated, and Tracers watch it run.
package seam

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/evloop/evloop/poller"
)

// Settings is what a reactor.Option may plug into a loop.
type Settings struct {
	Driver  Driver // nil means the real kernel
	Tracers []Tracer
	// Processors stands in for GOMAXPROCS, if it is not 0, so that a simulation replays on any machine.
	Processors int
	// GuardInput spoils input after the callback that was given it, as reactor.WithGoroutineCheck does.
	GuardInput bool
}

// A Driver is everything that the loop asks of the outside, except the time, which comes from
// package time so that testing/synctest can supply it. Methods are called on the loop's
// goroutine unless they say otherwise.
type Driver interface {
	Readiness
	Sockets
	Packets

	// Resolve turns host and port, either of which may be a name, into addresses, best first.
	// It may block, and is called from a function given to Go.
	Resolve(ctx context.Context, r *net.Resolver, network, host, port string) ([]netip.AddrPort, error)
	// Go runs fn on a new goroutine. All of the loop's goroutines start here, so that a
	// simulation can order them. It may be called from one of them.
	Go(fn func())
}

// Readiness has the contract of poller.Poller.
type Readiness interface {
	Add(fd int, t poller.Token, i poller.Interest) error
	Modify(fd int, t poller.Token, i poller.Interest) error
	Remove(fd int) error
	Poll(events []poller.Event) (int, error)
	Wait(events []poller.Event, deadline time.Time) (int, error)
	Wake() error // from any goroutine, also after Close
	Close() error
}

// Sockets are the calls on stream sockets. None blocks. Descriptors are small integers, and
// may be reused after CloseSocket. Accept, Recv, Send and SendBuffers fail with a bare
// syscall.Errno, never EINTR, and EAGAIN when they would block. On Windows some wrap Winsock's number
// instead, so match them with errors.Is.
type Sockets interface {
	// Listen returns a listening socket and its address. Its errors are those of net.Listen.
	Listen(network, addr string, opts *SocketOptions) (fd int, bound net.Addr, err error)
	// Accept takes one connection from a listener that was given opts.
	// The peer of a Unix socket is the zero AddrPort.
	Accept(listener int, opts *SocketOptions) (fd int, peer netip.AddrPort, err error)
	// Connect starts connecting to a *net.TCPAddr or a *net.UnixAddr. The socket
	// becomes writable when the outcome is known; ConnectResult then gives it.
	Connect(to net.Addr, opts *SocketOptions) (fd int, err error)
	// ConnectResult returns nil, the failure, or a bare EINPROGRESS if it is too soon to say.
	ConnectResult(fd int) error
	// Adopt returns a non-blocking duplicate of a stream socket, with opts applied.
	Adopt(socket syscall.Conn, opts *SocketOptions) (fd int, err error)

	// Detach takes a socket that Accept has just returned out of this Driver, for another loop's.
	Detach(fd int) Detached

	// Recv returns 0 and nil at the end of the input.
	Recv(fd int, p []byte) (int, error)
	Send(fd int, p []byte) (int, error)
	// SendBuffers sends at most MaxBuffers buffers, none of them empty, as one.
	SendBuffers(fd int, buffers [][]byte) (int, error)
	// Undelivered returns how many sent bytes have not reached the peer; 0 if that cannot be known.
	// What a reset has kept from the peer goes on counting.
	Undelivered(fd int) int
	// PendingError returns and clears the error that a poller.Failed event announced.
	PendingError(fd int) error
	ShutdownWrite(fd int) error
	// CloseSocket frees fd. With reset the peer sees a reset, and on Linux and Windows also if input is unread.
	CloseSocket(fd int, reset bool)
	// CloseListener frees fd, and removes the file of a Unix socket that Listen made.
	CloseListener(fd int)

	// Addrs returns the two ends of a socket. One that is not known is nil.
	Addrs(fd int) (local, remote net.Addr)
	// RawConn gives access to fd, which must stay open while it is used.
	RawConn(fd int) syscall.RawConn
}

// A Detached is a socket on its way between two Drivers of one kind.
type Detached interface {
	// AttachTo is called once, on the goroutine of the Driver's loop.
	AttachTo(Driver) (fd int)
}

// MaxBuffers is the most that SendBuffers is given. It is well below IOV_MAX everywhere.
const MaxBuffers = 64

// SocketOptions apply to a socket and, for a listener, to those that it accepts.
type SocketOptions struct {
	NoDelay     bool
	KeepAlive   time.Duration // the idle time before probes, and between them; 0 for none
	ReadBuffer  int           // 0 leaves it to the kernel
	WriteBuffer int
	// Applied says that an adopted socket has had all these already, Control included.
	Applied bool
	// Control runs after the other options have been set, before bind or connect.
	Control func(network, address string, c syscall.RawConn) error
}
