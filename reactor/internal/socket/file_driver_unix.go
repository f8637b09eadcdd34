//go:build unix

package socket

import (
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// WithFiles returns a Driver that also implements seam.Files.
func WithFiles(d *Driver) seam.Driver { return &fileDriver{Driver: d} }

// A fileDriver answers for the files that it has adopted, and leaves all else to its Driver.
type fileDriver struct {
	*Driver
	files   []*file // by descriptor
	relayed []*file // those whose readiness is not the kernel's
}

func (d *fileDriver) file(fd int) *file {
	if uint(fd) < uint(len(d.files)) {
		return d.files[fd]
	}
	return nil
}

// AdoptFile implements seam.Files.
func (d *fileDriver) AdoptFile(original *os.File, spawn func(func())) (fd int, writable bool, err error) {
	f, err := openFile(original)
	if err != nil {
		return -1, false, err
	}
	f.driver, f.spawn = d, spawn
	if missing := f.fd + 1 - len(d.files); missing > 0 {
		d.files = append(d.files, make([]*file, missing)...)
	}
	d.files[f.fd] = f
	return f.fd, f.writes, nil
}

// GuardPipe implements seam.Files.
func (d *fileDriver) GuardPipe(fd int, stopReader func()) seam.PipeGuard {
	f := d.file(fd)
	f.stopReader = stopReader
	return f
}

func (d *fileDriver) Add(fd int, t poller.Token, i poller.Interest) error {
	f := d.file(fd)
	if f == nil {
		return d.Driver.Add(fd, t, i)
	}
	f.token, f.interest = t, i
	if f.mode.IsRegular() || !isNonblocking(fd) || d.Driver.Add(fd, t, f.kernelInterest()) != nil {
		return f.startRelay()
	}
	return nil
}

func (d *fileDriver) Modify(fd int, t poller.Token, i poller.Interest) error {
	if f := d.file(fd); f != nil {
		f.token, f.interest = t, i
		if f.relay != nil {
			return nil
		}
		i = f.kernelInterest()
	}
	return d.Driver.Modify(fd, t, i)
}

func (d *fileDriver) Remove(fd int) error {
	if f := d.file(fd); f != nil {
		f.interest = 0
		if f.relay != nil {
			return nil
		}
	}
	return d.Driver.Remove(fd)
}

func (d *fileDriver) Poll(events []poller.Event) (int, error) {
	relayed := d.pollRelayed(events)
	n, err := d.Driver.Poll(events[relayed:])
	return relayed + n, err
}

// Wait returns without an event when a relay wakes it, and the loop's next call finds the cause.
func (d *fileDriver) Wait(events []poller.Event, deadline time.Time) (int, error) {
	if d.pollRelayed(events) > 0 {
		return d.Poll(events)
	}
	return d.Driver.Wait(events, deadline)
}

// pollRelayed fills at most half of events, so that the sockets are served too.
func (d *fileDriver) pollRelayed(events []poller.Event) (n int) {
	for i, f := range d.relayed {
		if n == len(events)/2 {
			d.relayed = slices.Concat(d.relayed[i:], d.relayed[:i]) // the rest come first next time
			break
		}
		if ready := f.ready(); ready != 0 {
			events[n] = poller.Event{Token: f.token, Ready: ready}
			n++
		}
	}
	return n
}

func (d *fileDriver) Recv(fd int, p []byte) (int, error) {
	if f := d.file(fd); f != nil {
		return f.recv(p)
	}
	return d.Driver.Recv(fd, p)
}

func (d *fileDriver) Send(fd int, p []byte) (int, error) {
	if f := d.file(fd); f != nil {
		return f.send(p)
	}
	return d.Driver.Send(fd, p)
}

func (d *fileDriver) SendBuffers(fd int, buffers [][]byte) (int, error) {
	if f := d.file(fd); f != nil {
		return f.send(buffers...)
	}
	return d.Driver.SendBuffers(fd, buffers)
}

func (d *fileDriver) Undelivered(fd int) int {
	if d.file(fd) != nil {
		return 0
	}
	return d.Driver.Undelivered(fd)
}

func (d *fileDriver) PendingError(fd int) error {
	if d.file(fd) != nil {
		return nil // a file's errors come from its reads and writes
	}
	return d.Driver.PendingError(fd)
}

func (d *fileDriver) ShutdownWrite(fd int) error {
	if f := d.file(fd); f != nil {
		return f.shutdownWrite()
	}
	return d.Driver.ShutdownWrite(fd)
}

func (d *fileDriver) CloseSocket(fd int, reset bool) {
	f := d.file(fd)
	if f == nil {
		d.Driver.CloseSocket(fd, reset)
		return
	}
	d.files[fd] = nil
	if f.ReaderExpectsMore() {
		f.stopReader()
	}
	f.stopReader = nil
	if f.mode&fs.ModeSocket != 0 {
		d.expose(fd)
		d.prepareClose(fd, reset)
	}
	if f.relay == nil {
		d.release(fd)
		return
	}
	*d.state(fd) = state{}
	d.relayed = slices.DeleteFunc(d.relayed, func(other *file) bool { return other == f })
	f.relay.close()
}
