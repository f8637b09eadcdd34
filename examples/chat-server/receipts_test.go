package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPageThatReturnsLearnsWhichLinesWereAccepted(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		otter := s.open("token=1&sent=10")
		for _, line := range []string{"one", "/nonsense", "three"} {
			otter.send(line)
		}
		otter = s.open("token=1&sent=20")
		assert.Equal(t, []uint64{11, 13}, otter.next("you").Receipts)

		for range maxReceipts - 1 {
			otter.send("more")
		}
		require.NoError(t, otter.conn.Reset())
		assert.Empty(t, s.open("token=2&sent=10").next("you").Receipts)
		latest := s.open("token=1&sent=90").next("you").Receipts
		require.Len(t, latest, maxReceipts)
		assert.Equal(t, []uint64{13, 21}, latest[:2])
	})
}

func TestReceiptsOfDepartedPagesAreBounded(t *testing.T) {
	var departed departedReceipts
	for id := range uint64(maxDeparted + 1) {
		departed.keep(id, []uint64{id})
	}
	assert.Empty(t, departed.take(0))
	assert.Equal(t, []uint64{maxDeparted / 2}, departed.take(maxDeparted/2))
	assert.Empty(t, departed.take(maxDeparted/2))
}
