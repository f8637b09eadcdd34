package reactor

import (
	"container/list"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/crew"
	"github.com/evloop/evloop/reactor/internal/disk"
	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/inbox"
	"github.com/evloop/evloop/reactor/internal/jobs"
	"github.com/evloop/evloop/reactor/internal/logqueue"
	"github.com/evloop/evloop/reactor/internal/queue"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/socket"
	"github.com/evloop/evloop/reactor/internal/sources"
	"github.com/evloop/evloop/reactor/internal/steps"
	"github.com/evloop/evloop/timers"
)

const (
	// readSize is the most that one connection is read in one turn.
	readSize = 64 << 10
	// eventsPerTurn is the most descriptors that one turn serves. The rest come first in the next.
	eventsPerTurn = 1024
)

// A Loop runs callbacks, one at a time, on the goroutine that calls [Loop.Run].
//
// [Loop.Post], [Loop.Hold], [Loop.HoldShutdown], [Loop.Stop], [Loop.Shutdown], [Loop.Stats] and [Loop.Logger] may be
// called from any goroutine. Everything else in this package belongs to the loop's goroutine, or, while the loop is not
// running, to one goroutine at a time.
type Loop struct {
	// Fixed by New.
	driver   seam.Driver
	bulk     seam.Bulk // nil unless the driver has it
	traced   bool
	epoch    time.Time
	onError  func(error)
	checking bool

	// Shared with other goroutines.
	inbox      inbox.Inbox
	stats      counters
	goroutines jobs.Goroutines
	jobs       jobs.Pool
	steps      steps.Queue   // of TLS handshakes
	owner      atomic.Uint64 // with checking, the goroutine that is running the loop
	guests     guests

	// What the phases run.
	ticks, microtasks, afterTicks queue.Ring[inbox.Task]
	pending, ungreeted            queue.Ring[*Conn]
	idleHooks, prepareHooks       hookList
	immediates                    queue.Ring[*Immediate]
	closes                        queue.Batches[closure]
	timers                        timers.Queue[*Timer]

	// What keeps the loop alive, beside the queues above and the holds.
	referenced struct{ timers, immediates, conns, listeners, watchers int }

	busiest     busiestCalls
	sources     sources.Table[source]
	dials       list.List // of *dial
	handshakes  struct{ inFlight, limit int }
	unflushed   queue.Ring[*Conn]
	forwardable []byte // the read that is being offered, until it has been sent on
	flushSoon   bool   // flush after this callback: a queue is large, or memory is over its limit
	shedding    bool   // an OnMemoryLimit is running

	account    flow.Account[*Conn]
	events     []poller.Event
	readBuffer []byte
	pieces     [seam.MaxBuffers][]byte
	tlsBuffers *tlsBuffers
	disk       *disk.Disk // nil until a file is read
	pipeTimer  *Timer     // frees the pipe that splicing uses

	tracers    []seam.Tracer // until Close
	lastYield  time.Duration
	wakeAt     wakeTime
	polledAt   time.Duration // when the last poll ended or, before the first, the run began
	quietAt    time.Duration // a reading of the clock since the last phase's last callback and send, or 0
	shutdown   shutdown
	member     *crew.Member // while a group runs the loop
	closeHooks hookList
	closed     bool // set when Close begins
	settling   bool
	errorLog   logqueue.Errors
}

// busiestCalls are the driver's calls that every message makes. Until a file is adopted,
// they bypass the layer that knows of files.
type busiestCalls interface {
	Wait(events []poller.Event, deadline time.Time) (int, error)
	Recv(fd int, p []byte) (int, error)
	Send(fd int, p []byte) (int, error)
}

// New returns a loop that has nothing to do yet. Free it with [Loop.Close].
func New(opts ...Option) (*Loop, error) {
	l := &Loop{epoch: time.Now()}
	l.shutdown.defaultGrace = defaultShutdownGrace
	l.jobs.Workers = defaultWorkers
	l.account.Limit = defaultMemoryLimit
	l.handshakes.limit = defaultMaxHandshakes

	var settings seam.Settings
	for _, opt := range opts {
		opt(l, &settings)
	}
	if err := l.checkOptions(); err != nil {
		return nil, err
	}
	if settings.Driver == nil {
		kernel, err := socket.NewDriver()
		if err != nil {
			return nil, fmt.Errorf("reactor: %w", err)
		}
		settings.Driver, l.busiest = socket.WithFiles(kernel), kernel
	}
	if l.busiest == nil {
		l.busiest = settings.Driver
	}
	l.driver, l.tracers, l.traced = settings.Driver, settings.Tracers, len(settings.Tracers) > 0
	if d, ok := l.driver.(interface{ BulkDriver() seam.Bulk }); ok {
		l.bulk = d.BulkDriver()
	}
	l.account.Pool.GuardInput = l.checking || settings.GuardInput
	l.connectParts(settings.Processors)
	l.events = make([]poller.Event, eventsPerTurn)
	l.readBuffer = make([]byte, readSize)
	for _, t := range l.tracers {
		t.Attach(seam.Probe{Epoch: l.epoch, Counts: l.counts})
	}
	return l, nil
}

// connectParts gives the loop's parts what they need of it.
func (l *Loop) connectParts(processors int) {
	l.sources.Poller = l.driver
	l.inbox.Host = inbox.Host{
		Wake:  func() { _ = l.driver.Wake() }, // fails only after Close, when there is nobody to wake
		Now:   l.now,
		Call:  func(t inbox.Task) { l.call(seam.Post, t) },
		Ticks: l.runTicks,
	}
	l.jobs.Host = jobs.Host{
		Inbox:    &l.inbox,
		Spawn:    l.spawn,
		Stamp:    l.stamp,
		Panicked: func(recovered any) error { return newPanicError(recovered) },
	}
	l.steps.Host = steps.Host{
		Now:        l.now,
		Spawn:      l.spawn,
		Asleep:     l.stats.clock.Sleep.Running,
		HasPosts:   l.inbox.HasPosts,
		Processors: processors,
	}
}

// now reads the clock that deadlines are counted on.
func (l *Loop) now() time.Duration { return time.Since(l.epoch) }

// quietTime is now for the start of a phase. It spares a reading of the clock if the last phase ended with one.
func (l *Loop) quietTime() time.Duration {
	if l.quietAt == 0 {
		l.quietAt = l.now()
	}
	return l.quietAt
}
