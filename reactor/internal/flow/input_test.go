package flow

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/internal/buffer"
)

// offer plays one call of a handler, which may act on in meanwhile, and returns what it was shown.
func offer(in *Input, p *buffer.Pool, fresh string, consumed int, act func()) (shown string, retry time.Duration) {
	data := in.Offer(p, []byte(fresh))
	if len(data) == 0 {
		return "", 0
	}
	shown = string(data)
	if act != nil {
		act()
	}
	return shown, in.Settle(p, data, consumed, false)
}

func TestWhatIsLeftIsOwedOnlyWhenRepeatingItCanHelp(t *testing.T) {
	pause := func(in *Input) { in.Pause(ByHandler) }
	for name, tc := range map[string]struct {
		consumed             int
		act                  func(*Input)
		owed, behind, hungry bool
	}{
		"waits for more":              {0, func(*Input) {}, false, false, false},
		"consumes some":               {1, func(*Input) {}, false, false, false},
		"resumes after consuming":     {1, (*Input).Repeat, true, true, false},
		"resumes to no effect":        {0, (*Input).Repeat, false, false, false},
		"pauses after consuming":      {1, pause, true, true, false},
		"pauses to no effect":         {0, pause, true, false, true},
		"is replaced":                 {0, (*Input).Restart, true, true, true},
		"pauses having consumed all":  {3, pause, false, false, false},
		"closes with some unconsumed": {1, func(in *Input) { in.Pause(Stopped) }, false, false, false},
	} {
		var in Input
		offer(&in, new(buffer.Pool), "abc", tc.consumed, func() { tc.act(&in) })
		assert.Equal(t, []bool{tc.owed, tc.behind, tc.hungry}, []bool{in.Owed(), in.Behind(), in.Hungry()}, name)
	}
}

func TestWhoMayBeReadAndWatched(t *testing.T) {
	for _, tc := range []struct {
		pauses           Pause
		end              End
		mayRead, watched bool
	}{
		{0, NotEnded, true, true},
		{ByYield, NotEnded, false, true},
		{ByHandler, NotEnded, false, false},
		{ByOutput | ByYield, NotEnded, false, false},
		{NotReady, NotEnded, false, false},
		{Stopped | ByHandler, NotEnded, true, true},
		{0, EOF, false, false},
		{Stopped, Lost, false, false},
	} {
		in := Input{pauses: tc.pauses, end: tc.end}
		assert.Equal(t, []bool{tc.mayRead, tc.watched}, []bool{in.MayRead(1), in.Watched()}, "%+v", tc)
	}
}

func TestPausedInputIsNeitherTooLargeNorAddedToUntilThePatienceEnds(t *testing.T) {
	var in Input
	var p buffer.Pool
	for i := range patience {
		require.False(t, in.TooLarge(2))
		offer(&in, &p, "abc"[:max(3-3*i, 0)], 0, func() { in.Pause(ByHandler) })
		in.Lift(ByHandler)
		require.False(t, in.MayRead(2))
		require.True(t, in.MayRead(3))
	}
	assert.True(t, in.TooLarge(2))
	assert.False(t, in.TooLarge(3))
}

func TestYieldsToNoEffectBackOffUntilNewInput(t *testing.T) {
	var in Input
	var p buffer.Pool
	yield := func(fresh string) time.Duration {
		in.Lift(ByYield)
		_, retry := offer(&in, &p, fresh, 0, func() { in.Pause(ByYield) })
		require.Equal(t, retry == 0, in.Owed())
		return retry
	}
	retries := []time.Duration{yield("a")}
	for range 300 {
		retries = append(retries, yield(""))
	}
	assert.Equal(t, []time.Duration{0, time.Millisecond}, retries[patience-2:patience])
	assert.Equal(t, 2*time.Millisecond, retries[patience+7])
	assert.True(t, slices.IsSorted(retries))
	assert.Zero(t, yield("b"))
}

