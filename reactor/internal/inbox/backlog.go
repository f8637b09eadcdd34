package inbox

import "time"

// A turn spends only a share of its time on posts. While posts are left over, the share is as long as
// the rest of the last turn was, so that they get about half of a busy loop however long its turns are.
const (
	leastShare = 2 * time.Millisecond
	mostShare  = 100 * time.Millisecond
	// leastPostCost bounds the share by count too: it ends after 2,000 posts for each 2 ms.
	leastPostCost = time.Microsecond
	// postsPerClockReading keeps the clock from costing more than the posts.
	postsPerClockReading = 8
)

// A backlog is the posts that the loop has taken and not yet run. It belongs to the loop's goroutine.
type backlog struct {
	posts
	ran           uint64        // how many users' posts have begun
	shutdownAfter uint64        // how many must have begun before a shutdown may; 0 if none is waiting
	leftOff       time.Duration // when the last share ended
}

// RunPosts is the loop's. It runs a share of each queue or, if all is set, everything.
// Posts that come meanwhile wait for the next call.
func (in *Inbox) RunPosts(all bool) {
	share := leastShare
	if in.taken.len() > 0 {
		share = min(max(share, in.Host.Now()-in.taken.leftOff), mostShare)
	}
	in.take()
	in.runShare(share, all, in.runInOrder)
	in.runShare(share, all, in.runOvertakingResult)
	in.runShare(share, all, in.runOwn)
	if in.taken.len() > 0 {
		in.taken.leftOff = in.Host.Now()
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.posts.len() == 0 {
		in.news.And(^posted)
	}
}

// take moves the waiting posts behind those that the loop has taken already.
func (in *Inbox) take() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.taken.users.takeAll(&in.posts.users)
	for in.posts.results.Len() > 0 {
		in.taken.results.Push(in.posts.results.Pop())
	}
	for in.posts.own.Len() > 0 {
		in.taken.own.Push(in.posts.own.Pop())
	}
}

// runShare calls runNext until it has nothing to run or the share is spent.
func (in *Inbox) runShare(share time.Duration, all bool, runNext func() bool) {
	var end time.Duration
	for ran := 1; runNext(); ran++ {
		in.Host.Ticks()
		switch {
		case all:
		case ran == 1: // only now, so that an empty queue does not pay for the clock
			end = in.Host.Now() + share
		case ran%postsPerClockReading == 0 && (ran >= int(share/leastPostCost) || in.Host.Now() >= end):
			return
		}
	}
}

func (in *Inbox) runInOrder() bool {
	q := &in.taken
	switch {
	case q.results.Len() > 0 && q.results.Peek().after <= q.ran:
		q.results.Pop().deliver()
	case q.users.len > 0:
		q.ran++
		in.Host.Call(q.users.pop())
	default:
		return false
	}
	return true
}

func (in *Inbox) runOvertakingResult() bool {
	results := &in.taken.results
	if results.Len() == 0 || !results.Peek().mayOvertake {
		return false
	}
	results.Pop().deliver()
	return true
}

func (in *Inbox) runOwn() bool {
	if in.taken.own.Len() == 0 {
		return false
	}
	in.taken.own.Pop()()
	return true
}

// DelayShutdown is the loop's, and is called in each turn from the request for a shutdown until it returns false.
// The posts that were made before the request run first, since they may write to connections that it would close.
func (in *Inbox) DelayShutdown() bool {
	q := &in.taken
	if q.shutdownAfter == 0 && q.users.len > 0 {
		q.shutdownAfter = in.UsersPosts()
	}
	if q.ran >= q.shutdownAfter {
		q.shutdownAfter = 0
	}
	return q.shutdownAfter != 0
}
