//go:build linux

// Probe measures what needs no socket, on evloop or on the standard library,
// and prints the figures as one line of JSON.
//
//	probe [-std] [-n N] timers|lateness|sleep|post|work
package main

import (
	"flag"
	"log"
	"time"

	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/reactor"
)

var (
	std = flag.Bool("std", false, "measure the standard library instead of evloop")
	n   = flag.Int("n", 1000, "how many timers, posts or jobs")
)

var probes = map[string]func(*reactor.Loop) measure.Sample{
	"timers":   timers,
	"lateness": lateness,
	"sleep":    sleep,
	"post":     post,
	"work":     work,
}

func main() {
	flag.Parse()
	probe := probes[flag.Arg(0)]
	if probe == nil || *n < 1 {
		log.Fatal("usage: probe [-std] [-n N] timers|lateness|sleep|post|work")
	}
	l, err := reactor.New()
	check(err)
	probe(l).Print()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// cpuTime covers every thread, so the garbage collector's work counts.
func cpuTime() time.Duration {
	var now unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}

// cpuEach returns the CPU that work takes, divided by n.
func cpuEach(work func()) float64 {
	before := cpuTime()
	work()
	return float64(cpuTime()-before) / float64(*n)
}
