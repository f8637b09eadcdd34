package daemon

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A heap is a reading of the Go runtime's memory, in bytes.
type heap struct {
	retained  int64 // taken from the system and not given back
	used      int64 // the part of that which was neither free nor garbage at the last collection
	goal      int64 // the size at which the next collection is due
	allocated int64 // since the process began
}

func readHeap() heap {
	read := func(name string) int64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return int64(min(sample[0].Value.Uint64(), math.MaxInt64))
	}
	retained := read("/memory/classes/total:bytes") - read("/memory/classes/heap/released:bytes")
	overhead := read("/memory/classes/heap/stacks:bytes") + read("/memory/classes/metadata/other:bytes") +
		read("/memory/classes/heap/unused:bytes")
	return heap{
		retained:  retained,
		used:      read("/gc/heap/live:bytes") + overhead,
		goal:      read("/gc/heap/goal:bytes"),
		allocated: read("/gc/heap/allocs:bytes"),
	}
}

// collections gives notice of garbage collections until ctx ends. Notices that are not taken merge.
func collections(ctx context.Context) <-chan struct{} {
	notices := make(chan struct{}, 1)
	var layBait func()
	layBait = func() {
		// An object with a pointer is never packed together with others, which could keep it alive.
		runtime.AddCleanup(new(*byte), func(struct{}) {
			if ctx.Err() == nil {
				layBait()
				notify(notices)
			}
		}, struct{}{})
	}
	layBait()
	return notices
}

func notify(notices chan<- struct{}) {
	select {
	case notices <- struct{}{}:
	default:
	}
}

// paceCollector keeps garbage from doubling what the connections hold, as it would by default.
// The runtime's limit follows the memory in use, since one that is below it makes the collector run without pause.
func paceCollector(ctx context.Context, total int64) {
	defer debug.SetMemoryLimit(math.MaxInt64)
	collected, current := collections(ctx), int64(0)
	for h, earlier := readHeap(), int64(0); ctx.Err() == nil; h, earlier = readHeap(), h.allocated {
		if limit := heapLimit(total, h.used, h.allocated-earlier); limit != current {
			current = limit
			debug.SetMemoryLimit(limit)
		}
		select {
		case <-collected:
		case <-ctx.Done():
		}
	}
}

// heapLimit is the runtime's memory limit while it has that much in use, for connections that may hold total.
// A collection takes for live all that is allocated while it runs, so some of what is fresh earns no more room yet.
// The heap overshoots during a burst, so the limit is an eighth over total, for the process to stay within a quarter.
func heapLimit(total, used, fresh int64) int64 {
	const forTheRuntime = 8 << 20
	total = min(total, math.MaxInt64/2)
	return total + total/8 + forTheRuntime + 2*max(used-min(fresh, total/4)-total, 0)
}
