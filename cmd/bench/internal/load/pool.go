//go:build linux

// Package load generates traffic on raw epoll and checks every reply.
//
// A message costs it one send and one receive, and no allocation. It polls
// without sleeping, so that the server never pays for waking it; it therefore
// wants a core of its own.
package load

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A client is one connection of a Pool.
type client struct {
	socket *socket
	id     int
	// partial holds input that is not yet a whole reply.
	partial []byte

	serial   int       // number of the latest request
	awaiting bool      // its reply is outstanding
	due      time.Time // when it should have been sent, at a fixed rate
}

// A Pool is a set of connections to one server. One goroutine may use it.
type Pool struct {
	addr     netip.AddrPort
	protocol Protocol
	clients  []*client
	requests int // sent so far
	awaited  int // replies outstanding

	epoll    int
	events   [256]unix.EpollEvent
	buffer   [64 << 10]byte
	progress time.Time // when input last came
}

// Open returns a pool of n connections, each of which has had one reply.
func Open(addr netip.AddrPort, protocol Protocol, n int) (*Pool, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	p := &Pool{addr: addr, protocol: protocol, epoll: epoll}
	if err := p.Grow(n); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Grow adds n connections, each of which has had one reply.
func (p *Pool) Grow(n int) error {
	const batch = 100 // below any server's backlog
	for i := range n {
		c := &client{id: len(p.clients)}
		p.clients = append(p.clients, c)
		err := p.connect(c)
		if err == nil {
			err = p.request(c)
		}
		if err == nil && ((i+1)%batch == 0 || i+1 == n) {
			err = p.finish()
		}
		if err != nil {
			return fmt.Errorf("opening connection %d: %w", len(p.clients), err)
		}
	}
	return nil
}

// Close resets every connection.
func (p *Pool) Close() {
	for _, c := range p.clients {
		if c.socket != nil {
			c.socket.reset()
		}
	}
	unix.Close(p.epoll)
}

func (p *Pool) connect(c *client) (err error) {
	// The kernel's search for a free port slows down badly once one address has
	// thousands in use, so connections come from several.
	const sources = 32
	source := netip.AddrFrom4([4]byte{127, 0, 0, byte(2 + p.requests%sources)})
	if c.socket, err = dial(p.addr, source); err != nil {
		return err
	}
	if err := p.protocol.open(c.socket); err != nil {
		return err
	}
	c.socket.polled = true
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET, Fd: int32(c.id)}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, c.socket.fd, &event))
}

// poll reads from every ready connection, without waiting for one. It offers
// the input to consume, and keeps what that does not use for the next time.
func (p *Pool) poll(consume func(c *client, input []byte) (used int, err error)) error {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epoll),
		uintptr(unsafe.Pointer(&p.events[0])), uintptr(len(p.events)), 0, 0, 0)
	switch {
	case errno != 0:
		return os.NewSyscallError("epoll_pwait", errno)
	case n > 0:
		p.progress = time.Now()
	case time.Since(p.progress) > patience:
		return errStalled
	}
	for _, event := range p.events[:n] {
		if event.Events&unix.EPOLLRDHUP != 0 {
			return errors.New("the server closed a connection")
		}
		if err := p.read(p.clients[event.Fd], consume); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pool) read(c *client, consume func(*client, []byte) (int, error)) error {
	c.socket.drained = false
	for {
		n, err := c.socket.Read(p.buffer[:])
		if n > 0 {
			input := p.buffer[:n]
			if len(c.partial) > 0 {
				c.partial = append(c.partial, input...)
				input = c.partial
			}
			used, err := consume(c, input)
			if err != nil {
				return err
			}
			c.partial = append(c.partial[:0], input[used:]...)
		}
		if errors.Is(err, unix.EAGAIN) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
