package daemon

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor"
)

const (
	// smallHeap is the size up to which nothing is worth giving back, so that the janitor sets no timer.
	smallHeap = 24 << 20
	// roundEvery is how often the janitor looks at a larger heap, while the loops are at work.
	roundEvery = 2 * time.Second
	// connWeight is a guess at what a connection and its handler take beside the bytes that they hold.
	connWeight = 2 << 10
)

// A janitor gives memory back to the system after a burst. Left alone, the runtime would notice only at
// its next collection, which on a quiet server is two minutes away, and would then take its time.
type janitor struct {
	readHeap func() heap
	giveBack func()

	kept          int64 // the least that the runtime has retained since memory was last given back
	keptWhenEased int64 // the same, since that was last done because the load had fallen
	peakLoad      int64 // since then too

	mu    sync.Mutex
	loops []*reactor.Loop
}

func newJanitor() *janitor {
	return &janitor{readHeap: readHeap, giveBack: debug.FreeOSMemory}
}

func (j *janitor) watch(l *reactor.Loop) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.loops = append(j.loops, l)
}

func (j *janitor) watched() []*reactor.Loop {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.loops)
}

// run sleeps until a collection finds the heap large. It then makes rounds until the heap is small
// again, but not while the loops are idle.
func (j *janitor) run(ctx context.Context, collected <-chan struct{}) {
	for await(ctx, collected) {
		for h := j.readHeap(); max(h.retained, h.goal) > smallHeap; h = j.readHeap() {
			before := j.activity()
			j.peakLoad = max(j.peakLoad, before.load)
			if !await(ctx, time.After(roundEvery)) {
				return
			}
			if j.tidy(h) || j.activity() != before {
				continue
			}
			if !j.awaitActivity(ctx, before) {
				return
			}
		}
	}
}

func await[T any](ctx context.Context, event <-chan T) (happened bool) {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

// tidy gives memory back if the load has fallen by much, or if the heap has grown by half and come to rest.
// Either way the collection that this costs is in proportion to the work that came before it.
func (j *janitor) tidy(earlier heap) (gaveBack bool) {
	load, h := j.activity().load, j.readHeap()
	j.kept, j.keptWhenEased = min(j.kept, h.retained), min(j.keptWhenEased, h.retained)
	atRest := h.allocated-earlier.allocated < h.retained/8
	grownSince := func(kept int64) bool { return atRest && h.retained > max(kept+kept/2, smallHeap) }
	// Even clients that held little may have left much behind, in handlers that charge nothing.
	eased := j.peakLoad > 2*load+smallHeap/4 || j.peakLoad > 2*load && grownSince(j.keptWhenEased)
	if !eased && !grownSince(j.kept) {
		return false
	}
	j.giveBack()
	j.kept = j.readHeap().retained
	if eased {
		j.peakLoad, j.keptWhenEased = load, j.kept
	}
	return true
}

// An activity stays the same for as long as the loops have nothing to do with their connections.
type activity struct {
	load    int64 // about how many bytes the connections take
	traffic uint64
}

func activityOf(loops ...*reactor.Loop) (a activity) {
	for _, l := range loops {
		s := l.Stats()
		a.load += s.Held + int64(s.Conns)*connWeight
		a.traffic += s.BytesRead + s.BytesWritten
	}
	return a
}

func (j *janitor) activity() activity { return activityOf(j.watched()...) }

// awaitActivity waits, with no timer, for the activity to differ from idle. It reports false if ctx ends first.
func (j *janitor) awaitActivity(ctx context.Context, idle activity) bool {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	for _, l := range j.watched() {
		before := activityOf(l)
		// This fails only for a closed loop, which stays idle.
		_ = l.Post(func() {
			var hook *reactor.Hook
			hook = l.OnPrepare(func() {
				if waiting.Err() != nil || activityOf(l) != before {
					hook.Stop()
					stop()
				}
			})
		})
	}
	if j.activity() == idle {
		<-waiting.Done()
	}
	return ctx.Err() == nil
}
