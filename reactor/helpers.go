package reactor

import (
	"sync"
	"time"
)

// helpers counts the loop's goroutines: workers, name look-ups and steps of TLS handshakes.
type helpers struct {
	mu      sync.Mutex
	running int
	gone    chan struct{} // made by wait, and closed when none is running
}

// spawn runs fn off the loop. A helper may call it too.
func (l *Loop) spawn(fn func()) {
	l.helpers.add(1)
	l.driver.Go(func() {
		defer l.helpers.add(-1)
		fn()
	})
}

func (h *helpers) add(delta int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running += delta; h.running == 0 && h.gone != nil {
		close(h.gone)
		h.gone = nil
	}
}

func (h *helpers) wait(patience time.Duration) {
	gone := make(chan struct{})
	h.mu.Lock()
	h.gone = gone
	h.mu.Unlock()
	h.add(0)

	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	select {
	case <-gone:
	case <-timeout.C:
	}
}
