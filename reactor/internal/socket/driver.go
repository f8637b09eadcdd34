// Package socket is the Driver for the real kernel: a poller, and the calls on sockets.
// It makes every system keep the one contract in package seam.
package socket

import (
	"errors"
	"syscall"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// Driver implements seam.Driver.
type Driver struct {
	*poller.Poller
	platform

	states    []*[statesPerPage]state // by descriptor, in pages so that growing leaves no garbage
	listeners map[int]*listener       // by descriptor
	// failures are the errors that Undelivered took from the kernel, until a call returns them.
	failures map[int]error
	// trustsSendQueue is set while the kernel's count of undelivered bytes is known to outlast a reset.
	trustsSendQueue bool
}

const statesPerPage = 512

// A state is what the Driver remembers of one descriptor.
type state struct {
	// unconfirmed is the output that was undelivered at the last look, and all that was sent since.
	unconfirmed int32
	// misses counts the calls that gave EAGAIN, and wraps around.
	misses uint8
	// broken is set once the connection's error has been taken from the kernel.
	broken bool
	// exposed is set once other code has had the descriptor or a duplicate. That code may set
	// SO_LINGER, or clear O_NONBLOCK at any time, as os/exec does for a file that it gives to a child.
	exposed bool
}

// NewDriver returns a Driver with a poller of its own.
func NewDriver() (*Driver, error) {
	p, err := poller.New()
	if err != nil {
		return nil, err
	}
	return &Driver{Poller: p, platform: host, listeners: map[int]*listener{}, failures: map[int]error{}}, nil
}

// IsKernel reports whether d is this package's Driver, with or without files.
func IsKernel(d seam.Driver) bool {
	_, ok := d.(interface{ expose(fd int) })
	return ok
}

// Go implements seam.Driver.
func (*Driver) Go(fn func()) { go fn() }

func (d *Driver) state(fd int) *state {
	page := uint(fd) / statesPerPage
	for page >= uint(len(d.states)) {
		d.states = append(d.states, new([statesPerPage]state))
	}
	return &d.states[page][uint(fd)%statesPerPage]
}

// release closes fd, and forgets it.
func (d *Driver) release(fd int) {
	*d.state(fd) = state{}
	delete(d.failures, fd)
	d.kernel.close(fd)
}

// expose notes that code other than ours has had fd.
func (d *Driver) expose(fd int) { d.state(fd).exposed = true }

// keepNonblocking must come before every call that relies on O_NONBLOCK.
func (d *Driver) keepNonblocking(fd int) {
	if d.state(fd).exposed {
		_ = setNonblocking(fd) // if the descriptor is bad, the next call says so
	}
}

// RawConn implements seam.Sockets.
func (d *Driver) RawConn(fd int) syscall.RawConn {
	d.expose(fd)
	return rawConn(fd)
}

// rawConn offers Control alone: Read and Write would block the loop and steal its bytes.
type rawConn int

func (fd rawConn) Control(fn func(uintptr)) error {
	fn(uintptr(fd))
	return nil
}

func (rawConn) Read(func(uintptr) bool) error  { return errors.ErrUnsupported }
func (rawConn) Write(func(uintptr) bool) error { return errors.ErrUnsupported }
