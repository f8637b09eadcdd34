package http1

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/evloop/evloop/reactor/internal/httpwire"
)

// readAhead is how much of a body may wait for an adapted handler before the
// client is held back.
const readAhead = 64 << 10

// A bodyStream is the Body of an adapted request. The loop fills one buffer
// while the handler reads from the other.
type bodyStream struct {
	bridge  *bridge
	arrived chan struct{}
	closed  atomic.Bool

	// Used only by the reader.
	request *http.Request
	buffer  []byte
	unread  []byte
	begun   bool
	atEnd   bool

	mu       sync.Mutex
	filling  []byte
	trailers httpwire.Fields
	complete bool
}

// newBodyStream runs on the loop. A client that expects 100 Continue gets it
// only when the handler reads.
func newBodyStream(b *bridge, expects bool) *bodyStream {
	s := &bodyStream{bridge: b, arrived: make(chan struct{}, 1), begun: !expects}
	if s.begun {
		s.begin()
	}
	return s
}

func (s *bodyStream) begin() { (*Request)(s.bridge.w).OnBody(s.fill) }

// fill runs on the loop.
func (s *bodyStream) fill(piece []byte, last bool) {
	r := (*Request)(s.bridge.w)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filling, s.complete = append(s.filling, piece...), last
	s.trailers = r.x.inbound.decoder.Trailers()
	if len(s.filling) >= readAhead {
		r.PauseBody()
	}
	notify(s.arrived)
}

func (s *bodyStream) Read(p []byte) (int, error) {
	if s.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	if !s.begun {
		s.begun = true
		s.bridge.post(s.begin)
	}
	for len(s.unread) == 0 {
		if s.atEnd {
			return 0, io.EOF
		}
		if err := s.bridge.await(s.arrived); err != nil {
			return 0, err
		}
		s.swap()
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// swap takes what the loop has gathered, and gives it the buffer that is used up.
func (s *bodyStream) swap() {
	s.mu.Lock()
	s.buffer, s.filling = s.filling, s.buffer[:0]
	s.unread, s.atEnd = s.buffer, s.complete
	trailers := s.trailers
	s.mu.Unlock()
	if len(s.buffer) >= readAhead {
		s.bridge.post((*Request)(s.bridge.w).ResumeBody)
	}
	addTrailers(s.request, trailers)
}

func (s *bodyStream) Close() error {
	s.closed.Store(true)
	return nil
}
