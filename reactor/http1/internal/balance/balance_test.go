package balance

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A farm is a balancer whose upstreams are named by one letter each.
type farm struct {
	Balancer[string]
	status map[string]int // what each answers; 200 if it is not here
}

func withFarm(t *testing.T, names string, test func(t *testing.T, f *farm)) {
	synctest.Test(t, func(t *testing.T) {
		f := &farm{status: map[string]int{}}
		f.list(names)
		test(t, f)
	})
}

func (f *farm) list(names string) {
	var entries []Entry[string]
	for name := range strings.SplitSeq(names, "") {
		entries = append(entries, Entry[string]{Name: name, Weight: 1, Server: name})
	}
	f.Replace(entries)
}

func (f *farm) begin() *Lease[string] { return new(f.Pick(&Request[string]{Repeatable: true})) }

// at begins a request that the named upstream gets, whatever its state.
func (f *farm) at(name string) *Lease[string] {
	r := Request[string]{Repeatable: true}
	for _, u := range f.listed {
		if u.name != name {
			r.tried[r.tries] = u
			r.tries++
		}
	}
	return new(f.Pick(&r))
}

func (f *farm) fail(name string, fault Fault) {
	l := f.at(name)
	l.Failed(fault)
	l.Release()
}

func (f *farm) finish(l *Lease[string]) string {
	name := l.Upstream().Server
	l.Answered(max(f.status[name], 200))
	l.Completed()
	l.Release()
	return name
}

// poll makes n requests, one after the other, and returns who got them.
func (f *farm) poll(n int) (names string) {
	for range n {
		names += f.finish(f.begin())
	}
	return names
}

func (f *farm) owner(key string) string {
	return f.finish(new(f.Pick(&Request[string]{Key: key, Repeatable: true})))
}

func (f *farm) state(name string) State { return f.known[name].State() }

func TestSharesFollowTheWeightsWhenIdleAndWhenBusy(t *testing.T) {
	withFarm(t, "abbbcc", func(t *testing.T, f *farm) {
		idle := f.poll(600)
		for range 600 {
			f.begin()
		}
		for name, share := range map[string]int{"a": 100, "b": 300, "c": 200} {
			assert.InDelta(t, share, strings.Count(idle, name), 1, name)
			assert.InDelta(t, share, f.known[name].Load(), 1, name)
		}
	})
}

func TestAnUpstreamThatWasPassedOverGetsNoBurst(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		long := f.begin()
		assert.Equal(t, "bbbbbb", f.poll(6))
		long.Release()
		assert.Equal(t, 3, strings.Count(f.poll(6), "b"))
	})
}

func TestWhatTakesAnUpstreamOutAndForHowLong(t *testing.T) {
	for fault, want := range map[Fault]struct {
		failures int
		rests    []time.Duration
	}{
		Unreachable: {1, []time.Duration{2, 2, 2}},
		Silent:      {1, []time.Duration{10, 20, 30, 30}},
		Broken:      {1, []time.Duration{2, 4, 8, 16, 30}},
		Lost:        {Run, []time.Duration{2, 4}},
		refused:     {Run, []time.Duration{2, 4}},
	} {
		withFarm(t, "ab", func(t *testing.T, f *farm) {
			for range want.failures {
				require.Equal(t, Up, f.state("a"))
				f.fail("a", fault)
			}
			for _, rest := range want.rests {
				time.Sleep(rest*time.Second - 1)
				require.Equal(t, "bbb", f.poll(3))
				time.Sleep(time.Nanosecond)
				trial := f.begin()
				require.True(t, trial.IsTrial())
				assert.Equal(t, "bbb", f.poll(3), "one trial at a time")
				trial.Failed(fault)
				trial.Release()
			}
			time.Sleep(LongestRest)
			assert.Equal(t, 5, strings.Count(f.poll(10), "a"))
		})
	}
}

func TestOnlyAnUnbrokenRunOfRefusalsCounts(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		for _, status := range []int{502, 503, 504, 503, 500, 501, 505, 500, 500, 503, 404, 502, 503, 504, 503, 504} {
			require.Equal(t, Up, f.state("a"))
			f.status["a"] = status
			f.finish(f.at("a"))
		}
		assert.Equal(t, Out, f.state("a"))
	})
}