func TestFailureWaitsOnlyForInputThatIsLeft(t *testing.T) {
	for _, tc := range []struct {
		held      string
		pauses    Pause
		owed      debt
		end       End
		delivered bool
	}{
		{"", 0, owesNothing, NotEnded, false},
		{"", ByHandler, owesRepeat, Lost, true},
		{"", ByHandler, owesRepeat, EOF, true},
		{"", ByYield, owesRepeat, EOF, false},
		{"a", 0, owesNothing, Lost, true},
		{"a", 0, owesRepeat, Lost, false},
		{"a", ByHandler, owesNothing, Lost, false},
	} {
		in := Input{pauses: tc.pauses, owed: tc.owed, end: tc.end}
		in.held.Append(new(buffer.Pool), []byte(tc.held))
		assert.Equal(t, tc.delivered, in.Delivered(), "%+v", tc)
	}
}

func TestFirstEndStands(t *testing.T) {
	var in Input
	in.SetEnd(EOF)
	in.SetEnd(Lost)
	assert.Equal(t, EOF, in.End())
	in = Input{end: Lost}
	in.RepeatEOF()
	assert.Equal(t, Lost, in.End())
}

func TestBytesThatACallbackIsLookingAtAreFreedOnlyAfterIt(t *testing.T) {
	var in Input
	var p buffer.Pool
	offer(&in, &p, "a", 0, nil)
	offer(&in, &p, "b", 0, func() {
		in.Stop(&p)
		assert.Positive(t, p.InUse.Load())
	})
	assert.Zero(t, p.InUse.Load())
	assert.Empty(t, in.Offer(&p, []byte("late")))
	assert.Zero(t, in.Len())
}

// The model's handler does anything, its peer sends at any time, and the reactor acts only on what Input says.
func TestEverySeedShowsEachByteInOrderBeforeTheEOF(t *testing.T) {
	const sent = "0123456789abcdefghijklmnopqrstuvwxyz"
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var in Input
		var p buffer.Pool
		read, consumed, shown := 0, 0, 0
		call := func(fresh string) {
			data := in.Offer(&p, []byte(fresh))
			if len(data) == 0 {
				return
			}
			require.Equal(t, sent[consumed:read], string(data), "seed %d", seed)
			n := random.IntN(len(data) + 1)
			shown, consumed = read, consumed+n
			in.Pause(Pause(random.IntN(8)))
			in.Settle(&p, data, n, false)
		}
		for steps := 0; ; steps++ {
			require.Less(t, steps, 10_000, "seed %d starves", seed)
			in.Lift(Pause(random.IntN(8)))
			if rest, ok := in.TakeEOF(); ok {
				require.Equal(t, len(sent), shown, "seed %d", seed)
				require.Equal(t, sent[consumed:], string(rest), "seed %d", seed)
				in.SettleEOF(&p, false)
				break
			}
			switch {
			case in.Due() && in.Owed() && (in.Behind() || random.IntN(2) == 0):
				call("")
			case read == len(sent):
				in.SetEnd(EOF)
			case in.MayRead(len(sent)) || random.IntN(4) == 0: // a layer may deliver during a pause
				from := read
				read += 1 + random.IntN(len(sent)-read)
				call(sent[from:read])
			}
		}
		assert.False(t, in.Open())
		assert.Zero(t, p.InUse.Load())
	}
}

func TestNewHandlerIsOwedWhatIsHeldEvenIfTheOldOneAskedForARepeat(t *testing.T) {
	var in Input
	offer(&in, new(buffer.Pool), "abc", 0, func() {
		in.Restart()
		in.Repeat()
	})
	assert.True(t, in.Behind())
}

func TestSocketIsNotReadWhileTheHandlerWorksThroughWhatIsHeld(t *testing.T) {
	var in Input
	var p buffer.Pool
	offer(&in, &p, "abc", 1, in.Repeat)
	require.False(t, in.MayRead(100))
	offer(&in, &p, "", 1, nil)
	assert.True(t, in.MayRead(100))
}
