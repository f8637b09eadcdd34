//go:build linux

package main

import (
	"context"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/reactor"
)

// work runs n jobs that do nothing, each begun when the last is done.
func work(l *reactor.Loop) measure.Sample {
	left := *n
	var next func(int, error)
	next = func(_ int, err error) {
		check(err)
		if left--; left >= 0 {
			reactor.Work(context.Background(), l, func(context.Context) (int, error) { return 0, nil }, next)
		}
	}
	start := time.Now()
	cpu := cpuEach(func() {
		next(0, nil)
		check(l.Run(context.Background()))
	})
	return measure.Sample{measure.RoundTrip: float64(time.Since(start)) / float64(*n), measure.CPU: cpu}
}
