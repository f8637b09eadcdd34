package reactor

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/evloop/evloop/reactor/internal/jobs"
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
	job := &jobs.Job{
		Work: func(ctx context.Context) (err error) {
			result, err = work(ctx)
			return err
		},
		Done: func(ran bool, err error, queued time.Duration) {
			var value T
			if ran {
				value = result
			}
			l.enter(seam.WorkDone, queued, reflect.ValueOf(done))
			defer l.leave()
			done(value, err)
		},
	}
	if err := l.refusal(); err != nil {
		l.jobs.Refuse(ctx, job, err)
		l.settleIfClosed()
		return
	}
	l.jobs.Submit(ctx, job, errTooManyJobs)
}

var errTooManyJobs = fmt.Errorf("%w (the limit is %d)", ErrTooManyJobs, jobs.MaxWaiting)

// spawn runs fn on a new goroutine, for which Close will wait. Any goroutine may call it.
func (l *Loop) spawn(fn func()) { l.goroutines.Go(l.driver.Go, fn) }
