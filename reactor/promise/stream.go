package promise

import (
	"bytes"
	"cmp"
	"io"
	"net"

	"github.com/evloop/evloop/reactor"
)

// A Stream is a connection whose reads and writes are promises, for a task to [Await].
// It comes from [Dial], [Handler] or [NewStream], and belongs to the loop as its connection does.
type Stream struct {
	conn *reactor.Conn

	input    bytes.Buffer
	scanned  int     // this much of input is known to hold no LF
	reads    []*read // that are waiting, oldest first
	end      error   // what follows input: nil while more may come, io.EOF, or a failure
	shutdown news
	idle     bool // the last thing done was to give up waiting for input, with none in hand

	failure error              // of the connection, once it is known
	room    *Promise[struct{}] // what the last write returned
	closed  *Promise[struct{}]
}

// news is how far word of a shutdown has got.
type news uint8

const (
	noNews     news = iota
	newsWaits       // for a read that finds no input
	newsIsTold      // to such a read
)

func newStream(c *reactor.Conn) *Stream {
	return &Stream{conn: c, closed: unreported(c.Loop())}
}

// unreported returns a promise that need not be awaited, because the stream's later calls fail too.
func unreported(l *reactor.Loop) *Promise[struct{}] {
	p := newPromise[struct{}](l)
	p.handled = true
	return p
}

// NewStream takes c over from its handler, with any input that the handler has not consumed.
// The caller must close the stream.
func NewStream(c *reactor.Conn) *Stream {
	c.Loop().CheckGoroutine("promise.NewStream")
	s := newStream(c)
	c.HandOver(&streamHandler{stream: s})
	c.AfterClose(func() { s.finish(net.ErrClosed) }) // counts only if OnClose had passed already
	return s
}

// Conn returns the connection, for its addresses, TLS state and timeouts, and for CloseWrite and Abort.
// Leave its handler and its pausing to the stream.
func (s *Stream) Conn() *reactor.Conn { return s.conn }

// Write queues a copy of p, and returns a promise of room for more: it is fulfilled at once unless
// the connection is [reactor.Conn.Full]. A task that awaits each write goes at its peer's pace.
// The promise is rejected if the connection has failed or is closed.
func (s *Stream) Write(p []byte) *Promise[struct{}] {
	s.conn.Loop().CheckGoroutine("promise.Stream.Write")
	return s.written(s.conn.Write(p))
}

// WriteString is [Stream.Write] for a string.
func (s *Stream) WriteString(text string) *Promise[struct{}] {
	s.conn.Loop().CheckGoroutine("promise.Stream.WriteString")
	return s.written(s.conn.WriteString(text))
}

func (s *Stream) written(_ int, err error) *Promise[struct{}] {
	s.idle = false
	if err != nil {
		refused := unreported(s.conn.Loop())
		refused.reject(cmp.Or(s.failure, err))
		return refused
	}
	full := s.conn.Full()
	if s.room == nil || full && s.room.settled {
		s.room = unreported(s.conn.Loop())
	}
	if !full {
		s.makeRoom(nil)
	}
	return s.room
}

func (s *Stream) makeRoom(err error) {
	if s.room != nil {
		s.room.settle(struct{}{}, err)
	}
}

// Close drops the input that has not been read, and closes as [reactor.Conn.Close] does. The promise
// settles when that is over, and is rejected if output was lost. Calling it again does no harm.
func (s *Stream) Close() *Promise[struct{}] {
	s.conn.Loop().CheckGoroutine("promise.Stream.Close")
	_ = s.conn.Close() // the promise has the outcome
	s.dropInput(net.ErrClosed)
	return s.closed
}

// finish takes the outcome of the connection. Only the first call counts.
func (s *Stream) finish(err error) {
	if s.closed.settled {
		return
	}
	s.failure = err
	s.endInput(cmp.Or(err, net.ErrClosed))
	s.makeRoom(err)
	s.closed.settle(struct{}{}, err)
}

// streamHandler keeps the events of a connection out of Stream's exported methods.
type streamHandler struct {
	reactor.BaseHandler
	stream *Stream
}

func (h *streamHandler) OnData(_ *reactor.Conn, data []byte) int {
	h.stream.receive(data)
	return len(data)
}

func (h *streamHandler) OnEOF(*reactor.Conn, []byte) { h.stream.endInput(io.EOF) }

func (h *streamHandler) OnDrain(*reactor.Conn) { h.stream.makeRoom(nil) }

func (h *streamHandler) OnShutdown(*reactor.Conn) {
	h.stream.shutdown = newsWaits
	h.stream.serveReads()
}

func (h *streamHandler) OnBroken(_ *reactor.Conn, err error) {
	h.stream.failure = err
	h.stream.makeRoom(err)
}

func (h *streamHandler) OnMemoryLimit(c *reactor.Conn) {
	if s := h.stream; s != nil { // else it is still opening
		s.failure = reactor.ErrMemoryLimit
		s.dropInput(s.failure)
	}
	c.Abort(reactor.ErrMemoryLimit)
}

func (h *streamHandler) OnClose(_ *reactor.Conn, err error) { h.stream.finish(err) }
