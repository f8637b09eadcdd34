package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/socket"
)

// maxLoops is far above any machine's cores, and keeps a slip of the finger from using up its descriptors.
const maxLoops = 4096

var errGoexit = errors.New("a callback called runtime.Goexit")

// A Group is a fixed set of loops that start and end together. [Group.Loops], [Group.Shutdown], [Group.Stats] and
// [Group.Change] may be called from any goroutine; the other methods, from one at a time.
type Group struct {
	loops     []*reactor.Loop
	serving   atomic.Bool       // Listen has succeeded
	listeners [][]seam.Listener // for each address, that of each loop
	// kernelSpreads says that the loops are on a real kernel, which may be able to spread the clients.
	kernelSpreads bool

	running       atomic.Bool
	shutdownAsked atomic.Bool
	changes       changes
}

// New returns a group of n loops, from 1 to 4,096. Loop i is made with options(i),
// unless options is nil. Free the group with [Group.Close].
func New(n int, options func(i int) []reactor.Option) (*Group, error) {
	if n < 1 || n > maxLoops {
		return nil, fmt.Errorf("group: the number of loops must be from 1 to %d, not %d", maxLoops, n)
	}
	g := new(Group)
	for i := range n {
		var opts []reactor.Option
		if options != nil {
			opts = options(i)
		}
		l, err := reactor.New(opts...)
		if err != nil {
			_ = g.Close()
			return nil, err
		}
		g.loops = append(g.loops, l)
	}
	g.kernelSpreads = socket.IsKernel(seam.Inside(g.loops[0]).Driver())
	return g, nil
}

// Loops returns the loops in order, to set them up before Run or to post to them.
func (g *Group) Loops() []*reactor.Loop { return slices.Clone(g.loops) }

// Run runs each loop on a goroutine of its own, and returns when all have ended.
// Cancelling ctx shuts them down, as it does for [reactor.Loop.Run].
//
// The loops end together: one that has nothing left to do goes on running its posts while any other has
// work, in a shutdown too. A connection with [reactor.Conn.ShutdownLast] then outlasts the clients of all.
//
// If one loop fails, the others shut down and its error is returned. If the group is listening, they
// also shut down when one is stopped, since its share of the clients would wait for ever. What the
// loops cut off at the end of the grace is summed into one [*reactor.ShutdownError].
func (g *Group) Run(ctx context.Context) error {
	loopHasLeft, err := g.begin()
	if err != nil {
		return err
	}
	defer g.running.Store(false)
	defer g.shutdownAsked.Store(false)
	ctx, shutDownAll := context.WithCancel(ctx)
	defer shutDownAll()

	oneIsDone := func(failed bool) {
		// After Shutdown, the default grace must not cut short the one that was asked for.
		if (failed || g.serving.Load()) && !g.shutdownAsked.Load() {
			shutDownAll()
		}
	}
	var others []seam.Loop
	for _, l := range g.loops[1:] {
		others = append(others, l)
	}
	seam.Inside(g.loops[0]).EndTogether(others, func() bool {
		oneIsDone(false)
		return ctx.Err() != nil || g.shutdownAsked.Load()
	})

	ended := make(chan error)
	for _, l := range g.loops {
		go func() {
			err := errGoexit
			defer func() { ended <- err }()
			defer seam.Inside(l).Leave()
			defer loopHasLeft()
			err = l.Run(ctx)
		}()
	}
	var failures []error
	var cut reactor.ShutdownError
	for range g.loops {
		err := <-ended
		if part, ok := errors.AsType[*reactor.ShutdownError](err); ok {
			cut.Conns += part.Conns
			cut.Bytes += part.Bytes
			cut.Jobs += part.Jobs
		} else if err != nil {
			failures = append(failures, err)
		}
		oneIsDone(err != nil)
	}
	if len(failures) == 0 && cut != (reactor.ShutdownError{}) {
		return &cut
	}
	return errors.Join(failures...)
}

// Shutdown calls [reactor.Loop.Shutdown] on every loop.
func (g *Group) Shutdown(grace time.Duration) {
	g.shutdownAsked.Store(true)
	for _, l := range g.loops {
		l.Shutdown(grace)
	}
}

// Stats returns the sums of the loops' counters.
func (g *Group) Stats() reactor.Stats {
	var sum reactor.Stats
	for _, l := range g.loops {
		add(&sum, l.Stats())
	}
	return sum
}

func add(sum *reactor.Stats, s reactor.Stats) {
	sum.Iterations += s.Iterations
	sum.Callbacks += s.Callbacks
	sum.Opened += s.Opened
	sum.Refused += s.Refused
	sum.Shed += s.Shed
	sum.Held += s.Held
	sum.BytesRead += s.BytesRead
	sum.BytesWritten += s.BytesWritten
	sum.Busy += s.Busy
	sum.Idle += s.Idle
	sum.Conns += s.Conns
	sum.Listeners += s.Listeners
	sum.Watchers += s.Watchers
	sum.Timers += s.Timers
	sum.Jobs += s.Jobs
	sum.Holds += s.Holds
	sum.Queued += s.Queued
}

// Close calls [reactor.Loop.Close] on every loop. Call it when Run has returned;
// until then it gives [reactor.ErrRunning].
func (g *Group) Close() error {
	if g.running.Load() {
		return reactor.ErrRunning
	}
	g.changes.mu.Lock()
	defer g.changes.mu.Unlock()
	var errs []error
	for _, l := range g.loops {
		errs = append(errs, l.Close())
	}
	return errors.Join(errs...)
}
