package socket

import (
	"net/netip"
	"slices"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A listener is what the Driver remembers of a listening socket.
type listener struct {
	file    socketFile
	adopted bool
	lingers bool // its Control has set SO_LINGER, which clients inherit
	// bequests are the listener's options that a client has not yet been seen to inherit.
	bequests []bequest
}

// A bequest is a setting that every client should have, and what the option then reads as.
type bequest struct {
	setting
	reads int
}

// newListener follows the setting of fd's options.
func (d *Driver) newListener(fd int, tcp bool, opts *seam.SocketOptions) *listener {
	ln := new(listener)
	for _, s := range settingsOf(opts, tcp) {
		reads, err := d.kernel.option(fd, s.option)
		switch {
		case err != nil:
			reads = s.value
		case opts.Control != nil && s.option != readBuffer && s.option != writeBuffer:
			s.value = reads // Control has the last word; but a buffer's size reads as more than was set
		}
		ln.bequests = append(ln.bequests, bequest{s, reads})
	}
	if tcp && opts.Control != nil {
		for _, o := range tunables {
			if value, err := d.kernel.option(fd, o); err == nil {
				ln.bequests = append(ln.bequests, bequest{setting{o, value}, value})
			}
		}
	}
	d.listeners[fd] = ln
	return ln
}

// Accept implements seam.Sockets. It keeps no note of the client, which may go to another Driver.
func (d *Driver) Accept(listener int, _ *seam.SocketOptions) (int, netip.AddrPort, error) {
	if err := d.checkAccept(listener); err != nil {
		return -1, netip.AddrPort{}, err
	}
	fd, peer, err := d.kernel.accept(listener)
	if err != nil {
		return -1, netip.AddrPort{}, err
	}
	ln := d.listeners[listener]
	if ln.lingers || ln.adopted {
		stopLingering(fd)
	}
	if len(ln.bequests) > 0 {
		ln.bequests = slices.DeleteFunc(ln.bequests, func(b bequest) bool { return d.bequeath(fd, b) })
	}
	return fd, peer, nil
}

// checkAccept returns the error that accept should give, where the call itself would do harm.
func (d *Driver) checkAccept(listener int) error {
	// Accept has no flag against waiting. With both precautions it waits only if, in the same
	// instant, one process clears O_NONBLOCK and another takes the last client.
	if d.listeners[listener].adopted && !ready(listener, false) {
		return syscall.EAGAIN
	}
	d.keepNonblocking(listener)
	if d.manner.failedAcceptDropsClient {
		spare, err := duplicateSocket(listener)
		if err != nil {
			return err
		}
		closeSocket(spare)
	}
	return nil
}

// bequeath gives a client one of its listener's options, and reports whether it had that already.
//
// A client lacks it if it connected before the listener was adopted, or if this kernel does not pass
// the option on. Clients are accepted in order, so once one has inherited it, all later ones have.
func (d *Driver) bequeath(fd int, b bequest) (inherited bool) {
	if reads, err := d.kernel.option(fd, b.option); err == nil && reads == b.reads {
		return true
	}
	_ = d.kernel.setOption(fd, b.option, b.value) // fails if the client has left, which the first read will say
	return false
}
