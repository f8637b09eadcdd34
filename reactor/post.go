package reactor

import (
	"sync"

	"github.com/evloop/evloop/reactor/internal/inbox"
)

// Post runs fn on the loop, in a poll phase. Any goroutine may call it, and it never blocks.
// One goroutine's posts run in order. If the result is nil, fn runs exactly once, in a run or
// else in [Loop.Close]; after Close it is [ErrClosed].
//
// A turn runs only a share of a long queue, so sockets and timers are served meanwhile.
// The queue has no limit, so a goroutine that can outrun the loop must wait for its earlier posts.
// A loop does not stay alive for a post that is yet to come: see [Loop.Hold].
func (l *Loop) Post(fn func()) error {
	mustBeFunc("Loop.Post", fn == nil)
	accepted := l.inbox.Post(l.newTask(fn))
	if !accepted {
		return ErrClosed
	}
	return nil
}

// Hold keeps the loop alive until release is called, so that it is there for a later [Loop.Post].
// A shutdown does not wait for it. Any goroutine may call either, and release more than once.
func (l *Loop) Hold() (release func()) {
	l.stats.holds.Add(1)
	return sync.OnceFunc(func() {
		l.stats.holds.Add(-1)
		l.inbox.Nudge()
	})
}

// post is how the loop's own goroutines, and other loops, have it run this package's code.
func (l *Loop) post(fn func()) (accepted bool) { return l.inbox.PostOwn(inbox.FromHelper, fn) }
