package inspect

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/httpstats"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// keptClosed is how many closed loops stay on show, so that a run can be studied after its end.
const keptClosed = 16

// An Inspector watches any number of loops, and is an [http.Handler] that shows them.
// Any goroutine may call its methods.
type Inspector struct {
	config Config
	run    string    // random, so that a page can tell this program from the next on its port
	epoch  time.Time // the origin of the times that the page and the trace file show
	routes http.Handler
	server *server // nil unless made by Listen

	mu      sync.Mutex
	loops   []*tracer // replaced, never changed in place
	nextID  int
	printed []printed
}

// New returns an Inspector that does not listen on any address. Mount it on a server of your own, behind
// that server's authentication: its visitors can read function names and stacks. A nil cfg means the defaults.
func New(cfg *Config) *Inspector {
	in := &Inspector{config: cfg.withDefaults(), run: rand.Text(), epoch: time.Now()}
	in.routes = in.newRoutes()
	return in
}

// Option returns the option for [reactor.New] that makes this Inspector watch the new loop. Several loops may
// use it; they are numbered from 0 in the order in which they are made. If in is nil, the option does nothing.
func (in *Inspector) Option() reactor.Option {
	return func(l *reactor.Loop, s *seam.Settings) {
		if in == nil {
			return
		}
		t := newTracer(l, &in.config, in.add)
		t.http = cmp.Or(httpstats.Among(s.Tracers), new(httpstats.Recorder))
		s.Tracers = append(s.Tracers, t)
	}
}

// Watchdog returns an option for [reactor.New] that logs a warning, with the loop's stack, when the loop is
// blocked for longer than threshold. The cause may be one callback, or ticks and microtasks that keep
// queueing more. A threshold of zero or less means 100 ms. A nil logger means [slog.Default].
//
// A loop that has an [Inspector] already has a watchdog.
func Watchdog(threshold time.Duration, logger *slog.Logger) reactor.Option {
	in := New(&Config{Threshold: threshold, Logger: logger, MetricsOnly: true})
	return func(l *reactor.Loop, s *seam.Settings) {
		s.Tracers = append(s.Tracers, newTracer(l, &in.config, in.add))
	}
}

// add numbers a new loop, and forgets the oldest of those that are closed.
func (in *Inspector) add(t *tracer) {
	in.mu.Lock()
	defer in.mu.Unlock()
	t.id = in.nextID
	in.nextID++

	kept, closed := []*tracer{t}, 0
	for _, older := range slices.Backward(in.loops) {
		if older.closed.Load() {
			closed++
			if closed > keptClosed {
				continue
			}
		}
		kept = append(kept, older)
	}
	slices.Reverse(kept)
	in.loops = kept
}

func (in *Inspector) tracers() []*tracer {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.loops
}
