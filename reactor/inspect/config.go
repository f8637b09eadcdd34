package inspect

import (
	"log/slog"
	"time"
)

const (
	defaultThreshold = 100 * time.Millisecond
	defaultEvents    = 1 << 15
	maxEvents        = 1 << 22
)

// Config holds the options of an [Inspector]. A number that is zero or less means the default.
type Config struct {
	// Threshold is how long one callback, or an unbroken series of ticks and microtasks,
	// may run before the watchdog reports it. The default is 100 ms.
	Threshold time.Duration
	// Logger gets the watchdog's reports, as warnings. The default is [slog.Default].
	Logger *slog.Logger
	// MetricsOnly stops the recording of each callback, which makes the Inspector cheaper. The metrics,
	// the watchdog and the live charts still work. The timeline, the replay, the list of slowest callbacks
	// and the trace file are empty.
	MetricsOnly bool
	// Events is how many of its latest phases and callbacks each loop records. Each takes 48 bytes.
	// It is rounded up to a power of two, and is at most 4,194,304. The default is 32,768.
	Events int
	// Lesson, if set, makes the page show the program's code beside the replay.
	Lesson *Lesson
}

func (c *Config) withDefaults() Config {
	var full Config
	if c != nil {
		full = *c
	}
	if full.Threshold <= 0 {
		full.Threshold = defaultThreshold
	}
	if full.Events <= 0 {
		full.Events = defaultEvents
	}
	full.Events = min(full.Events, maxEvents)
	return full
}

func (c *Config) logger() *slog.Logger {
	if c.Logger == nil {
		return slog.Default()
	}
	return c.Logger
}
