package simulation_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A tracer adds every callback of a loop to a trace, also those of Pipe.
type tracer struct{ trace *trace }

func (tr tracer) option(_ *reactor.Loop, s *seam.Settings) { s.Tracers = append(s.Tracers, tr) }

func (tr tracer) Enter(c seam.Callback) { tr.trace.add(fmt.Sprint("callback of kind ", c.Kind)) }
func (tracer) Attach(seam.Probe)        {}
func (tracer) Phase(seam.Phase)         {}
func (tracer) Attribute(seam.Owner)     {}
func (tracer) Leave()                   {}
func (tracer) Lend(uint64)              {}
func (tracer) Detach()                  {}

// crowded has every kind of goroutine at once: two loops, two blocking clients, look-ups and handshakes.
func crowded(seed uint64) plan {
	plain := hop{Address: hostName, HighWater: 100, Buffer: 200}
	secure := hop{Address: deadAddress, TLS: tls.VersionTLS13, HighWater: 100, Buffer: 4 << 10}
	return plan{
		Faults: reactortest.Faults{Seed: seed, SplitReads: 0.3, ShortWrites: 0.3, Resets: 0.002, AcceptErrors: 0.2},
		Loops:  2,
		Routes: []routePlan{
			{Size: 900, Start: time.Microsecond, Ending: halfClose, Blocking: true, Proxied: true, EchoLoop: 1, Front: plain, Back: secure},
			{Size: 900, Start: 2 * time.Microsecond, Ending: awaitEcho, Blocking: true, Front: plain, LongestPause: time.Millisecond},
			{Size: 900, Ending: halfClose, ClientLoop: 1, Front: secure, LongestPause: time.Millisecond},
		},
	}
}

// historyOf runs a plan with some jobs added, which take the same time as each other.
func historyOf(t *testing.T, p plan) (history string) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, p, true)
		for job := range 8 {
			reactor.Work(t.Context(), w.loops[0], func(context.Context) (int, error) {
				time.Sleep(50 * time.Microsecond)
				return job, nil
			}, func(job int, err error) { w.traces[0].add(fmt.Sprint("job ", job, err)) })
		}
		w.simulate()
		history = w.history()
	})
	return history
}

func TestOneSeedGivesOneTraceAHundredTimes(t *testing.T) {
	first := historyOf(t, crowded(1))
	require.Contains(t, first, "route-0 pipe ends with <nil>")
	for range 99 {
		require.Equal(t, first, historyOf(t, crowded(1)))
	}
}

func TestOtherSeedsGiveOtherTraces(t *testing.T) {
	const seeds = 10
	distinct := map[string]bool{}
	for seed := range uint64(seeds) {
		distinct[historyOf(t, crowded(seed))] = true
	}
	assert.Equal(t, seeds, len(distinct))
}

func TestEveryPlanReplays(t *testing.T) {
	for seed := *firstSeed; seed <= *firstSeed+*seeds/20; seed++ {
		require.Equal(t, historyOf(t, newPlan(seed)), historyOf(t, newPlan(seed)), "seed %d", seed)
	}
}
