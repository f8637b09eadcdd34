package jobs

import (
	"sync"
	"time"
)

// Goroutines counts all of a loop's goroutines: workers, name look-ups and steps of TLS handshakes.
type Goroutines struct {
	mu      sync.Mutex
	running int
	gone    chan struct{} // made by Wait, and closed when none is running
}

// Go has start run fn on a new goroutine, which is counted until it ends. Any goroutine may call it.
func (g *Goroutines) Go(start func(func()), fn func()) {
	g.add(1)
	start(func() {
		defer g.add(-1)
		fn()
	})
}

func (g *Goroutines) add(delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running += delta
	if g.running == 0 && g.gone != nil {
		close(g.gone)
		g.gone = nil
	}
}

// Wait returns when none is running, or after patience.
func (g *Goroutines) Wait(patience time.Duration) {
	gone := make(chan struct{})
	g.mu.Lock()
	g.gone = gone
	g.mu.Unlock()
	g.add(0)

	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	select {
	case <-gone:
	case <-timeout.C:
	}
}
