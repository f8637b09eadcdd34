//go:build linux

package process

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what a process has spent since it started.
type Usage struct {
	CPU    time.Duration // user and system time of all its threads
	Waited time.Duration // for a core, when it had work to do
}

// Usage reads the scheduler's counters. They are exact to the nanosecond only
// for a sleeping thread, and lag by up to a tick for a running one.
func (p *Process) Usage() (Usage, error) { return usageOf(p.cmd.Process.Pid) }

// OwnUsage is Usage for this process.
func OwnUsage() (Usage, error) { return usageOf(os.Getpid()) }

func usageOf(pid int) (Usage, error) {
	threads, err := procfs.AllThreads(pid)
	if err != nil {
		return Usage{}, err
	}
	var u Usage
	for _, thread := range threads {
		stat, err := thread.Schedstat()
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			continue // the thread has just ended
		}
		if err != nil {
			return Usage{}, err
		}
		u.CPU += time.Duration(stat.RunningNanoseconds)
		u.Waited += time.Duration(stat.WaitingNanoseconds)
	}
	return u, nil
}

// Settle waits until the process has finished what it was doing and returns
// its usage then. A process that never rests is given a second.
func (p *Process) Settle() (Usage, error) {
	// Longer than a scheduler tick, so that a running thread shows.
	const pause = 5 * time.Millisecond
	last, err := p.Usage()
	for end := time.Now().Add(time.Second); err == nil && time.Now().Before(end); {
		before := last
		time.Sleep(pause)
		if last, err = p.Usage(); last.CPU-before.CPU < pause/20 {
			break
		}
	}
	return last, err
}

func (p *Process) proc() (procfs.Proc, error) { return procfs.NewProc(p.cmd.Process.Pid) }

// RSS returns the resident memory in bytes, counted page by page.
func (p *Process) RSS() (int64, error) {
	proc, err := p.proc()
	if err != nil {
		return 0, err
	}
	maps, err := proc.ProcSMapsRollup()
	return int64(maps.Rss), err
}

// PeakRSS returns the most memory that has been resident, in bytes.
func (p *Process) PeakRSS() (int64, error) {
	proc, err := p.proc()
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return int64(status.VmHWM), err
}

// Descriptors counts the open file descriptors.
func (p *Process) Descriptors() (int, error) {
	proc, err := p.proc()
	if err != nil {
		return 0, err
	}
	return proc.FileDescriptorsLen()
}