func TestRepliesThatAreAllCutShortTakeAnUpstreamOut(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		for range Run {
			l := f.at("a")
			l.Answered(200)
			l.Failed(Lost)
		}
		assert.Equal(t, Out, f.state("a"))
	})
}

func TestQuickErrorsAttractNoRequests(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		f.status["a"] = 500
		for range 100 {
			if l := f.begin(); l.Upstream().Server == "a" {
				f.finish(l)
			}
		}
		assert.Equal(t, 50, f.known["b"].Load())
		f.status["a"] = 200
		time.Sleep(errorMemory)
		assert.Equal(t, "aaaa", f.poll(4))
	})
}

func TestTheLastUpstreamStaysAndTheOthersAreItsLastResort(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		f.fail("a", Silent)
		f.fail("b", Silent)
		assert.Equal(t, []State{Out, Up}, []State{f.state("a"), f.state("b")})

		var r Request[string]
		first := f.Pick(&r)
		first.Failed(Unreachable)
		assert.False(t, f.HasNextUp(&r))
		require.True(t, f.HasNext(&r))
		assert.Equal(t, "a", f.finish(new(f.Pick(&r))))
		assert.Equal(t, Up, f.state("a"))
		assert.False(t, f.HasNext(&r))
	})
}

func TestATrialWithNoResultMakesWayForAnother(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		f.fail("a", Broken)
		f.poll(2)
		time.Sleep(FirstRest)
		left := f.begin()
		require.True(t, left.IsTrial())
		left.Release()
		assert.Equal(t, Out, f.state("a"))
		require.True(t, f.at("a").IsTrial())
		assert.False(t, f.at("a").IsTrial())
		time.Sleep(LongestRest)
		assert.True(t, f.at("a").IsTrial())
	})
}

func TestARequestThatCannotBeRepeatedIsTheLastChoiceForATrial(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		f.fail("a", Broken)
		f.poll(2)
		time.Sleep(FirstRest)
		assert.Equal(t, "b", f.finish(new(f.Pick(new(Request[string])))))
		time.Sleep(FirstRest)
		assert.Equal(t, "a", f.finish(new(f.Pick(new(Request[string])))))
	})
}

func TestOldNewsChangesNothing(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		succeeds, fails := f.at("a"), f.at("a")
		f.fail("a", Broken)
		f.finish(succeeds)
		assert.Equal(t, Out, f.state("a"))
		f.finish(f.at("a"))
		fails.Failed(Broken)
		assert.Equal(t, Up, f.state("a"))
	})
}

func TestOneSlowRequestDoesNotTakeOutAnUpstreamThatAnswersOthers(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		slow := f.at("a")
		f.finish(f.at("a"))
		slow.Failed(Silent)
		assert.Equal(t, Up, f.state("a"))
	})
}

func TestARequestTriesABoundedNumberAndNoneTwice(t *testing.T) {
	withFarm(t, "abcdefghijklmnop", func(t *testing.T, f *farm) {
		for _, key := range []string{"", "key"} {
			r, tried := Request[string]{Key: key}, map[string]bool{}
			for f.HasNext(&r) {
				l := f.Pick(&r)
				tried[l.Upstream().Server] = true
				l.Release()
			}
			assert.Len(t, tried, MaxTries)
		}
	})
}

func TestKeysFollowTheWeightsAndOnlyThoseOfAChangedUpstreamMove(t *testing.T) {
	withFarm(t, "abcc", func(t *testing.T, f *farm) {
		owners := func() (all string) {
			for i := range 2000 {
				all += f.owner("user" + strconv.Itoa(i))
			}
			return all
		}
		before := owners()
		for name, share := range map[string]int{"a": 500, "b": 500, "c": 1000} {
			assert.InDelta(t, share, strings.Count(before, name), 70, name)
		}
		f.list("cdbca")
		grown := owners()
		assert.InDelta(t, 400, strings.Count(grown, "d"), 70)
		f.list("abcc")
		f.fail("a", Broken)
		shrunk := owners()
		assert.NotContains(t, shrunk, "a")
		for i := range before {
			require.True(t, grown[i] == before[i] || grown[i] == 'd')
			require.True(t, shrunk[i] == before[i] || before[i] == 'a')
		}
		time.Sleep(FirstRest)
		assert.Equal(t, before, owners())
	})
}

