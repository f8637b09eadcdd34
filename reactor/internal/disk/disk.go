// Package disk reads files for a loop, without making it wait. Bytes that the kernel has in memory are read at
// once. The others are read by workers that serve only files, so a download never waits behind a program's own jobs.
package disk

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	// Piece is the most that a worker reads at once.
	Piece = 64 << 10
	// maxWorkers is how many calls may wait for a disk at once, for one loop.
	maxWorkers = 64
	// staysWarm is how long bytes that were in memory, and have just been used, are taken to stay there.
	staysWarm = 100 * time.Millisecond
)

// A Host is what a Disk needs of its loop.
type Host struct {
	Bulk     seam.Bulk               // nil if the system cannot tell what is in memory
	Spawn    func(fn func())         // runs fn off the loop
	Post     func(fn func())         // runs fn on the loop; for other goroutines
	NextTick func(fn func())         // runs fn after the current callback
	Hold     func() (release func()) // keeps the loop alive
}

// A Disk is one loop's way to files. Its methods, and those of its ranges, belong to that loop's goroutine.
type Disk struct {
	host    Host
	workers chan struct{} // has an element for each that is busy
	buffer  []byte
	pinned  map[*os.File]*Version

	// Asking whether bytes are in memory costs a tenth as much as sending them, so the answer is kept for a moment.
	warm      map[*os.File]span
	warmSince time.Time
}

type span struct{ from, to int64 }

// Of returns the Disk of a loop. Package reactor sets it.
var Of func(seam.Loop) *Disk

// New returns a Disk for the loop that host describes.
func New(host Host) *Disk {
	return &Disk{host: host, workers: make(chan struct{}, maxWorkers), pinned: map[*os.File]*Version{}}
}

// Pin says which version of f is meant by the ranges that are opened until Unpin. It is for a caller that has
// told its peer the file's length or date. Without it, a range means the version that it finds when it begins.
func (d *Disk) Pin(f *os.File, v *Version) { d.pinned[f] = v }

// Unpin undoes Pin.
func (d *Disk) Unpin(f *os.File) { delete(d.pinned, f) }

// Buffer returns Piece bytes that all of the loop's readers share. Copy what was read before the next read.
func (d *Disk) Buffer() []byte {
	if d.buffer == nil {
		d.buffer = make([]byte, Piece)
	}
	return d.buffer
}

// readCached reads what it can without waiting, which may be nothing.
func (d *Disk) readCached(raw syscall.RawConn, p []byte, offset int64) int {
	if d.host.Bulk == nil {
		return 0
	}
	return d.host.Bulk.ReadCached(raw, p, offset)
}

func (d *Disk) inMemory(f *os.File, raw syscall.RawConn, want span) bool {
	if d.warm == nil || time.Since(d.warmSince) >= staysWarm {
		d.warm, d.warmSince = map[*os.File]span{}, time.Now()
	}
	if known := d.warm[f]; known.from <= want.from && want.to <= known.to {
		return true
	}
	found := d.host.Bulk.Cached(raw, want.from, int(want.to-want.from))
	if found {
		d.warm[f] = want
	}
	return found
}

// A job is a call that may wait for a disk.
type job struct {
	claimed   atomic.Bool // by a worker, or by the loop if it has withdrawn the job first
	withdrawn chan struct{}
}

// start has a worker run work, and the loop then run done. Neither happens if the job is withdrawn in time.
func (d *Disk) start(work, done func()) *job {
	j, release := &job{withdrawn: make(chan struct{})}, d.host.Hold()
	d.host.Spawn(func() {
		defer release()
		select {
		case d.workers <- struct{}{}:
			defer func() { <-d.workers }()
		case <-j.withdrawn:
		}
		if j.claimed.CompareAndSwap(false, true) {
			work()
			d.host.Post(done)
		}
	})
	return j
}

// withdraw reports whether it came before the job began.
func (j *job) withdraw() bool {
	inTime := j.claimed.CompareAndSwap(false, true)
	if inTime {
		close(j.withdrawn)
	}
	return inTime
}
