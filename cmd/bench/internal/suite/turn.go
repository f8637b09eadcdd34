//go:build linux

package suite

import (
	"errors"
	"net/netip"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/process"
)

// A turn is one contestant's process, with the machine to itself.
type turn struct {
	*stage
	*process.Process
	contestant contestant
}

func (t *turn) addr() netip.AddrPort { return t.Addrs[0] }

// meter charges the CPU that the server spends during work to the requests
// that work returns.
func (t *turn) meter(work func() (requests int, err error)) (measure.Sample, error) {
	before, err := t.Settle()
	if err != nil {
		return nil, err
	}
	start := time.Now()
	requests, err := work()
	elapsed := time.Since(start)
	if err != nil {
		return nil, err
	}
	if requests == 0 {
		return nil, errors.New("answered nothing")
	}
	after, err := t.Settle()
	cpu := after.CPU - before.CPU
	return measure.Sample{
		measure.CPU:  float64(cpu) / float64(requests),
		measure.Rate: float64(requests) / elapsed.Seconds(),
		measure.Busy: float64(cpu) / float64(elapsed),
	}, err
}

// footprint returns the CPU that the server spends during work, and how far its
// RSS, as read by rss, rises. Both are divided by n.
func (t *turn) footprint(n int, rss func() (int64, error), work func() error) (measure.Sample, error) {
	before, err := t.RSS()
	if err != nil {
		return nil, err
	}
	sample, err := t.meter(func() (int, error) { return n, work() })
	if err != nil {
		return nil, err
	}
	after, err := rss()
	sample[measure.Memory] = float64(after-before) / float64(n)
	return sample, err
}

// A crowd is a set of connections, each of which has had one reply.
type crowd interface {
	Grow(n int) error
	Close()
}

// idle measures what each of n more connections costs, and closes them.
// No garbage collection is forced: this is what an operator would see.
func (t *turn) idle(c crowd, n int) (measure.Sample, error) {
	defer c.Close()
	if err := c.Grow(1); err != nil { // what the first one sets up serves them all
		return nil, err
	}
	return t.footprint(n, t.RSS, func() error { return c.Grow(n) })
}

func (t *turn) idleOn(protocol load.Protocol, n int) (measure.Sample, error) {
	pool, err := load.Open(t.addr(), protocol, 0)
	if err != nil {
		return nil, err
	}
	return t.idle(pool, n)
}

// saturated measures CPU at full load.
func (t *turn) saturated(protocol load.Protocol, connections int) (measure.Sample, error) {
	pool, err := load.Open(t.addr(), protocol, connections)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	if _, err := pool.Saturate(t.Turn / 16); err != nil { // fills the caches
		return nil, err
	}
	return t.meter(func() (int, error) { return pool.Saturate(t.Turn) })
}

// paced measures CPU and latency at a fixed rate, on 100 connections.
func (t *turn) paced(protocol load.Protocol, perSecond int) (measure.Sample, error) {
	pool, err := load.Open(t.addr(), protocol, 100)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	var latencies []time.Duration
	sample, err := t.meter(func() (int, error) {
		latencies, err = pool.Pace(perSecond, 2*t.Turn)
		return len(latencies), err
	})
	if err == nil {
		sample[measure.P50], sample[measure.P99] = measure.Quantile(latencies, 0.5), measure.Quantile(latencies, 0.99)
	}
	return sample, err
}
