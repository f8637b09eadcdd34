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
