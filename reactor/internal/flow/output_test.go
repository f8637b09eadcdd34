package flow

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/internal/buffer"
)

const highWater = 100

// A stream has an Output that holds its Input back, and plays the reactor's part.
type stream struct {
	Output
	in   Input
	pool buffer.Pool
}

func newStream() *stream {
	s := new(stream)
	s.SetHoldsInput(&s.in, true)
	return s
}

func (s *stream) write(n int) {
	s.Back(n).Write(&s.pool, make([]byte, n))
	s.Wrote(&s.in, n, s.Len(), highWater)
}

func (s *stream) flush(n int, watched bool) {
	s.Flushing(&s.in, s.Len())
	if s.Front.Discard(&s.pool, n); s.Len() > 0 {
		s.Sent(&s.in, n)
	} else {
		s.Emptied(&s.in, watched)
	}
}

func TestFullLastsFromTheHighMarkUntilEmptyAndOwesOneDrain(t *testing.T) {
	s := newStream()
	s.write(highWater - 1)
	require.False(t, s.Full() || s.in.Paused(ByOutput))
	s.write(1)
	s.flush(highWater-1, true)
	require.True(t, s.Full() && s.in.Paused(ByOutput))
	require.False(t, s.TakeDrain())
	s.flush(1, true)
	assert.False(t, s.Full() || s.in.Paused(ByOutput) || s.TurnOwed())
	assert.Equal(t, []bool{true, false}, []bool{s.TakeDrain(), s.TakeDrain()})
}

func TestInputGetsATurnWhenWhatWasQueuedAtThePauseHasLeft(t *testing.T) {
	s := newStream()
	s.write(150)
	s.write(150)
	for range 2 {
		s.flush(149, false)
		s.write(149)
	}
	require.True(t, s.in.Paused(ByOutput))
	s.flush(2, false)
	s.write(1000)
	require.True(t, s.TurnOwed() && s.in.Open(), "the feed must not use up the turn")

	s.BeginTurn(&s.in, highWater)
	require.True(t, s.in.Hungry())
	s.write(highWater - 1)
	require.True(t, s.in.Open())
	s.write(1)
	require.False(t, s.in.Open())
	s.EndTurn(&s.in)
	s.flush(s.Len()-1, false)
	assert.False(t, s.TurnOwed())
}

func TestTurnThatIsNotUsedUpStillEnds(t *testing.T) {
	s := newStream()
	s.write(highWater)
	s.flush(highWater, false)
	s.write(highWater)
	s.flush(highWater, true)
	require.True(t, s.TurnOwed(), "a second drain must not cancel it")
	s.write(highWater)
	s.BeginTurn(&s.in, highWater)
	s.EndTurn(&s.in)
	assert.True(t, s.in.Paused(ByOutput))
}

func TestInputThatWasLeftWaitingGetsATurnEvenIfItIsStillWatched(t *testing.T) {
	s := newStream()
	s.write(highWater)
	s.in.SetUnread(true)
	s.flush(highWater, true)
	assert.True(t, s.TurnOwed())
}

func TestFilesKeepTheirPlaceAndDropReturnsThem(t *testing.T) {
	s, first, second := newStream(), &File{Left: 1000}, &File{Left: 10}
	s.Back(1).WriteString(&s.pool, "a")
	s.WriteFile(first)
	s.Back(2).WriteString(&s.pool, "bb")
	s.WriteFile(second)
	s.write(4)
	require.Equal(t, []int{1, 7, 1017}, []int{s.Front.Len(), s.Buffered(), s.Len()})
	require.Equal(t, 256+6, s.Cap())

	s.AdvanceFile(1000)
	require.Same(t, first, s.PopFile())
	pieces, _ := s.Front.Pieces(make([][]byte, 0, 4))
	require.Equal(t, "abb", string(bytes.Join(pieces, nil)))
	s.AdvanceFile(3)
	require.Equal(t, []int64{7, 14}, []int64{second.Left, int64(s.Len())})

	assert.Equal(t, []*File{second}, s.Drop(&s.pool, &s.in))
	assert.Zero(t, int64(s.Len())+s.pool.InUse.Load())
	assert.True(t, s.in.Open() && s.DrainOwed())
}
