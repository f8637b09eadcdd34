//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/evloop/evloop/cmd/bench/internal/build"
	"github.com/evloop/evloop/cmd/bench/internal/h2load"
	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/peer"
	"github.com/evloop/evloop/cmd/bench/internal/process"
)

// A server runs twice, for this many messages. The difference leaves out its start.
const (
	fewMessages  = 1_000
	manyMessages = 11_000
)

// unhandled is a signal that Go leaves to the kernel. So it ends the server at once, with no shutdown to be counted.
const unhandled = syscall.Signal(34)

// A subject is a server, and a client that sends it n messages on one connection, each when the last is answered.
type subject struct {
	name string
	pkg  string
	args []string
	send func(addr netip.AddrPort, n int) error
}

var subjects = []subject{
	{"echo", "examples/echo-server", nil, exchange(load.Echo(64))},
	{"http1", "cmd/evloop", []string{"serve"}, exchange(load.Hello(1))},
	{"http2", "cmd/evloop", []string{"serve", "-http2"}, func(addr netip.AddrPort, n int) error {
		url := fmt.Sprint("http://", addr, "/")
		return h2load.Job{URLs: []string{url}, Connections: 1, Streams: 1, Requests: n, BodySize: len(peer.Hello)}.Run()
	}},
}

func exchange(protocol load.Protocol) func(netip.AddrPort, int) error {
	return func(addr netip.AddrPort, n int) error { return load.Converse(addr, protocol, n) }
}

// count returns the instructions for one message. It writes its files to dir.
func (s subject) count(builder *build.Builder, dir string) (int, error) {
	if _, err := exec.LookPath("valgrind"); err != nil {
		return 0, err
	}
	overlay, err := lastingLease(builder, dir)
	if err != nil {
		return 0, err
	}
	binary, err := builder.Shipped(s.pkg, "-overlay", overlay)
	if err != nil {
		return 0, err
	}
	few, err := s.total(binary, dir, fewMessages)
	if err != nil {
		return 0, err
	}
	many, err := s.total(binary, dir, manyMessages)
	return (many - few) / (manyMessages - fewMessages), err
}

// total returns the instructions of a server that starts and answers n messages.
func (s subject) total(binary, dir string, n int) (int, error) {
	file := filepath.Join(dir, fmt.Sprint(s.name, "-", n, ".out"))
	server, err := process.Start(slices.Concat([]string{
		"env", "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1", "GOGC=100",
		"valgrind", "--quiet", "--tool=callgrind", "--separate-threads=yes", "--callgrind-out-file=" + file, binary,
	}, s.args, []string{"-addr", process.Placeholder})...)
	if err != nil {
		return 0, err
	}
	defer server.Kill()
	if err := s.send(server.Addrs[0], n); err != nil {
		return 0, errors.Join(err, server.Ended())
	}
	if err := server.EndBy(unhandled); err != nil {
		return 0, err
	}
	return sumThreads(file)
}

// sumThreads adds up valgrind's profiles, of which there is one for each thread. It leaves out Go's monitor thread,
// whose work grows with the time that the run took and not with its messages.
func sumThreads(file string) (total int, err error) {
	threads, _ := filepath.Glob(file + "-*") // a malformed pattern matches nothing
	monitors := 0
	for _, thread := range threads {
		profile, err := os.ReadFile(thread)
		if err != nil {
			return 0, err
		}
		if strings.Contains(string(profile), " runtime.sysmon\n") {
			monitors++
			continue
		}
		_, totals, _ := strings.Cut(string(profile), "\ntotals:")
		var n int
		if _, err := fmt.Sscan(totals, &n); err != nil {
			return 0, fmt.Errorf("%s has no total: %w", thread, err)
		}
		total += n
	}
	if monitors != 1 {
		return 0, fmt.Errorf("%d of valgrind's %d profiles are of Go's monitor thread; want one", monitors, len(threads))
	}
	return total, nil
}
