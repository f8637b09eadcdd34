//go:build linux

package main

import (
	"context"
	"log"
	"sync"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/reactor"
)

const posters = 4

// post has several goroutines hand n functions, between them, to one that runs them.
func post(l *reactor.Loop) measure.Sample {
	send := func(fn func()) { check(l.Post(fn)) }
	finish := l.Hold()
	serve := func() { check(l.Run(context.Background())) }
	if *std {
		queue := make(chan func(), 1024)
		send = func(fn func()) { queue <- fn }
		finish = func() { close(queue) }
		serve = func() {
			for fn := range queue {
				fn()
			}
		}
	}

	// The count has cache lines of its own, or writing it would slow the posters down.
	var ran struct {
		_     [128]byte
		count int
		_     [128]byte
	}
	task, start := func() { ran.count++ }, time.Now()
	cpu := cpuEach(func() {
		var all sync.WaitGroup
		for first := range posters {
			all.Go(func() {
				for i := first; i < *n; i += posters {
					send(task)
				}
			})
		}
		go func() {
			all.Wait()
			finish()
		}()
		serve()
	})
	if ran.count != *n {
		log.Fatalf("%d of %d posts ran", ran.count, *n)
	}
	return measure.Sample{measure.CPU: cpu, measure.Rate: float64(ran.count) / time.Since(start).Seconds()}
}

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
