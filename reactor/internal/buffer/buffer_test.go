package buffer

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// randomBytes has sizes from nothing to several chunks, small ones most often.
func randomBytes(random *rand.Rand, source *rand.ChaCha8) []byte {
	data := make([]byte, random.IntN(1<<random.IntN(19)))
	_, _ = source.Read(data)
	return data
}

func TestQueuesThatShareAPoolKeepTheirOwnBytesInOrder(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	var (
		pool   Pool
		queues [3]Queue
		models [3][]byte
	)
	for range 2000 {
		i := random.IntN(len(queues))
		q, data := &queues[i], randomBytes(random, source)
		switch random.IntN(3) {
		case 0:
			q.Write(&pool, data)
			models[i] = append(models[i], data...)
			clear(data)
		case 1:
			q.WriteString(&pool, string(data))
			models[i] = append(models[i], data...)
		default:
			pieces, size := q.Pieces(make([][]byte, 0, 8))
			require.True(t, bytes.Equal(models[i][:size], bytes.Join(pieces, nil)))
			if size > 0 {
				require.Len(t, q.Front(), len(pieces[0]))
			}
			n := min(size, random.IntN(2*size+1))
			q.Discard(&pool, n)
			models[i] = models[i][n:]
		}
		require.Equal(t, len(models[i]), q.Len())
	}
}

func TestInputKeepsItsBytesInOnePiece(t *testing.T) {
	source := rand.NewChaCha8([32]byte{2})
	random := rand.New(source)
	var (
		pool  Pool
		in    Input
		model []byte
	)
	for range 2000 {
		if random.IntN(2) == 0 {
			data := randomBytes(random, source)
			in.Append(&pool, data)
			model = append(model, data...)
		} else {
			n := min(len(model), random.IntN(2*len(model)+1))
			in.Discard(&pool, n)
			model = model[n:]
		}
		require.True(t, bytes.Equal(model, in.Bytes()))
	}
}

func TestLargeStringIsSharedAndNeverWrittenTo(t *testing.T) {
	var (
		pool Pool
		q    Queue
	)
	whole := strings.Repeat("a", 2*smallestShare)
	q.WriteString(&pool, whole[:smallestShare])
	q.Write(&pool, []byte("b"))

	assert.Same(t, unsafe.StringData(whole), &q.Front()[0])
	assert.NotContains(t, whole, "b")
}

func TestLargeBuffersAreReleasedAfterABurst(t *testing.T) {
	var (
		pool Pool
		q    Queue
		in   Input
	)
	burst := make([]byte, 8<<20)
	q.Write(&pool, burst)
	q.Discard(&pool, len(burst))
	in.Append(&pool, burst)
	in.Discard(&pool, len(burst)-10)

	assert.Nil(t, q.last)
	assert.LessOrEqual(t, cap(in.held.data), 1<<smallestShift)
	kept := 0
	for class, list := range pool.sized {
		kept += list.count << (smallestShift + class)
	}
	assert.LessOrEqual(t, kept, keptPerClass)
	runtime.GC()
	assert.Nil(t, pool.spare.Value())
}

func TestRunOfLargeMessagesAllocatesNothing(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var (
		pool Pool
		q    Queue
		in   Input
	)
	message := make([]byte, 1<<20)
	assert.Zero(t, testing.AllocsPerRun(5, func() {
		in.Append(&pool, message)
		q.Write(&pool, in.Bytes())
		in.Discard(&pool, len(message))
		q.Discard(&pool, len(message))
	}))
}

func TestTrickledInputIsMovedOnlyAFewTimes(t *testing.T) {
	var (
		pool  Pool
		in    Input
		moves int
	)
	for range 1 << 20 {
		before := in.held
		if in.Append(&pool, []byte{1}); in.held != before {
			moves++
		}
	}
	assert.LessOrEqual(t, moves, 14)
}

func TestEachRecordOfAQueueLiesInOneChunk(t *testing.T) {
	random := rand.New(rand.NewChaCha8([32]byte{3}))
	for range 200 {
		var (
			pool    Pool
			q       Queue
			scratch [16 << 10]byte
		)
		for q.Len() < 100<<10 {
			q.Write(&pool, make([]byte, 1+random.IntN(1<<random.IntN(16))))
		}
		for q.Len() > 0 {
			record := q.Peek(scratch[:])
			require.Same(t, &q.Front()[0], &record[0])
			q.Discard(&pool, len(record))
		}
	}
}
