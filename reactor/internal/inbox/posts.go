package inbox

import (
	"time"

	"github.com/evloop/evloop/reactor/internal/queue"
)

// A Task is a callback that waits in a queue.
type Task struct {
	Fn     func()
	Queued time.Duration // when, for tracers
}

// A Sender is the origin of a post. While a loop closes, it refuses one after the other.
type Sender uint8

// The senders.
const (
	FromUser   Sender = iota
	FromHelper        // one of the loop's own goroutines, or another loop
	FromLoop
)

// posts wait in three queues, so that a flood of users' posts does not hold up the loop's own.
type posts struct {
	users   taskList
	results queue.Ring[jobResult]
	own     queue.Ring[func()] // the loop's own code, such as the end of a handshake's step
}

func (p *posts) len() int { return p.users.len + p.results.Len() + p.own.Len() }

// A jobResult keeps its position among the users' posts, because a job may post its progress
// and expect done to come last.
type jobResult struct {
	deliver func()
	after   uint64 // how many users' posts came before it
	// mayOvertake says that none of them came during the job, so none is the job's own.
	mayOvertake bool
}

// lockFor takes the lock, unless the sender's posts are refused.
func (in *Inbox) lockFor(from Sender) (accepted bool) {
	in.mu.Lock()
	if from < in.admits {
		in.mu.Unlock()
		return false
	}
	return true
}

// Post adds a user's callback.
func (in *Inbox) Post(t Task) (accepted bool) {
	accepted = in.lockFor(FromUser)
	if accepted {
		in.posts.users.push(t)
		in.accepted++
		in.announceAndUnlock(posted)
	}
	return accepted
}

// PostOwn adds the loop's own code. Such posts keep their order, and do not wait for a backlog of users' posts.
func (in *Inbox) PostOwn(from Sender, fn func()) (accepted bool) {
	accepted = in.lockFor(from)
	if accepted {
		in.posts.own.Push(fn)
		in.announceAndUnlock(posted)
	}
	return accepted
}

// PostResult adds the result of a job that began when UsersPosts returned began.
// It is delivered after whatever the job itself may have posted.
func (in *Inbox) PostResult(from Sender, began uint64, deliver func()) {
	accepted := in.lockFor(from)
	if accepted {
		in.posts.results.Push(jobResult{deliver, in.accepted, in.accepted == began})
		in.announceAndUnlock(posted)
	}
}

// UsersPosts returns how many posts users have made so far.
func (in *Inbox) UsersPosts() uint64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.accepted
}

// AdmitOnly refuses the posts of senders below least from now on.
func (in *Inbox) AdmitOnly(least Sender) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.admits = least
}

// HasPosts reports whether RunPosts has anything to do.
func (in *Inbox) HasPosts() bool { return in.news.Load()&posted != 0 }

// Len is the loop's, and returns how many posts have yet to run.
func (in *Inbox) Len() int {
	if !in.HasPosts() {
		return 0
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.taken.len() + in.posts.len()
}
