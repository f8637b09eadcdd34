package reactor

import (
	"sync"
	"sync/atomic"
	"time"
)

// The inbox is what other goroutines leave for the loop. They change it and then call
// Loop.wake; the loop sets asleep and then looks at it. So one of the two always sees the other.
//
// The padding keeps it out of the cache lines that the loop writes for every callback.
type inbox struct {
	_          cacheLine
	mu         sync.Mutex
	accepted   uint64        // guarded by mu: how many posts users have made
	posts      posts         // guarded by mu
	admits     sender        // guarded by mu: the least sender whose posts are accepted
	grace      time.Duration // guarded by mu: the shortest that has been asked for
	running    bool          // guarded by mu
	closeAsked bool          // guarded by mu

	waiting  atomic.Bool // there are posts
	shutdown atomic.Bool // grace is set
	stop     atomic.Bool
	asleep   atomic.Bool
	_        cacheLine
}

type cacheLine [64]byte

// A sender is the origin of a post. Close shuts the inbox to one after the other.
type sender uint8

const (
	fromUser sender = iota
	fromHelper
	fromLoop
)

// posts wait in three queues, so that a flood of users' posts does not hold up the loop's own.
type posts struct {
	users   taskList
	results fifo[jobResult]
	own     fifo[func()] // the loop's own code, such as the end of a handshake's step
}

func (p *posts) len() int { return p.users.len + p.results.len + p.own.len }

// A jobResult has its place among the users' posts, because a job may post its progress
// and expect done to come last.
type jobResult struct {
	deliver func()
	place   uint64 // how many users' posts came before it
	// mayOvertake says that none of them came during the job, so none is the job's own.
	mayOvertake bool
}

func (in *inbox) pushUsers(t task) (accepted bool) {
	in.mu.Lock()
	if accepted = in.admit(fromUser); accepted {
		in.posts.users.push(t)
		in.accepted++
	}
	in.mu.Unlock()
	return accepted
}

// pushResult takes the result of a job that began when usersPosts returned began.
func (in *inbox) pushResult(from sender, began uint64, deliver func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.admit(from) {
		in.posts.results.push(jobResult{deliver, in.accepted, in.accepted == began})
	}
}

func (in *inbox) pushOwn(from sender, fn func()) (accepted bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if accepted = in.admit(from); accepted {
		in.posts.own.push(fn)
	}
	return accepted
}

// admit announces a post, unless the inbox is shut to its sender. The caller holds mu.
func (in *inbox) admit(from sender) bool {
	if from < in.admits {
		return false
	}
	if !in.waiting.Load() { // a store costs far more than a load
		in.waiting.Store(true)
	}
	return true
}

// usersPosts returns how many posts users have made so far.
func (in *inbox) usersPosts() uint64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.accepted
}

// len returns how many posts the loop has yet to take.
func (in *inbox) len() int {
	if !in.waiting.Load() {
		return 0
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.posts.len()
}

// take moves the waiting posts behind those that the loop has taken already.
func (in *inbox) take(taken *posts) {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken.users.takeAll(&in.posts.users)
	for in.posts.results.len > 0 {
		taken.results.push(in.posts.results.pop())
	}
	for in.posts.own.len > 0 {
		taken.own.push(in.posts.own.pop())
	}
	in.waiting.Store(false)
}

func (in *inbox) admitOnly(least sender) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.admits = least
}

func (in *inbox) askShutdown(grace time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.shutdown.Load() || grace < in.grace {
		in.grace = grace
	}
	in.shutdown.Store(true)
}

func (in *inbox) takeShutdown() (grace time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.shutdown.Store(false)
	return in.grace
}

// claim gives the right to run the loop to one caller at a time.
func (in *inbox) claim() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.admits > fromUser:
		return ErrClosed
	case in.running:
		return ErrRunning
	}
	in.running = true
	return nil
}

func (in *inbox) release() (closeAsked bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.running = false
	return in.closeAsked
}

// claimClose reports whether it falls to the caller to close the loop, and if so ends the
// user's posts. If the loop is running, release passes the request on.
func (in *inbox) claimClose() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closeAsked = true
	if in.running || in.admits > fromUser {
		return false
	}
	in.admits = fromHelper
	return true
}
