package reactor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	// fileWindow is the most of a file that one call of sendfile is given.
	fileWindow = 2 << 20
	// filePiece is how much of a file is read at once, where it has to be read.
	filePiece = 64 << 10
	// staysWarm is how long bytes that were in memory, and have just been used, are taken to stay there.
	staysWarm = 100 * time.Millisecond
)

// SendFile queues n bytes of f, from offset on, in order with other writes. They count for [Conn.Queued] and
// [Conn.Full], but take no memory, and so have no limit. f's own position is neither used nor changed, so one
// file can serve many connections at once.
//
// The kernel sends them itself where it can; with TLS they are read in pieces. The loop touches only bytes
// that the kernel says are in memory, and leaves the rest to the workers of [Work], so a slow disk stalls nobody.
//
// If SendFile returns nil, done runs once, before OnClose, when f is no longer needed; it may be nil. A file that
// ends early gives it [io.ErrUnexpectedEOF]. That, or any other failure to read, closes the connection
// as [Conn.CloseWithError] does, and drops what was written after the file.
func (c *Conn) SendFile(f *os.File, offset, n int64, done func(error)) error {
	l := c.loop
	l.check("Conn.SendFile")
	raw, err := f.SyscallConn()
	if err == nil && (offset < 0 || n < 0 || offset+n < 0) {
		err = fmt.Errorf("a range of %d bytes at %d: %w", n, offset, os.ErrInvalid)
	}
	if err != nil {
		return c.opError("sendfile", err)
	}
	if err := c.admit(0); err != nil {
		return err
	}
	s := &fileSend{File: f, conn: c, raw: raw, done: done}
	s.span = flow.File{Source: s, Offset: offset, Left: n}
	c.out.WriteFile(&s.span)
	l.stats.queued.Add(n)
	// A small file leaves in one send with its header.
	if n <= worthSending && c.out.NextFile() == &s.span && (n == 0 || c.out.Front.Len() < c.config.HighWater) {
		s.readCached()
	}
	return c.enqueued(0)
}

// A fileSend is a call of SendFile, until its done has run.
type fileSend struct {
	*os.File
	conn *Conn
	raw  syscall.RawConn
	span flow.File
	done func(error)
	err  error

	piece    []byte // which workers read into
	withdraw func() // gives up the step that a worker has been asked for; nil if there is none
	copyOnly bool   // the kernel cannot send this file itself
}

func (c *Conn) nextFile() *fileSend {
	if f := c.out.NextFile(); f != nil {
		return f.Source.(*fileSend)
	}
	return nil
}

// waitingForDisk reports whether the peer has all that was sent, and the rest is held up by a worker.
func (c *Conn) waitingForDisk() bool {
	s := c.nextFile()
	return s != nil && s.withdraw != nil && !c.extra.progress.Waiting()
}

// sendFile makes a step with the file at the front of the output, once all before it has been sent.
// It returns how many bytes it sent, and whether to go on at once.
func (c *Conn) sendFile() (sent int, more bool) {
	s, bulk := c.nextFile(), c.loop.bulk
	if s == nil || s.withdraw != nil || c.out.Wait != flow.NoWait || c.state == connecting || c.negotiating() {
		return 0, false
	}
	switch n, byKernel := s.window(), s.byKernel(); {
	case byKernel && s.cached():
		sent, err := bulk.SendFile(int(c.fd), s.raw, s.span.Offset, n)
		s.sent(sent, n, err)
		return sent, true
	case byKernel && s.sendAside(n):
	case s.readCached():
		return 0, true
	default:
		s.readAside()
	}
	return 0, false
}

// window returns the size of the next step.
func (s *fileSend) window() int { return int(min(s.span.Left, fileWindow)) }

func (s *fileSend) byKernel() bool {
	return s.conn.loop.bulk != nil && s.window() > worthSending && !s.copyOnly && s.conn.layer() == nil
}

// warmFiles remembers for a moment which bytes were in memory, since asking costs a tenth as much as sending them.
type warmFiles struct {
	ranges map[*os.File][2]int64
	until  time.Duration
}

// cached reports whether the next step can be made without waiting for a disk.
func (s *fileSend) cached() bool {
	l, from, to := s.conn.loop, s.span.Offset, s.span.Offset+int64(s.window())
	if now := l.now(); now >= l.warm.until {
		l.warm = warmFiles{map[*os.File][2]int64{}, now + staysWarm}
	}
	if known := l.warm.ranges[s.File]; known[0] <= from && to <= known[1] {
		return true
	}
	found := l.bulk.Cached(s.raw, from, s.window())
	if found {
		l.warm.ranges[s.File] = [2]int64{from, to}
	}
	return found
}

