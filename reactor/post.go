package reactor

import (
	"sync"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A turn's share of posts. While posts are left over, it is as long as the rest of the last turn was,
// so that they get about half of a busy loop however long its turns are.
const (
	leastPostShare = 2 * time.Millisecond
	mostPostShare  = 100 * time.Millisecond
	// leastPostCost bounds the share by count too: it ends after 2,000 posts for each 2 ms.
	leastPostCost = time.Microsecond
	// postsPerClockReading keeps the clock from costing more than the posts.
	postsPerClockReading = 8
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
	if !l.inbox.pushUsers(l.newTask(fn)) {
		return ErrClosed
	}
	l.wake()
	return nil
}

// Hold keeps the loop alive until release is called, so that it is there for a later [Loop.Post].
// A shutdown does not wait for it. Any goroutine may call either, and release more than once.
func (l *Loop) Hold() (release func()) {
	l.stats.holds.Add(1)
	return sync.OnceFunc(func() {
		l.stats.holds.Add(-1)
		l.wake()
	})
}

// post has the loop run fn, which is this package's own code. Such posts keep their order, and do not
// wait for a backlog of users' posts.
func (l *Loop) post(from sender, fn func()) (accepted bool) {
	defer l.wake()
	return l.inbox.pushOwn(from, fn)
}

// postResult is post for the result of a job, which follows whatever the job itself may have posted.
func (l *Loop) postResult(from sender, began uint64, deliver func()) {
	l.inbox.pushResult(from, began, deliver)
	l.wake()
}

// wake costs a system call only if the loop may be asleep, and only for the first caller.
func (l *Loop) wake() {
	if l.inbox.asleep.Load() && l.inbox.asleep.Swap(false) {
		_ = l.driver.Wake() // fails only after Close, when there is nobody to wake
	}
}

// takenPosts are the posts that the loop has taken from the inbox.
type takenPosts struct {
	posts
	ran           uint64        // how many users' posts have begun
	shutdownPlace uint64        // how many must have before a shutdown may begin; 0 if none is waiting
	leftOff       time.Duration // when the last share ended
}

func (l *Loop) postsWaiting() bool { return l.posts.len() > 0 || l.inbox.waiting.Load() }

// runPosts runs a share of each queue. Posts that come meanwhile wait for the next turn.
func (l *Loop) runPosts() {
	share := leastPostShare
	if l.posts.len() > 0 {
		share = min(max(share, l.now()-l.posts.leftOff), mostPostShare)
	}
	l.inbox.take(&l.posts.posts)
	l.runShare(share, l.runPostInOrder)
	l.runShare(share, l.runOvertakingResult)
	l.runShare(share, l.runOwnPost)
	if l.posts.len() > 0 {
		l.posts.leftOff = l.now()
	}
}

// runShare calls runNext until it has nothing to run or the share is spent.
// When there will be no further turn, it runs everything.
func (l *Loop) runShare(share time.Duration, runNext func() bool) {
	var end time.Duration
	for ran := 1; runNext(); ran++ {
		l.runTicks()
		switch {
		case l.settling:
		case ran == 1: // only now, so that an empty queue does not pay for the clock
			end = l.now() + share
		case ran%postsPerClockReading == 0 && (ran >= int(share/leastPostCost) || l.now() >= end):
			return
		}
	}
}

func (l *Loop) runPostInOrder() bool {
	q := &l.posts
	switch {
	case q.results.len > 0 && q.results.peek().place <= q.ran:
		q.results.pop().deliver()
	case q.users.len > 0:
		q.ran++
		l.call(seam.Post, q.users.pop())
	default:
		return false
	}
	return true
}

func (l *Loop) runOvertakingResult() bool {
	results := &l.posts.results
	if results.len == 0 || !results.peek().mayOvertake {
		return false
	}
	results.pop().deliver()
	return true
}

func (l *Loop) runOwnPost() bool {
	if l.posts.own.len == 0 {
		return false
	}
	l.posts.own.pop()()
	return true
}

// postsPrecedeShutdown reports whether a shutdown must wait for posts that were made before it
// was asked for. They may write to the connections that it would close.
func (l *Loop) postsPrecedeShutdown() bool {
	q := &l.posts
	if q.shutdownPlace == 0 && q.users.len > 0 && !l.shutdown.active && l.shutdownAsked() {
		q.shutdownPlace = l.inbox.usersPosts()
	}
	if q.ran >= q.shutdownPlace {
		q.shutdownPlace = 0
	}
	return q.shutdownPlace != 0
}
