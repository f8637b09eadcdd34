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
)

// A job is what wrk is to ask for.
type job struct {
	path        string
	connections int
	depth       int // of the pipeline, if there is one
	headers     []string
}

// browser is what a browser sends with either protocol.
var browser = []string{
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
	"Accept-Language: en-GB,en;q=0.9",
	"Accept-Encoding: gzip, deflate, br, zstd",
	"Referer: http://localhost/articles/event-loops",
	"Cookie: session=8c1f0b7e5d2a49c3b6e7f8091a2b3c4d; theme=dark",
}

// wrk returns how many requests were answered in about d. Any error fails it.
// Its own duration is in whole seconds, so an interrupt ends it sooner.
func (t *turn) wrk(j job, d time.Duration) (int, error) {
	args := []string{"-t1", fmt.Sprint("-c", j.connections), fmt.Sprintf("-d%.0fs", math.Ceil(d.Seconds())), "--timeout", "15s"}
	for _, header := range j.headers {
		args = append(args, "-H", header)
	}
	args = append(args, "-s", t.builder.Source("internal/suite/wrk.lua"), fmt.Sprint("http://", t.addr(), j.path), "--", fmt.Sprint(max(j.depth, 1)))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute+d)
	defer cancel()
	// An interrupt that comes before wrk is ready for it must not end it.
	cmd := exec.CommandContext(ctx, "env", slices.Concat([]string{"--ignore-signal=INT", "wrk"}, args)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer time.AfterFunc(d, func() { _ = cmd.Process.Signal(syscall.SIGINT) }).Stop()
	err := cmd.Wait()
	out := output.Bytes()
	if err != nil {
		return 0, fmt.Errorf("wrk: %w: %.200q", err, out)
	}
	_, summary, _ := bytes.Cut(out, []byte("summary:"))
	var requests, failures int
	if _, err := fmt.Sscan(string(summary), &requests, &failures); err != nil || failures > 0 {
		return 0, fmt.Errorf("wrk had errors: %q", bytes.Join(bytes.Fields(out), []byte(" ")))
	}
	return requests, nil
}

// hello measures CPU under wrk. As wrk checks only the status, further requests check the body.
func (t *turn) hello(j job) (measure.Sample, error) {
	const shortest = 250 * time.Millisecond // for wrk to start and connect
	sample, err := t.meter(func() (int, error) { return t.wrk(j, max(2*t.Turn, shortest)) })
	if err != nil {
		return nil, err
	}
	if j.depth > 1 {
		return sample, load.Pipeline(t.addr(), j.depth)
	}
	return sample, load.GetHello(fmt.Sprint("http://", t.addr(), j.path))
}
