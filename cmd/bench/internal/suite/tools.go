//go:build linux

package suite

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/peer"
)

// runTool runs a load generator, which stays on the load's core. It interrupts it after limit, unless that is 0.
func (t *turn) runTool(limit time.Duration, name string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute+100*t.Turn)
	defer cancel()
	// An interrupt that comes before the tool is ready for it must not end it.
	cmd := exec.CommandContext(ctx, "env", slices.Concat([]string{"--ignore-signal=INT", name}, args)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if limit > 0 {
		defer time.AfterFunc(limit, func() { _ = cmd.Process.Signal(syscall.SIGINT) }).Stop()
	}
	if err := cmd.Wait(); err != nil {
		return nil, fmt.Errorf("%s: %w: %.200q", name, err, out.Bytes())
	}
	return out.Bytes(), nil
}

// A job is what wrk is to ask for.
type job struct {
	path        string
	connections int
	depth       int // of the pipeline, if there is one
	headers     []string
}

var browser = []string{
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
	"Accept-Language: en-GB,en;q=0.9",
	"Accept-Encoding: gzip, deflate, br, zstd",
	"Referer: http://localhost/articles/event-loops",
	"Cookie: session=8c1f0b7e5d2a49c3b6e7f8091a2b3c4d; theme=dark",
	"Connection: keep-alive",
}

// wrk returns how many requests were answered in about d. Any error fails it.
// Its own duration is in whole seconds, so an interrupt ends it sooner.
func (t *turn) wrk(j job, d time.Duration) (int, error) {
	args := []string{"-t1", fmt.Sprint("-c", j.connections), fmt.Sprintf("-d%.0fs", math.Ceil(d.Seconds())), "--timeout", "15s"}
	for _, header := range j.headers {
		args = append(args, "-H", header)
	}
	args = append(args, "-s", t.builder.Source("internal/suite/wrk.lua"), fmt.Sprint("http://", t.addr(), j.path), "--", fmt.Sprint(max(j.depth, 1)))
	out, err := t.runTool(d, "wrk", args...)
	if err != nil {
		return 0, err
	}
	_, summary, _ := bytes.Cut(out, []byte("summary:"))
	var requests, failures int
	if _, err := fmt.Sscan(string(summary), &requests, &failures); err != nil || failures > 0 {
		return 0, fmt.Errorf("wrk had errors: %q", bytes.Join(bytes.Fields(out), []byte(" ")))
	}
	return requests, nil
}

// fetch measures CPU under wrk. As wrk checks only the status, one more request checks the body.
func (t *turn) fetch(j job, want []byte) (measure.Sample, error) {
	const shortest = 250 * time.Millisecond // for wrk to start and connect
	sample, err := t.meter(func() (int, error) { return t.wrk(j, max(2*t.Turn, shortest)) })
	if err != nil {
		return nil, err
	}
	return sample, load.Get(t.addr(), j.path, want)
}

// hello is fetch for the greeting. Our own generator then checks a pipeline's replies,
// or measures the latency of plain requests.
func (t *turn) hello(j job) (measure.Sample, error) {
	sample, err := t.fetch(j, []byte(peer.Hello))
	if err != nil || j.headers != nil {
		return sample, err
	}
	pool, err := load.Open(t.addr(), load.Hello(max(j.depth, 1)), j.connections)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	if j.depth > 1 {
		return sample, nil // opening the pool has checked the replies
	}
	return sample, t.addLatency(sample, pool)
}

// redisBenchmark relies on the tool to exit with 1 at the first error reply.
func (t *turn) redisBenchmark(depth int) (measure.Sample, error) {
	const tests = 5 // ping is two: inline and as an array
	each := depth * max(100, int(t.Turn/(32*time.Microsecond)))
	return t.meter(func() (int, error) {
		_, err := t.runTool(0, "redis-benchmark", "-h", t.addr().Addr().String(), "-p", fmt.Sprint(t.addr().Port()),
			"-t", "ping,set,get,incr", "-P", fmt.Sprint(depth), "-n", fmt.Sprint(each), "-q")
		return tests * each, err
	})
}
