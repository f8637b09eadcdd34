package flow

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHeaviestIsAlwaysTheHolderOfMost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var a Account[int]
	var ranks [20]Rank
	var sizes [20]int
	for range 5000 {
		holder := random.IntN(len(sizes))
		sizes[holder] = random.IntN(2) * random.IntN(1000)
		a.Weigh(holder, &ranks[holder], sizes[holder])
		require.Equal(t, sizes[holder] == 0, ranks[holder] == 0)
		heaviest, ok := a.Heaviest()
		require.Equal(t, slices.Max(sizes[:]) > 0, ok)
		require.Equal(t, slices.Max(sizes[:]), sizes[heaviest])
	}
}

func TestOverAndFarOver(t *testing.T) {
	for _, tc := range []struct {
		limit         int64
		held          int
		over, farOver bool
	}{{0, 1000, false, false}, {100, 100, false, false}, {100, 101, true, false}, {100, 125, true, false}, {100, 126, true, true}} {
		a := Account[int]{Limit: tc.limit}
		a.Charge(tc.held)
		assert.Equal(t, []bool{tc.over, tc.farOver}, []bool{a.Over(), a.FarOver()}, "%+v", tc)
	}
}

func TestLooseMemoryPassesTheLimitOnlyWhileAHolderHasMore(t *testing.T) {
	a, rank := Account[int]{Limit: 100}, Rank(0)
	a.Charge(60)
	a.Weigh(0, &rank, 60)
	assert.True(t, a.ChargeLoose(40))
	assert.True(t, a.ChargeLoose(19))
	assert.False(t, a.ChargeLoose(1))
	assert.True(t, a.ChargeLoose(-1000))
	assert.EqualValues(t, 60, a.Held())
}