func (s *fileSend) sent(sent, offered int, err error) {
	if errors.Is(err, errors.ErrUnsupported) {
		s.copyOnly = true
		return
	}
	s.conn.loop.stats.queued.Add(-int64(sent))
	s.advance(sent)
	s.conn.noteSend(sent, offered, err)
}

// queue puts bytes that were read from the file in its place.
func (s *fileSend) queue(data []byte) {
	s.conn.out.Front.Write(&s.conn.loop.account.Pool, data)
	s.advance(len(data))
}

func (s *fileSend) advance(n int) {
	if s.conn.out.AdvanceFile(n); s.span.Left == 0 {
		s.conn.out.PopFile()
		s.finish(nil)
	}
}

// readCached reports whether it has made progress.
func (s *fileSend) readCached() bool {
	l := s.conn.loop
	if s.span.Left == 0 {
		s.advance(0)
		return true
	}
	if l.bulk == nil {
		return false
	}
	if l.fileBuffer == nil {
		l.fileBuffer = make([]byte, filePiece)
	}
	n := l.bulk.ReadCached(s.raw, l.fileBuffer[:min(s.span.Left, filePiece)], s.span.Offset)
	s.queue(l.fileBuffer[:n])
	return n > 0
}

func (s *fileSend) readAside() {
	if s.piece == nil {
		s.piece = make([]byte, min(s.span.Left, filePiece))
		s.conn.Charge(len(s.piece))
	}
	piece, offset := s.piece[:min(s.span.Left, filePiece)], s.span.Offset
	s.stepAside(func() (int, error) { return s.ReadAt(piece, offset) }, func() {}, func(n int, err error) {
		if n == 0 {
			s.fail(err)
			return
		}
		s.queue(piece[:n]) // if that was the end, the next read says so again
	})
}

// sendAside returns false if there is no descriptor to spare for it.
func (s *fileSend) sendAside(n int) bool {
	c, offset := s.conn, s.span.Offset
	send, free, err := c.loop.bulk.SendFileAside(int(c.fd))
	if err != nil {
		return false
	}
	s.stepAside(func() (int, error) { return send(s.raw, offset, n) }, free, func(sent int, err error) {
		sent, err = c.loop.bulk.SentAside(int(c.fd), sent, err)
		s.sent(sent, n, err)
	})
	return true
}

// stepAside has a worker run step, and then free. If the file is still wanted, then gets the result on the loop.
func (s *fileSend) stepAside(step func() (int, error), free func(), then func(int, error)) {
	c := s.conn
	if c.loop.refusal() != nil { // the connection is about to be cut off
		free()
		return
	}
	var claimed atomic.Bool // by the worker, or by the loop if it has given the job up first
	ctx, cancel := context.WithCancel(context.Background())
	s.withdraw = func() {
		if cancel(); !claimed.Swap(true) {
			free()
		}
	}
	Work(ctx, c.loop, func(context.Context) (int, error) {
		if claimed.Swap(true) {
			return 0, net.ErrClosed
		}
		defer free()
		return step()
	}, func(n int, err error) {
		s.withdraw()
		if s.withdraw = nil; c.nextFile() == s {
			then(n, err)
			c.flushLater()
		}
	})
}

// fail cuts the stream short where the file could not be read.
func (s *fileSend) fail(err error) {
	c := s.conn
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s ended %s early: %w", s.Name(), plural(s.span.Left, "byte"), io.ErrUnexpectedEOF)
	}
	err = c.opError("sendfile", err)
	c.noteCause(err)
	c.dropUnsealed(err)
	c.out.Shut = flow.Ended
	c.beginClose(cutShort)
}

// finish has done called, outside whatever call is in progress.
func (s *fileSend) finish(err error) {
	c := s.conn
	if s.withdraw != nil {
		s.withdraw() // its duplicate of the socket would put off the reset
	}
	c.Charge(-len(s.piece))
	if s.err = err; s.done != nil {
		c.more().filesDone = append(c.more().filesDone, s)
		c.schedule()
	}
}

// dropFiles finishes the ranges that were taken out of the output unsent.
func (c *Conn) dropFiles(files []*flow.File, cause error) {
	for _, f := range files {
		c.loop.stats.queued.Add(-f.Left)
		f.Source.(*fileSend).finish(cmp.Or(cause, net.ErrClosed))
	}
}

// reportFiles runs the done of each file that is finished.
func (c *Conn) reportFiles() {
	for x := c.extra; x != nil && len(x.filesDone) > 0; c.loop.runTicks() {
		s := x.filesDone[0]
		x.filesDone[0], x.filesDone = nil, x.filesDone[1:]
		c.call(seam.WorkDone, seam.Unqueued, reflect.ValueOf(s.done), func() { s.done(s.err) })
	}
}
