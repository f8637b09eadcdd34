//go:build unix

package socket

import (
	"errors"
	"io"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// relaySize is the most that one goroutine of a relay reads or writes.
const relaySize = 64 << 10

// A relay makes the calls that could block on goroutines, one at a time for each direction. The loop's call
// starts one and gets EAGAIN, and its next call gets the result. So nothing is read ahead of the loop,
// and output stays in the loop's queue until it has really been written.
type relay struct {
	file    *file
	in, out errand

	// The goroutines wait in poll and not in read or write, so that closing this pipe ends them.
	closing        int // the descriptor of closed
	closed, closer *os.File
	users          atomic.Int32 // the loop and the goroutines; the last one closes the file
}

// An errand belongs to a goroutine while it is busy, and else to the loop.
type errand struct {
	busy atomic.Bool
	data []byte // that has been read or written, and not yet reported to the loop
	err  error  // comes after data; io.EOF at the end of the input
}

func newRelay(f *file) (*relay, error) {
	closed, closer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	r := &relay{file: f, closing: int(closed.Fd()), closed: closed, closer: closer}
	r.users.Store(1)
	return r, nil
}

func (r *relay) close() {
	_ = r.closer.Close()
	r.release()
}

func (r *relay) release() {
	if r.users.Add(-1) == 0 {
		_ = r.closed.Close()
		closeSocket(r.file.fd)
	}
}

func (r *relay) start(t *errand, work func()) {
	t.busy.Store(true)
	r.users.Add(1)
	r.file.spawn(func() {
		work()
		r.release()
		t.busy.Store(false)
		_ = r.file.driver.Wake() // fails only after Close, when there is nobody to wake
	})
}

// report takes up to size bytes of the result.
func (t *errand) report(size int) []byte {
	size = min(size, len(t.data))
	reported := t.data[:size]
	t.data = t.data[size:]
	if len(t.data) == 0 {
		t.data = nil
	}
	return reported
}

func (r *relay) recv(p []byte) (int, error) {
	switch t := &r.in; {
	case t.busy.Load():
	case len(t.data) > 0:
		return copy(p, t.report(len(p))), nil
	case errors.Is(t.err, io.EOF):
		return 0, nil
	case t.err != nil:
		return 0, t.err
	case r.poll(t, unix.POLLIN, 0):
		r.start(t, r.read)
	default:
		// The loop may have paused by the time that there is input, so it is asked again before that is taken.
		r.start(t, func() { r.poll(t, unix.POLLIN, -1) })
	}
	return 0, syscall.EAGAIN
}

func (r *relay) read() {
	buffer := make([]byte, relaySize)
	switch n, err := r.file.read(buffer); {
	case n == 0 && err == nil:
		r.in.err = io.EOF
	case !errors.Is(err, syscall.EAGAIN):
		r.in.data, r.in.err = buffer[:n], err
	}
}

func (r *relay) send(buffers [][]byte) (int, error) {
	size := 0
	for _, b := range buffers {
		size += len(b)
	}
	switch t := &r.out; {
	case t.busy.Load():
	case len(t.data) > 0:
		return len(t.report(size)), nil
	case t.err != nil:
		return 0, t.err
	default:
		data := make([]byte, 0, min(size, relaySize))
		for _, b := range buffers {
			data = append(data, b[:min(len(b), cap(data)-len(data))]...)
		}
		r.start(t, func() { r.write(data) })
	}
	return 0, syscall.EAGAIN
}

// write waits for room once, and then writes for as long as there is more.
func (r *relay) write(data []byte) {
	written, piece := 0, 512 // PIPE_BUF, which a pipe that polls as writable takes without waiting
	switch {
	case r.file.mode.IsRegular():
		piece = len(data)
	case runtime.GOOS == "linux":
		piece = 4096
	}
	for timeout := -1; written < len(data) && r.out.err == nil && r.poll(&r.out, unix.POLLOUT, timeout); timeout = 0 {
		n, err := r.file.write(data[written:min(written+piece, len(data))])
		written += n
		if !errors.Is(err, syscall.EAGAIN) {
			r.out.err = err
		}
	}
	r.out.data = data[:written]
}

// poll reports whether the file is ready, and gives up when the relay is closed. If the file
// cannot be waited for, t fails: a read or write without the wait could outlive the connection.
func (r *relay) poll(t *errand, event int16, timeout int) bool {
	states := [2]unix.PollFd{{Fd: int32(r.file.fd), Events: event}, {Fd: int32(r.closing), Events: unix.POLLIN}}
	if err := pollFiles(states[:], timeout); err != nil {
		t.err = err
		return false
	}
	return states[0].Revents != 0
}
