package adapter

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/evloop/evloop/reactor"
)

const (
	// writeBatch is how much an adapted handler writes for each trip to the loop.
	writeBatch = 32 << 10
	// maxWindow is how far it may write ahead of the loop.
	maxWindow = 4 * writeBatch
	// smallBatch is the least that a trip counts for.
	smallBatch = 1 << 10
)

var batchBuffers = sync.Pool{New: func() any { return new([writeBatch]byte) }}

// A writeWindow lets an adapted handler go on writing while its earlier writes are on
// their way to the loop. Otherwise each Flush would take a turn, however long turns are.
type writeWindow struct {
	size    int64
	taken   atomic.Int64
	freed   chan struct{}
	written int64 // the part of taken that has reached the loop; used only there
}

// A batch is a copy of what a handler has written.
type batch struct {
	bytes  []byte
	pooled *[writeBatch]byte
}

// cost is the memory that b holds on its way.
func (b batch) cost() int64 { return int64(max(cap(b.bytes), smallBatch)) }

func (w *writeWindow) open(limits reactor.ConnConfig) {
	// A whole window may land on a queue that is just full.
	w.size = int64(max(1, min(maxWindow, limits.MaxQueued-limits.HighWater-2*writeBatch)))
	w.freed = make(chan struct{}, 1)
}

func (w *writeWindow) used() bool { return w.taken.Load() >= w.size }

func (w *writeWindow) take(p []byte) (b batch) {
	if len(p) <= writeBatch/2 {
		b.bytes = bytes.Clone(p)
	} else {
		b.pooled = batchBuffers.Get().(*[writeBatch]byte)
		b.bytes = b.pooled[:copy(b.pooled[:], p)]
	}
	w.taken.Add(b.cost())
	return b
}

// arrived runs on the loop, once b has been written to the reply.
func (w *writeWindow) arrived(b batch) {
	w.written += b.cost()
	if b.pooled != nil {
		batchBuffers.Put(b.pooled)
	}
}

// free runs on the loop, when the client is not behind.
func (w *writeWindow) free() {
	w.taken.Add(-w.written)
	w.written = 0
	notify(w.freed)
}
