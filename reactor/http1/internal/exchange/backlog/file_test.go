package backlog

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

type idleWaiter struct{}

func (idleWaiter) OnReady() {}

func TestAFileHoldsAPieceOnlyWhileSomeOfItIsUnsent(t *testing.T) {
	name, content := filepath.Join(t.TempDir(), "file"), bytes.Repeat([]byte("0123456"), filePiece)
	require.NoError(t, os.WriteFile(name, content, 0o600))
	file, err := os.Open(name)
	require.NoError(t, err)
	defer file.Close()
	loop, err := reactor.New()
	require.NoError(t, err)
	defer loop.Close()

	var (
		q   Queue
		got []byte
	)
	buffers, part := &Buffers{Loop: loop}, &Range{File: file, Left: int64(len(content))}
	q.AddFile(part)
	for !q.Empty() {
		piece, _, err := q.Front(buffers, idleWaiter{})
		require.NoError(t, err)
		if len(piece) == 0 {
			require.NoError(t, loop.Run(t.Context())) // until a worker has read it
			continue
		}
		got = append(got, piece...)
		q.Discard(buffers, len(piece)-1)
		assert.Equal(t, filePiece+part.reader.Held(), q.Memory())
		q.Discard(buffers, 1)
		assert.Equal(t, part.reader.Held(), q.Memory())
	}
	assert.Equal(t, content, got)
}
