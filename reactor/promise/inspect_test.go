package promise_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/inspect"
	"github.com/evloop/evloop/reactor/promise"
	"github.com/evloop/evloop/reactor/reactortest"
)

func block() { time.Sleep(time.Second) }

func slowTask(task *promise.Task) (int, error) {
	err := errorOf(task, promise.Sleep(task.Loop(), time.Second))
	block()
	return 0, err
}

func slowThen(int) (int, error) {
	block()
	return 0, nil
}

// reports passes on each line of a log.
type reports chan string

func (r reports) Write(line []byte) (int, error) {
	r <- string(line)
	return len(line), nil
}

func TestWatchdogNamesTheTaskAndShowsItsStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := make(reports, 10)
		l := reactortest.New(t, inspect.Watchdog(time.Millisecond, slog.New(slog.NewTextHandler(log, nil))))
		promise.Async(t.Context(), l, slowTask)
		l.SetTimeout(time.Minute, func() { promise.Then(promise.Resolved(l, 0), slowThen) })
		l.SetTimeout(time.Hour, func() { spawn(t.Context(), l, func(*promise.Task) { block() }) })
		require.NoError(t, l.Run(t.Context()))

		require.Len(t, log, 3)
		for _, callback := range []string{"slowTask ", "slowThen ", t.Name()} {
			_, report, _ := strings.Cut(<-log, "callback=")
			assert.True(t, strings.HasPrefix(report, "promise_test."+callback), report)
			assert.Contains(t, report, `in="promise_test.block at inspect_test.go:`)
		}
	})
}
