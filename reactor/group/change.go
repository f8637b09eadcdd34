package group

import (
	"sync"
	"sync/atomic"

	"github.com/evloop/evloop/reactor"
)

// changes is the state of [Group.Change].
type changes struct {
	mu      sync.Mutex    // held during a change, and by whatever must not overlap with one
	oneLeft chan struct{} // closed when the first loop of the latest Run has ended; nil before the first Run
	// steps has a channel for each loop while the loops are held. They run the functions that arrive there.
	steps atomic.Pointer[[]chan func()]
}

// begin marks the group as running. Each loop must call the result when it ends.
func (g *Group) begin() (loopHasLeft func(), err error) {
	if g.running.Load() { // A callback must not wait for a change, which waits for the callback.
		return nil, reactor.ErrRunning
	}
	g.changes.mu.Lock()
	defer g.changes.mu.Unlock()
	if g.running.Swap(true) {
		return nil, reactor.ErrRunning
	}
	left := make(chan struct{})
	g.changes.oneLeft = left
	return sync.OnceFunc(func() { close(left) }), nil
}

// Change holds all the loops between two callbacks while fn runs, so that fn can call [Group.Listen],
// [Group.AdoptListener] and [Group.CloseListener] on a group that is running. No client is served meanwhile, so
// read files and look up names beforehand. To reach a loop's own state, fn can use [reactor.Loop.Post].
//
// Any goroutine but a loop's may call Change. If the loops end first, it returns [reactor.ErrClosed] and does not
// call fn. Otherwise it returns fn's error.
func (g *Group) Change(fn func() error) error {
	c := &g.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	if !g.running.Load() {
		return fn()
	}
	steps, held := make([]chan func(), len(g.loops)), make(chan struct{}, len(g.loops))
	for i, l := range g.loops {
		steps[i] = make(chan func())
		defer close(steps[i])
		err := l.Post(func() {
			held <- struct{}{}
			for step := range steps[i] {
				step()
			}
		})
		if err != nil {
			return err
		}
	}
	for range g.loops {
		select {
		case <-held:
		case <-c.oneLeft:
			return reactor.ErrClosed
		}
	}
	c.steps.Store(&steps)
	defer c.steps.Store(nil)
	return fn()
}

func (g *Group) mayChange() bool { return !g.running.Load() || g.changes.steps.Load() != nil }

// on runs step where loop i may be used, and waits for it. mayChange must be true.
func (g *Group) on(i int, step func()) {
	steps := g.changes.steps.Load()
	if steps == nil {
		step()
		return
	}
	panicked := make(chan any)
	(*steps)[i] <- func() {
		defer func() { panicked <- recover() }()
		step()
	}
	if value := <-panicked; value != nil {
		panic(value) // It is the caller's, as it would be before Run.
	}
}
