package reactor

import (
	"cmp"
	"net"
	"os"
	"reflect"

	"github.com/evloop/evloop/reactor/internal/disk"
	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// ErrFileChanged means that a file was written to while [Conn.SendFile] was sending it.
var ErrFileChanged = disk.ErrChanged

func init() { disk.Of = func(l seam.Loop) *disk.Disk { return l.(*Loop).files() } }

func (l *Loop) files() *disk.Disk {
	if l.disk == nil {
		post := func(fn func()) { l.post(fn) }
		l.disk = disk.New(disk.Host{Bulk: l.bulk, Spawn: l.spawn, Post: post, NextTick: l.NextTick, Hold: l.Hold})
	}
	return l.disk
}

// SendFile queues n bytes of f, from offset on, in order with other writes. They count for [Conn.Queued] and
// [Conn.Full], but take no memory, and so have no limit. f's own position is neither used nor changed, so one
// file can serve many connections at once.
//
// The kernel sends them itself where it can; with TLS they are read in pieces. The loop touches only bytes
// that the kernel says are in memory, and leaves the rest to other goroutines, so a slow disk stalls nobody.
//
// If SendFile returns nil, done runs once, before OnClose, when f is no longer needed; it may be nil. A file that
// ends early gives it [io.ErrUnexpectedEOF], and one that is overwritten meanwhile [ErrFileChanged]; it may grow.
// Any such failure closes the connection as [Conn.CloseWithError] does, before the range's last byte,
// and drops what was written after the file.
func (c *Conn) SendFile(f *os.File, offset, n int64, done func(error)) error {
	l := c.loop
	l.check("Conn.SendFile")
	s := &fileSend{conn: c, done: done}
	s.Range, s.Sent = l.files().Open(f, offset, n, c.flushLater), s.sent
	if err := s.Err(); err != nil {
		return c.opError("sendfile", err)
	}
	if !c.writable() {
		return c.refuseWrite()
	}
	s.place = flow.File{Source: s, Left: n}
	c.out.WriteFile(&s.place)
	l.stats.queued.Add(n)
	// A small file leaves in one send with its header.
	if n <= worthSending && c.out.NextFile() == &s.place && (n == 0 || c.out.Front.Len() < c.config.HighWater) {
		s.copyPiece()
	}
	return c.enqueued(0)
}

// A fileSend is a call of SendFile, until its done has run.
type fileSend struct {
	disk.Sender
	conn    *Conn
	place   flow.File // in the output
	charged int
	done    func(error)
	err     error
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
	return s != nil && s.Waiting() && !c.extra.progress.Waiting()
}

// fileFollowsAtOnce reports whether the kernel is about to be given a file, which may share a packet with the bytes before it.
func (c *Conn) fileFollowsAtOnce() bool {
	s := c.nextFile()
	return s != nil && c.layer() == nil && !s.Waiting() && s.CanSendAtOnce()
}

// sendFile makes a step with the file at the front of the output, once all before it has been sent.
// It returns how many bytes it sent, and whether to go on at once.
func (c *Conn) sendFile() (sent int, more bool) {
	s := c.nextFile()
	if s == nil || s.Waiting() || c.out.Wait != flow.NoWait || c.state == connecting || c.negotiating() {
		return 0, false
	}
	step, before := disk.ReadInstead, s.Left()
	if c.layer() == nil {
		step = s.Send(int(c.fd))
	}
	switch step {
	case disk.ReadInstead:
		s.copyPiece()
		return 0, !s.Waiting()
	case disk.AwaitSocket:
		c.out.Wait = flow.ForSocket
	}
	return int(before - s.Left()), step == disk.SentSome
}

func (s *fileSend) sent(sent, offered int, err error) {
	c := s.conn
	c.loop.stats.queued.Add(-int64(sent))
	c.out.AdvanceFile(sent)
	c.noteSend(sent, offered, err)
}

// copyPiece puts the file's next bytes in its place in the output, if they are at hand.
func (s *fileSend) copyPiece() {
	c, piece := s.conn, s.conn.loop.disk.Buffer()
	n, err := s.Read(piece)
	c.out.Front.Write(&c.loop.account.Pool, piece[:n])
	c.out.AdvanceFile(n)
	switch {
	case s.Left() == 0:
		c.out.PopFile()
		s.finish(nil)
	case err != nil:
		s.fail(err)
	default:
		s.recount()
	}
}

func (s *fileSend) recount() {
	s.conn.Charge(s.Held() - s.charged)
	s.charged = s.Held()
}

// fail cuts the stream short where the file could not be read.
func (s *fileSend) fail(err error) {
	c := s.conn
	err = c.opError("sendfile", err)
	c.noteCause(err)
	c.dropUnsealed(err)
	c.out.Shut = flow.Ended
	c.beginClose(cutShort)
}

// finish has done called, outside whatever call is in progress.
func (s *fileSend) finish(err error) {
	c := s.conn
	s.Close(nil)
	s.recount()
	s.err = err
	if s.done != nil {
		c.more().filesDone = append(c.more().filesDone, s)
		c.schedule()
	}
}

// dropFiles finishes the ranges that were taken out of the output unsent.
func (c *Conn) dropFiles(files []*flow.File, cause error) {
	for _, f := range files {
		c.loop.stats.queued.Add(-f.Left)
		s := f.Source.(*fileSend)
		s.finish(cmp.Or(cause, net.ErrClosed))
		c.more().dropped -= s.Untold()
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
