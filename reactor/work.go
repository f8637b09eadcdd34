package reactor

import (
	"container/list"
	"context"
	"fmt"
	"reflect"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// Work runs work on another goroutine, and then done, with its result, on the loop. Use it for
// whatever blocks or takes long. work must not touch the loop, other than through [Loop.Post].
//
// Jobs start in the order given, at most [WithWorkers] at once, and keep the loop alive. done runs
// exactly once, after the posts that work made. Its error is work's own, or:
//   - that of ctx, if it ended while the job was waiting, which then never starts;
//   - a [*PanicError], if work panicked or called [runtime.Goexit];
//   - [ErrTooManyJobs], if 262,144 jobs were waiting already;
//   - [ErrShutdown] or [ErrClosed], if the loop could not wait for the job.
//
// The context that work gets ends with ctx, when the loop stops waiting, and after done.
func Work[T any](ctx context.Context, l *Loop, work func(context.Context) (T, error), done func(T, error)) {
	l.check("Work")
	mustBeFunc("Work", work == nil || done == nil)
	var result T // the worker's until it has posted
	j := &job{loop: l, subject: reflect.ValueOf(done), began: l.inbox.usersPosts()}
	j.ctx, j.cancel = context.WithCancel(ctx)
	j.cancellable = ctx.Done() != nil
	j.work = func() (err error) {
		result, err = work(j.ctx)
		return err
	}
	j.done = func(ran bool, err error) {
		var value T
		if ran {
			value = result
		}
		done(value, err)
	}
	l.submit(j)
}

type job struct {
	loop    *Loop
	ctx     context.Context
	cancel  context.CancelFunc
	work    func() error
	done    func(ran bool, err error)
	subject reflect.Value // the user's done
	began   uint64        // how many posts users had made when Work was called

	cancellable bool // by the user

	owed    *list.Element // in Loop.jobs, until done has been called
	unwatch func() bool   // stops watching ctx for a job that had to wait
	waiting *list.Element // in workers.waiting, and guarded by its mutex
}

func (l *Loop) submit(j *job) {
	j.owed = l.jobs.PushBack(j)
	l.stats.jobs.Add(1)
	if err := l.refusal(); err != nil {
		j.finish(fromLoop, false, err)
		l.settleIfClosed()
		return
	}
	switch l.workers.admit(j) {
	case admitted:
		l.spawn(j.serve)
	case queued:
		if !j.cancellable {
			return
		}
		j.unwatch = context.AfterFunc(j.ctx, func() {
			if l.workers.withdraw(j) {
				j.finish(fromHelper, false, j.ctx.Err())
			}
		})
	case refused:
		j.finish(fromLoop, false, fmt.Errorf("%w (the limit is %d)", ErrTooManyJobs, maxWaitingJobs))
	}
}

// finish has done called in a poll phase, unless that has happened by then.
func (j *job) finish(from sender, ran bool, err error) {
	l := j.loop
	queued := l.stamp()
	l.postResult(from, j.began, func() {
		if j.owed == nil {
			return
		}
		l.jobs.Remove(j.owed)
		j.owed = nil
		l.stats.jobs.Add(-1)
		if j.unwatch != nil {
			j.unwatch()
		}
		defer j.cancel()
		l.enter(seam.WorkDone, queued, j.subject)
		defer l.leave()
		j.done(ran, err)
	})
}

func (l *Loop) dropWaitingJobs(cause error) {
	for _, j := range l.workers.withdrawAll() {
		j.finish(fromLoop, false, cause)
	}
}

// cancelJobs asks the running jobs to return.
func (l *Loop) cancelJobs(cause error) {
	l.dropWaitingJobs(cause)
	for e := l.jobs.Front(); e != nil; e = e.Next() {
		j := e.Value.(*job)
		// Posted before the cancelling, so that it is ahead of the error which that causes.
		j.finish(fromLoop, false, cause)
		j.cancel()
	}
}
