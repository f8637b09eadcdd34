package http1

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// readAhead is how much of a body may wait for an adapted handler before the
// client is held back.
const readAhead = 64 << 10

// A requestBody is the Body of an adapted request. The loop fills one buffer
// while the handler reads from the other. What has arrived can always be read.
type requestBody struct {
	bridge   *bridge
	arrived  chan struct{}
	deadline ioDeadline
	closed   atomic.Bool
	hadMore  atomic.Bool // the last Read gave all that it was asked for
	failed   atomic.Bool

	readMu  sync.Mutex // guards the reader's side
	request *http.Request
	unread  []byte
	asked   bool  // the loop has been told to take the body
	err     error // what follows unread

	mu       sync.Mutex // guards what both sides use
	reading  []byte
	filling  []byte
	trailers message.Fields
	end      error // what follows filling
}

// newRequestBody runs on the loop. A client that expects 100 Continue gets it
// only when the handler reads.
func newRequestBody(b *bridge, x *exchange) *requestBody {
	s := &requestBody{bridge: b, arrived: make(chan struct{}, 1), asked: !x.head.Expects}
	in := x.inbound
	if in == nil || !in.streamed {
		s.asked, s.filling, s.end = true, (*Request)(x.handle).Body(), io.EOF
		if in != nil {
			s.trailers = in.decoder.Trailers()
		}
		return s
	}
	if in.onTruncated = s.truncated; s.asked {
		s.ask(x)
	}
	return s
}

func (s *requestBody) ask(x *exchange) {
	x.takeBody(func(piece []byte, last bool) { s.fill(x, piece, last) })
}

// fill runs on the loop.
func (s *requestBody) fill(x *exchange, piece []byte, last bool) {
	s.mu.Lock()
	if s.filling = append(s.filling, piece...); last {
		s.trailers, s.end = x.inbound.decoder.Trailers(), io.EOF
	}
	enough := len(s.filling) >= readAhead
	s.bridge.readBuffers = cap(s.filling) + cap(s.reading)
	s.mu.Unlock()
	notify(s.arrived)
	if s.bridge.recount(x); enough {
		(*Request)(x.handle).PauseBody()
	}
}

// truncated runs on the loop, when the client stops sending too soon.
func (s *requestBody) truncated() {
	s.bridge.cancel(ErrClientGone)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end = io.ErrUnexpectedEOF
	notify(s.arrived)
}

func (s *requestBody) held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cap(s.filling) + cap(s.reading)
}

func (s *requestBody) Read(p []byte) (int, error) {
	s.readMu.Lock()
	defer s.readMu.Unlock()
	if s.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	if !s.asked {
		s.asked = true
		s.bridge.post(s.ask)
	}
	if len(s.unread) == 0 && s.err == nil && len(p) > 0 {
		if err := s.refill(); err != nil {
			s.failed.Store(true)
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	s.hadMore.Store(n == len(p))
	if len(s.unread) == 0 && (n == 0 || s.err == io.EOF) { //nolint:errorlint // We set it ourselves.
		return n, s.err
	}
	return n, nil
}

// refill waits until there is more of the body, or its end.
func (s *requestBody) refill() error {
	b := s.bridge
	for stopped := error(nil); ; {
		switch s.swap(); {
		case s.err != nil:
			b.seat.comeBack(b.alive.Done())
			return nil
		case s.deadline.passed():
			return os.ErrDeadlineExceeded
		case len(s.unread) > 0:
			return nil
		case s.closed.Load():
			return http.ErrBodyReadAfterClose
		case errors.Is(stopped, ErrClientGone):
			return fmt.Errorf("%w: %w", io.ErrUnexpectedEOF, stopped)
		case stopped != nil:
			return stopped
		}
		b.seat.stepAway()
		stopped = s.deadline.await(b.alive, s.arrived)
	}
}

// swap takes what the loop has gathered, and gives it the buffer that is used up.
func (s *requestBody) swap() {
	s.mu.Lock()
	s.reading, s.filling = s.filling, s.reading[:0]
	s.unread, s.err = s.reading, s.end
	trailers := s.trailers
	s.mu.Unlock()
	if len(s.unread) >= readAhead && s.err == nil {
		s.bridge.post(func(x *exchange) { (*Request)(x.handle).ResumeBody() })
	}
	for name, value := range trailers.All() {
		if s.request.Trailer == nil {
			s.request.Trailer = make(http.Header)
		}
		s.request.Trailer.Add(name, value)
	}
}

func (s *requestBody) Close() error {
	s.closed.Store(true)
	notify(s.arrived)
	return nil
}

// takeRest closes the body, and returns what had arrived and was not read.
func (s *requestBody) takeRest() []byte {
	_ = s.Close()
	s.readMu.Lock()
	defer s.readMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	return append(s.unread, s.filling...)
}
