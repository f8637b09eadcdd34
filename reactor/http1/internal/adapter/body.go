package adapter

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/internal/wait"
)

// readAhead is how much of a body may wait for an adapted handler before the
// client is held back.
const readAhead = 64 << 10

// A requestBody is the Body of an adapted request. The loop fills one buffer
// while the handler reads from the other. What has arrived can always be read.
type requestBody struct {
	bridge   *bridge
	arrived  chan struct{}
	deadline wait.Deadline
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
func newRequestBody(b *bridge, x *exchange.Exchange) *requestBody {
	s := &requestBody{bridge: b, arrived: make(chan struct{}, 1), asked: !x.Head().Expects}
	if !x.Streamed() {
		s.asked, s.filling, s.trailers, s.end = true, x.OwnBody(), x.Trailers(), io.EOF
		return s
	}
	x.TakeRest(s.truncated)
	if s.asked {
		s.ask(x)
	}
	return s
}

func (s *requestBody) ask(x *exchange.Exchange) {
	x.TakeBody(func(piece []byte, last bool) { s.fill(x, piece, last) })
}

// fill runs on the loop.
func (s *requestBody) fill(x *exchange.Exchange, piece []byte, last bool) {
	s.mu.Lock()
	s.filling = append(s.filling, piece...)
	if last {
		s.trailers, s.end = x.Trailers(), io.EOF
	}
	enough := len(s.filling) >= readAhead
	s.bridge.readBuffers = cap(s.filling) + cap(s.reading)
	s.mu.Unlock()
	notify(s.arrived)
	s.bridge.recount()
	if enough {
		x.PauseBody(true)
	}
}

// truncated runs on the loop, when the client stops sending too soon.
func (s *requestBody) truncated() {
	s.bridge.cancel(stream.ErrClientGone)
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
		s.swap()
		switch {
		case s.err != nil:
			b.claim.resume(b.alive.Done())
			return nil
		case s.deadline.Passed():
			return os.ErrDeadlineExceeded
		case len(s.unread) > 0:
			return nil
		case s.closed.Load():
			return http.ErrBodyReadAfterClose
		case errors.Is(stopped, stream.ErrClientGone):
			return fmt.Errorf("%w: %w", io.ErrUnexpectedEOF, stopped)
		case stopped != nil:
			return stopped
		}
		b.claim.suspend()
		stopped = s.deadline.Wait(b.alive, s.arrived)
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
		s.bridge.post(func(x *exchange.Exchange) { x.PauseBody(false) })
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