func TestStateAndLoadSurviveAReplacement(t *testing.T) {
	withFarm(t, "abc", func(t *testing.T, f *farm) {
		f.fail("a", Broken)
		socket := f.at("b")
		b := socket.Upstream()
		f.list("acd")
		assert.Equal(t, []State{Out, Draining}, []State{f.state("a"), b.State()})
		assert.NotContains(t, f.poll(4), "b")
		f.list("abc")
		assert.Equal(t, "cccc", f.poll(4))
		f.list("a")
		assert.Equal(t, "aa", f.poll(2), "the only one serves, although it was out")
		socket.Release()
		assert.Equal(t, Gone, b.State())
		assert.Len(t, f.known, 1)
	})
}

func TestHealthChecks(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		f.Checked = true
		a, b := f.known["a"], f.known["b"]
		f.NoteCheck(a, true)
		assert.True(t, f.NoteCheck(a, false))
		assert.Equal(t, Up, a.State())
		f.fail("a", Silent)
		assert.False(t, f.NoteCheck(a, false))
		time.Sleep(time.Hour)
		assert.Equal(t, "bbbb", f.poll(4), "an unhealthy upstream gets no trial")

		f.NoteCheck(b, false)
		assert.Equal(t, 2, strings.Count(f.poll(4), "a"), "if all are unhealthy, all serve")
		f.NoteCheck(a, true)
		f.NoteCheck(b, true)
		f.fail("b", Broken)
		f.NoteCheck(b, true)
		assert.Equal(t, []State{Up, Out}, []State{a.State(), b.State()})

		f.list("ac")
		assert.Equal(t, "aa", f.poll(2), "a newcomer must pass first")
		f.NoteCheck(f.known["c"], true)
		assert.Equal(t, 2, strings.Count(f.poll(4), "c"))
	})
}

func TestATrialWaitsForAHealthCheckToPass(t *testing.T) {
	withFarm(t, "ab", func(t *testing.T, f *farm) {
		f.Checked = true
		for _, next := range []func(){func() { f.NoteCheck(f.known["a"], true) }, func() { time.Sleep(LongestRest) }} {
			f.fail("a", Broken)
			time.Sleep(3 * FirstRest)
			assert.Equal(t, "bbbb", f.poll(4))
			next()
			assert.Equal(t, "abab", f.poll(4))
		}
	})
}

func TestAnyHistoryLeavesNoLoadAndEndsInEqualShares(t *testing.T) {
	for seed := range uint64(50) {
		withFarm(t, "abcd", func(t *testing.T, f *farm) {
			random := rand.New(rand.NewPCG(seed, 0))
			open := make([]Lease[string], 8)
			for range 500 {
				switch l := &open[random.IntN(len(open))]; {
				case l.Upstream() == nil:
					*l = f.Pick(&Request[string]{Repeatable: random.IntN(2) == 0})
				case random.IntN(20) == 0:
					f.list("abcd"[random.IntN(4):])
				case random.IntN(3) == 0:
					l.Answered(500 + random.IntN(5))
				case random.IntN(3) == 1:
					l.Release()
				default:
					l.Failed(Fault(random.IntN(4)))
					l.Release()
				}
				time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
			}
			for i := range open {
				open[i].Release()
			}
			f.list("abcd")
			time.Sleep(LongestRest)
			all := f.poll(400)
			for name, u := range f.known {
				assert.Zero(t, u.Load(), "seed %d", seed)
				assert.InDelta(t, 100, strings.Count(all, name), 1, "seed %d", seed)
			}
		})
	}
}

func BenchmarkPick(b *testing.B) {
	for _, n := range []int{3, 30, 300} {
		var balancer Balancer[int]
		entries := make([]Entry[int], n)
		for i := range entries {
			entries[i] = Entry[int]{Name: strconv.Itoa(i), Weight: 1}
		}
		balancer.Replace(entries)
		for _, key := range []string{"", "user"} {
			b.Run(fmt.Sprintf("%d/key=%s", n, key), func(b *testing.B) {
				for b.Loop() {
					l := balancer.Pick(&Request[int]{Key: key})
					l.Release()
				}
			})
		}
	}
}
