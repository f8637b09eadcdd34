package inspect

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A bench is a loop on virtual time, with an Inspector.
type bench struct {
	*reactor.Loop
	in  *Inspector
	log *logbook
}

func newBench(t *testing.T, cfg Config, opts ...reactor.Option) bench {
	log := new(logbook)
	cfg.Logger = log.logger()
	in := New(&cfg)
	return bench{reactortest.New(t, append(opts, in.Option())...), in, log}
}

func (b bench) run(t *testing.T) {
	t.Helper()
	require.NoError(t, b.Run(context.Background()))
}

// atBothLevels runs a test with the recording and without it.
func atBothLevels(t *testing.T, test func(*testing.T, Config)) {
	t.Run("recording", func(t *testing.T) { test(t, Config{}) })
	t.Run("metrics only", func(t *testing.T) { test(t, Config{MetricsOnly: true}) })
}

func get(t *testing.T, in *Inspector, target string) string {
	t.Helper()
	reply := httptest.NewRecorder()
	in.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, target, nil))
	require.Equal(t, http.StatusOK, reply.Code, target)
	return reply.Body.String()
}

func getJSON[T any](t *testing.T, in *Inspector, target string) (body T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(get(t, in, target)), &body))
	return body
}

func live(t *testing.T, in *Inspector) *loopView {
	t.Helper()
	return getJSON[liveView](t, in, "/live.json").Loop
}

// metrics maps each sample's name and labels, without the common prefix, to its value.
func metrics(t *testing.T, in *Inspector) map[string]float64 {
	t.Helper()
	samples := make(map[string]float64)
	for line := range strings.Lines(get(t, in, "/metrics")) {
		if line[0] == '#' {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		name, text := line[:space], strings.TrimSpace(line[space:])
		name, prefixed := strings.CutPrefix(name, "evloop_")
		require.True(t, prefixed, line)
		value, err := strconv.ParseFloat(text, 64)
		require.NoError(t, err, line)
		samples[name] = value
	}
	return samples
}

type report struct {
	Level, Msg, Callback, Kind, In, Stack string
	Loop, Skipped                         int
	Held                                  int64
}

// A logbook keeps the watchdog's reports.
type logbook struct {
	mu      sync.Mutex
	entries []report
}

func (l *logbook) logger() *slog.Logger { return slog.New(slog.NewJSONHandler(l, nil)) }

func (l *logbook) Write(line []byte) (int, error) {
	var r report
	err := json.Unmarshal(line, &r)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, r)
	return len(line), err
}

func (l *logbook) reports() []report {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

type echo struct{ reactor.BaseHandler }

func (*echo) OnData(c *reactor.Conn, data []byte) int {
	_, _ = c.Write(data)
	return len(data)
}

func newEcho() reactor.Handler { return new(echo) }

func nothing() {}
