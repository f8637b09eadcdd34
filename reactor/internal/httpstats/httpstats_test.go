package httpstats

import (
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

func TestWithoutAnInspectorNothingIsKept(t *testing.T) {
	l, err := reactor.New()
	require.NoError(t, err)
	defer l.Close()
	r := Of(l)
	require.Nil(t, r)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		r.Record("/", 200, time.Second)
		u := r.AddUpstream("a")
		u.SetState(Out)
		u.SetLoad(1)
		u.CountFailure()
		u.Remove()
	}))
}

func TestExchangesAreCountedByClassAndDuration(t *testing.T) {
	var r Recorder
	r.Record("", 0, 0)
	r.Record("/a", 101, Bounds[0])
	r.Record("/a", 299, Bounds[0]+1)
	r.Record("/a", 500, time.Minute)
	r.Record("/a", 999, time.Hour)

	routes := r.Routes()
	require.Len(t, routes, 2)
	assert.Equal(t, RouteStats{Classes: [6]uint64{1}, Buckets: [18]uint64{1}}, routes[0])
	assert.Equal(t, [6]uint64{0, 1, 1, 0, 0, 2}, routes[1].Classes)
	assert.Equal(t, [18]uint64{0: 1, 1: 1, 16: 1, 17: 1}, routes[1].Buckets)
	assert.InDelta(t, 3660.0002, routes[1].Seconds, 1e-6)
}

func TestLongStreamsDoNotOverflowTheSum(t *testing.T) {
	var r Recorder
	for range 200_000 {
		r.Record("/events", 200, 24*time.Hour)
	}
	assert.InDelta(t, 200_000*86_400.0, r.Routes()[0].Seconds, 1)
}

func TestNamesAreBoundedAndKnownOnesDoNotAllocate(t *testing.T) {
	var r Recorder
	for i := range MaxNames + 10 {
		r.Record(strconv.Itoa(i), 200, 0)
		r.AddUpstream(strconv.Itoa(i)).SetLoad(1)
	}
	require.Len(t, r.Routes(), MaxNames+1)
	assert.Equal(t, RouteStats{Name: Overflow, Classes: [6]uint64{2: 10}, Buckets: [18]uint64{10}}, r.Routes()[MaxNames])
	assert.Equal(t, []UpstreamStats{{Name: Overflow, State: "up", Load: 10}}, r.Upstreams()[MaxNames:])
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		r.Record("7", 200, time.Second)
		r.Record("one too many", 200, time.Second)
	}))
}

func TestUpstreamsWithOneNameAreShownAsOne(t *testing.T) {
	var r Recorder
	old := r.AddUpstream("a")
	old.SetLoad(3)
	old.CountFailure()
	old.SetState(Draining)
	assert.Equal(t, []UpstreamStats{{"a", "draining", 3, 1}}, r.Upstreams())

	next := r.AddUpstream("a")
	next.SetLoad(2)
	assert.Equal(t, []UpstreamStats{{"a", "up", 5, 1}}, r.Upstreams())

	old.Remove()
	old.Remove()
	old.SetLoad(9)
	next.SetState(Out)
	assert.Equal(t, []UpstreamStats{{"a", "out", 2, 1}}, r.Upstreams())
	next.Remove()
	assert.Empty(t, r.Upstreams())
}

func TestOnlyTheRequestThatAsksIsExempt(t *testing.T) {
	var exempt atomic.Bool
	ctx := WithExemption(t.Context(), &exempt)
	Exempt(t.Context())
	assert.False(t, exempt.Load())
	Exempt(ctx)
	assert.True(t, exempt.Load())
}
