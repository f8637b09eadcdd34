package promise

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/evloop/evloop/reactor"
)

// readAhead is the unread input at which a stream stops reading until more is asked for.
const readAhead = 16 << 10

// A read is a promise of input. Reads are served in the order in which they were asked for.
type read struct {
	promise *state
	// try settles the promise, unless it needs more input and more may come.
	try func()
}

// ReadLine returns a promise of the next line, without its LF or CRLF. The last line needs no
// ending, and after it comes [io.EOF]. A line longer than [reactor.ConnConfig.MaxUnconsumed]
// gives [reactor.ErrInputTooLarge], and the stream stays open for an explanation.
//
// These hold for all three kinds of read. Input that has arrived is read before the error that followed
// it. A read takes its input as soon as that is there, unless its waiters have given up on it by then,
// through a [Timeout], a [Race] or a context.
// When the loop shuts down, the first read that finds no input at all gets [reactor.ErrShutdown];
// a task that is in the middle of a request may read again.
func (s *Stream) ReadLine() *Promise[string] {
	s.conn.Loop().CheckGoroutine("promise.Stream.ReadLine")
	return startRead(s, s.takeLine)
}

// ReadN returns a promise of the next n bytes. If the input ends before them, the error is [io.EOF] if
// none came and else [io.ErrUnexpectedEOF]. An n above [reactor.ConnConfig.MaxUnconsumed] gives
// [reactor.ErrInputTooLarge], so it may come from the peer. See also [Stream.ReadLine].
func (s *Stream) ReadN(n int) *Promise[[]byte] {
	s.conn.Loop().CheckGoroutine("promise.Stream.ReadN")
	return startRead(s, func(p *Promise[[]byte]) {
		switch held := s.input.Len(); {
		case n < 0 || n > s.limit():
			p.reject(s.tooLarge())
		case held >= n:
			p.resolve(bytes.Clone(s.take(n)))
		case held > 0 && errors.Is(s.end, io.EOF):
			p.reject(io.ErrUnexpectedEOF)
		}
	})
}

// Read returns a promise of the input that has arrived, as soon as there is any,
// or of [io.EOF] at the end. See also [Stream.ReadLine].
func (s *Stream) Read() *Promise[[]byte] {
	s.conn.Loop().CheckGoroutine("promise.Stream.Read")
	return startRead(s, func(p *Promise[[]byte]) {
		if held := s.input.Len(); held > 0 {
			p.resolve(bytes.Clone(s.take(held)))
		}
	})
}

func (s *Stream) takeLine(p *Promise[string]) {
	held := s.input.Bytes()
	size, whole := len(held), len(held) > 0 && errors.Is(s.end, io.EOF)
	if i := bytes.IndexByte(held[s.scanned:], '\n'); i >= 0 {
		s.scanned, size, whole = s.scanned+i, s.scanned+i+1, true
	} else {
		s.scanned = len(held)
	}
	switch line := bytes.TrimSuffix(held[:s.scanned], []byte{'\r'}); {
	case len(line) > s.limit():
		p.reject(s.tooLarge())
	case whole:
		s.take(size)
		p.resolve(string(line))
	}
}

func (s *Stream) limit() int { return s.conn.Config().MaxUnconsumed }

func (s *Stream) tooLarge() error {
	return fmt.Errorf("%w (the limit is %d bytes)", reactor.ErrInputTooLarge, s.limit())
}

func startRead[T any](s *Stream, try func(*Promise[T])) *Promise[T] {
	p := newPromise[T](s.conn.Loop())
	p.perishable, s.idle = true, false
	if len(s.reads) == 0 {
		try(p)
		if p.settled {
			return p
		}
	}
	r := &read{&p.state, func() { try(p) }}
	p.onDemand = func(wanted bool) {
		s.idle = !wanted && s.input.Len() == 0
		if wanted {
			s.reads = append(s.reads, r)
		} else {
			s.reads = slices.DeleteFunc(s.reads, func(other *read) bool { return other == r })
		}
		s.serveReads()
	}
	p.onDemand(true)
	return p
}

// serveReads settles the reads that can be, and sees to it that input comes for the rest.
func (s *Stream) serveReads() {
	for len(s.reads) > 0 && s.serve(s.reads[0]) {
		s.reads[0] = nil
		s.reads = s.reads[1:]
	}
	if len(s.reads) > 0 && s.conn.Paused() {
		s.conn.ResumeRead()
		if s.shutdown == newsWaits {
			s.conn.Expect(0, s.serveReads) // after a look at what came during the pause
		}
	}
}

func (s *Stream) serve(r *read) (settled bool) {
	r.try()
	switch {
	case r.promise.settled:
	case s.end != nil:
		r.promise.finish(s.end)
	case s.shutdown == newsWaits && s.input.Len() == 0 && !s.conn.Paused():
		s.shutdown = newsIsTold
		r.promise.finish(reactor.ErrShutdown)
	}
	return r.promise.settled
}

// receive keeps input here and not with the connection, which would offer it only once a turn.
func (s *Stream) receive(data []byte) {
	before := s.input.Cap()
	s.input.Write(data)
	s.conn.Charge(s.input.Cap() - before)
	s.serveReads()
	if len(s.reads) == 0 && s.input.Len() >= readAhead {
		s.conn.PauseRead()
	}
}

// take consumes n bytes, which stay valid until more input arrives. An empty stream holds no buffer.
func (s *Stream) take(n int) []byte {
	taken := s.input.Next(n)
	s.scanned = max(s.scanned-n, 0)
	if s.input.Len() == 0 {
		s.conn.Charge(-s.input.Cap())
		s.input = bytes.Buffer{}
	}
	return taken
}

func (s *Stream) endInput(end error) {
	s.end = cmp.Or(s.end, end)
	s.serveReads()
}

func (s *Stream) dropInput(cause error) {
	s.take(s.input.Len())
	s.end = cause
	s.serveReads()
}
