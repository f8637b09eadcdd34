// Package jobs runs what would block a loop on other goroutines, and brings the results back through its inbox.
package jobs

import (
	"container/list"
	"context"
	"time"

	"github.com/evloop/evloop/reactor/internal/inbox"
)

// A Host is what a Pool needs of its loop. Any goroutine may call its functions.
type Host struct {
	Inbox *inbox.Inbox
	Spawn func(func())
	// Stamp returns the time at which a result is queued, for tracers.
	Stamp func() time.Duration
	// Panicked describes a job that did not return, given the result of recover.
	Panicked func(recovered any) error
}

// A Job is one piece of work. Its Done runs on the loop, exactly once.
type Job struct {
	Work func(context.Context) error
	// Done is told whether Work's own result may be read, and when the outcome was queued.
	Done func(ran bool, err error, queued time.Duration)

	pool   *Pool
	ctx    context.Context
	cancel context.CancelFunc
	began  uint64 // how many posts users had made when it was submitted

	unfinished *list.Element // in Pool.unfinished, until Done is called
	unwatch    func() bool   // stops watching ctx for a job that had to wait
	waiting    *list.Element // in Pool.waiting, and guarded by its mutex
}

// Len returns how many jobs have yet to be Done. Any goroutine may call it.
func (p *Pool) Len() int { return int(p.count.Load()) }

// Submit starts j, or queues it. If MaxWaiting jobs are waiting already, j is Done with the error tooMany.
func (p *Pool) Submit(ctx context.Context, j *Job, tooMany error) {
	p.add(ctx, j)
	switch p.admit(j) {
	case admitted:
		p.Host.Spawn(j.serve)
	case queued:
		if ctx.Done() != nil {
			j.unwatch = context.AfterFunc(j.ctx, j.giveUp)
		}
	case refused:
		j.finish(inbox.FromLoop, false, tooMany)
	}
}

// Refuse has j Done with cause, without starting it.
func (p *Pool) Refuse(ctx context.Context, j *Job, cause error) {
	p.add(ctx, j)
	j.finish(inbox.FromLoop, false, cause)
}

func (p *Pool) add(ctx context.Context, j *Job) {
	j.pool, j.began = p, p.Host.Inbox.UsersPosts()
	j.ctx, j.cancel = context.WithCancel(ctx)
	j.unfinished = p.unfinished.PushBack(j)
	p.count.Add(1)
}

// giveUp follows the end of the job's context.
func (j *Job) giveUp() {
	wasWaiting := j.pool.withdraw(j)
	if wasWaiting {
		j.finish(inbox.FromHelper, false, j.ctx.Err())
	}
}

// finish has Done called in a poll phase, unless that has happened by then.
func (j *Job) finish(from inbox.Sender, ran bool, err error) {
	p := j.pool
	queued := p.Host.Stamp()
	p.Host.Inbox.PostResult(from, j.began, func() {
		if j.unfinished == nil {
			return
		}
		p.unfinished.Remove(j.unfinished)
		j.unfinished = nil
		p.count.Add(-1)
		if j.unwatch != nil {
			j.unwatch()
		}
		defer j.cancel()
		j.Done(ran, err, queued)
	})
}

// Cancel has every job Done with cause, and asks those that are running to return.
func (p *Pool) Cancel(cause error) {
	for _, j := range p.withdrawAll() {
		j.finish(inbox.FromLoop, false, cause)
	}
	for e := p.unfinished.Front(); e != nil; e = e.Next() {
		j := e.Value.(*Job)
		// Posted before the cancelling, so that it is ahead of the error which that causes.
		j.finish(inbox.FromLoop, false, cause)
		j.cancel()
	}
}
