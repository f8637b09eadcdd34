package logqueue_test

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/internal/logqueue"
)

func TestBlockedLogKeepsTheFirstRecordsInOrderAndCountsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		var q logqueue.Queue
		logger := q.Logger(slog.New(slog.NewTextHandler(w, nil))).With("loop", 1).WithGroup("g")
		logger.Debug("not enabled")
		for i := range 1000 {
			logger.Error("report", "n", i)
			synctest.Wait()
		}
		start := time.Now()
		q.Flush()
		q.Flush()
		assert.Equal(t, logqueue.Patience, time.Since(start), "it waits once for a log that is stuck")

		read := make(chan []byte)
		go func() { text, _ := io.ReadAll(r); read <- text }()
		synctest.Wait()
		q.Flush()
		require.NoError(t, w.Close())
		lines := strings.Split(strings.TrimSpace(string(<-read)), "\n")
		require.Len(t, lines, logqueue.Limit+2)
		assert.Contains(t, lines[0], "loop=1 g.n=0")
		assert.Contains(t, lines[logqueue.Limit], "n=256")
		assert.Contains(t, lines[logqueue.Limit+1], "lost=743")
	})
}

func TestErrorsPastTenASecondAreOnlyCounted(t *testing.T) {
	var text strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&text, nil)))
	var log logqueue.Errors
	for i := range 13 {
		assert.Equal(t, i == 10, log.Report(time.Minute, io.EOF))
	}
	log.AdmitSkipped()
	log.Flush()
	assert.Equal(t, 10, strings.Count(text.String(), "err=EOF"))
	assert.Contains(t, text.String(), "skipped=3")
}
