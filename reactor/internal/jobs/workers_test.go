package jobs_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor/internal/inbox"
	"github.com/evloop/evloop/reactor/internal/jobs"
)

// A second worker could post its result ahead of the first one's.
func TestAWorkerKeepsItsPlaceUntilItHasPostedItsResult(t *testing.T) {
	for name, work := range map[string]func(context.Context) error{
		"returns": func(context.Context) error { return nil },
		"panics":  func(context.Context) error { panic("broken") },
	} {
		var workers []func()
		pool := &jobs.Pool{Workers: 1}
		submit := func() { pool.Submit(t.Context(), &jobs.Job{Work: work}, nil) }
		results := 0
		pool.Host = jobs.Host{
			Inbox:    new(inbox.Inbox),
			Spawn:    func(worker func()) { workers = append(workers, worker) },
			Panicked: func(any) error { return errors.New("broken") },
			Stamp: func() time.Duration { // It is called just before a result is posted.
				results++
				if results == 1 {
					submit()
					assert.Len(t, workers, 1, name)
				}
				return 0
			},
		}
		submit()
		for i := 0; i < len(workers); i++ {
			workers[i]()
		}
		assert.Equal(t, 2, results, name)
	}
}
