package jobs

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/evloop/evloop/reactor/internal/inbox"
)

// MaxWaiting is how many jobs may wait for a worker.
const MaxWaiting = 1 << 18

// A Pool runs jobs on workers. A worker is a goroutine that ends when no job is waiting.
// Its methods belong to the loop's goroutine.
type Pool struct {
	// These are set before any other use.
	Host    Host
	Workers int // the most that run at once

	unfinished list.List // of *Job
	count      atomic.Int64

	mu      sync.Mutex // guards the rest
	running int
	waiting list.List // of *Job
}

type admission uint8

const (
	admitted admission = iota // the caller starts a worker for it
	queued
	refused
)

func (p *Pool) admit(j *Job) admission {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.running < p.Workers:
		p.running++
		return admitted
	case p.waiting.Len() < MaxWaiting:
		j.waiting = p.waiting.PushBack(j)
		return queued
	}
	return refused
}

// next returns the job that has waited longest, or else nil, which retires the calling worker.
func (p *Pool) next() *Job {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting.Len() == 0 {
		p.running--
		return nil
	}
	return p.remove(p.waiting.Front())
}

// withdraw reports whether j was still waiting.
func (p *Pool) withdraw(j *Job) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if j.waiting == nil {
		return false
	}
	p.remove(j.waiting)
	return true
}

func (p *Pool) withdrawAll() (jobs []*Job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.waiting.Len() > 0 {
		jobs = append(jobs, p.remove(p.waiting.Front()))
	}
	return jobs
}

func (p *Pool) remove(e *list.Element) *Job {
	j := p.waiting.Remove(e).(*Job)
	j.waiting = nil
	return j
}

// serve is a worker's life: j, and then the jobs that are waiting.
func (j *Job) serve() {
	p := j.pool
	defer func() {
		if j == nil {
			return
		}
		// The job panicked or called Goexit, which takes this goroutine with it.
		j.finish(inbox.FromHelper, false, p.Host.Panicked(recover()))
		if next := p.next(); next != nil {
			p.Host.Spawn(next.serve)
		}
	}()
	for j != nil {
		err := j.ctx.Err()
		if err == nil {
			err = j.Work(j.ctx)
		}
		// The result is posted before the worker retires, so with one worker the results come in order.
		j.finish(inbox.FromHelper, true, err)
		j = p.next()
	}
}
