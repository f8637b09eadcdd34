package socket

import (
	"errors"
	"syscall"
)

// mostUnconfirmed is more than any send queue holds, and keeps the count within its type.
const mostUnconfirmed = 1 << 30

// missesPerLook is how many calls find a socket not ready before one asks whether something else keeps waking the loop.
const missesPerLook = 8

// receivedNothing takes note of a receive on fd that moved no bytes, and returns its error.
func (d *Driver) receivedNothing(fd int, err error) error {
	err = d.outcome(fd, err)
	if err == nil && !d.trustsSendQueue && d.state(fd).unconfirmed > 0 {
		// A peer that has closed answers our next byte with a reset. Note what it had by now.
		d.Undelivered(fd)
	}
	return err
}

// sent takes note of the result of any call that sends on fd, and returns it.
func (d *Driver) sent(fd, n int, err error) (int, error) {
	if err != nil {
		return 0, d.outcome(fd, err)
	}
	d.state(fd).noteSent(n)
	return n, nil
}

func (s *state) noteSent(n int) { s.unconfirmed += int32(min(n, mostUnconfirmed-int(s.unconfirmed))) }

// outcome returns the error of a call that moved no bytes: the one that
// the kernel would have given, had Undelivered not taken it, or else err.
func (d *Driver) outcome(fd int, err error) error {
	if taken, ok := d.failures[fd]; ok {
		delete(d.failures, fd)
		return taken
	}
	switch {
	case err == nil, errors.Is(err, syscall.ENOBUFS):
	case errors.Is(err, syscall.EAGAIN):
		s := d.state(fd)
		s.misses++
		if s.misses%missesPerLook == 0 {
			discardNotices(fd)
		}
	default:
		d.state(fd).broken = true
	}
	return err
}

// Undelivered implements seam.Sockets. Where an empty send queue may be the work of
// a reset, it looks for the error, and then counts what was never seen to arrive.
func (d *Driver) Undelivered(fd int) int {
	s := d.state(fd)
	n, known := d.kernel.sendQueue(fd)
	d.trustsSendQueue = known && !d.manner.resetDropsOutput
	if n == 0 && !d.trustsSendQueue && s.unconfirmed > 0 {
		if err := d.kernel.takeError(fd); err != nil && !s.broken {
			d.failures[fd], s.broken = err, true
		}
		if s.broken {
			return int(s.unconfirmed)
		}
	}
	s.unconfirmed = int32(min(n, mostUnconfirmed))
	return n
}

// PendingError implements seam.Sockets.
func (d *Driver) PendingError(fd int) error {
	err := d.kernel.takeError(fd)
	if err == nil && d.manner.lateResetIsSilent && !d.state(fd).broken && d.kernel.tcpClosed(fd) {
		if n, _ := d.kernel.sendQueue(fd); n > 0 {
			err = syscall.ECONNRESET // nothing else ends a connection that has output left and no error
		}
	}
	return d.outcome(fd, err)
}

// ShutdownWrite implements seam.Sockets.
func (d *Driver) ShutdownWrite(fd int) error { return d.kernel.shutdownWrite(fd) }

// CloseSocket implements seam.Sockets.
func (d *Driver) CloseSocket(fd int, reset bool) {
	d.prepareClose(fd, reset)
	d.release(fd)
}

// prepareClose decides what the close will do, and sees to it that it does not wait.
func (d *Driver) prepareClose(fd int, reset bool) {
	switch {
	case reset:
		setLinger(fd, true)
	case d.state(fd).exposed:
		stopLingering(fd)
	}
}

// stopLingering undoes an SO_LINGER with a time. Linux would wait in close, non-blocking or not,
// and Windows would refuse to close. Without it the kernel delivers the rest in the background.
func stopLingering(fd int) {
	if lingers(fd) {
		setLinger(fd, false)
	}
}
