package disk

import (
	"errors"
	"sync/atomic"
)

const (
	// window is the most of a file that one call of sendfile is given.
	window = 2 << 20
	// tail is how much of a range's end is never left to sendfile, so that Read can refuse to give it.
	tail = 1 << 10
)

// A Sender moves a Range to a plain socket by sendfile, as far as that is safe and pays. Its owner reads the rest.
//
// sendfile makes no copy: the socket's queue points into the file, and so changes with it. The end of the range
// is therefore held back until that queue has left, and only then is the file checked.
type Sender struct {
	*Range
	// Sent gets the outcome of each sendfile, on the loop.
	Sent func(sent, offered int, err error)

	untold atomic.Int64 // see Untold

	copyOnly bool // the kernel cannot send this file itself
	lent     bool // the socket's queue may point into the file
	watching bool // the socket has been told to be writable only when its queue has left
}

// A Step is the outcome of [Sender.Send].
type Step uint8

// The steps.
const (
	ReadInstead Step = iota // sendfile is of no use for the next bytes
	SentSome                // Sent has been called
	AwaitWorker             // ready follows
	AwaitSocket             // try again when it is writable
)

// Send makes one step on the socket fd, whose earlier output must all have been given to the kernel.
func (s *Sender) Send(fd int) Step {
	switch n := s.next(); {
	case n > 0 && s.CanSendAtOnce():
		sent, err := s.disk.host.Bulk.SendFile(fd, s.raw, s.left.from, n)
		s.sent(sent, n, err)
		return SentSome
	case n > 0:
		return s.sendAside(fd, n)
	case s.lent && s.err == nil:
		s.watching = s.disk.host.Bulk.WatchUnsent(fd, s.watching)
		if s.watching {
			return AwaitSocket
		}
		s.lent = false
	}
	return ReadInstead
}

// next returns how many bytes the next sendfile should take. Up to a Piece, a copy costs little, and is safer.
func (s *Sender) next() int {
	if s.disk.host.Bulk == nil || s.copyOnly || s.err != nil || len(s.ahead) > 0 || s.Left() <= Piece {
		return 0
	}
	return int(min(s.Left()-tail, window))
}

// CanSendAtOnce reports whether the next step is a sendfile that need not wait for a disk.
func (s *Sender) CanSendAtOnce() bool {
	n := int64(s.next())
	return n > 0 && s.version != nil && s.disk.inMemory(s.file, s.raw, span{s.left.from, s.left.from + n})
}

func (s *Sender) sendAside(fd, n int) Step {
	bulk, offset := s.disk.host.Bulk, s.left.from
	send, free, err := bulk.SendFileAside(fd)
	if err != nil { // There is no descriptor to spare.
		return ReadInstead
	}
	var sent int
	work := func(*Version) {
		s.untold.Store(int64(n))
		sent, err = send(s.raw, offset, n)
		s.untold.Store(int64(sent))
	}
	s.aside(work, free, func() {
		s.untold.Store(0)
		sent, err = bulk.SentAside(fd, sent, err)
		s.sent(sent, n, err)
		s.ready()
	})
	return AwaitWorker
}

// Untold returns how many bytes a worker has sent that Sent has not been told of. While its call lasts, that is
// as many as it may send.
func (s *Sender) Untold() int64 { return s.untold.Load() }

func (s *Sender) sent(sent, offered int, err error) {
	if errors.Is(err, errors.ErrUnsupported) {
		s.copyOnly = true
		return
	}
	s.lent = s.lent || sent > 0
	s.Skip(sent)
	s.Sent(sent, offered, err)
}
