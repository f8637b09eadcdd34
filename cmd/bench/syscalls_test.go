//go:build linux

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/cmd/bench/internal/build"
	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/process"
)

// A tracedServer runs under strace, which logs each call before the kernel acts
// on it. So the log has everything that led to a reply once the reply has come.
type tracedServer struct {
	*process.Process
	log string
}

func startTraced(t *testing.T, pkg string, args ...string) tracedServer {
	dir := t.TempDir()
	builder, err := build.New(dir)
	require.NoError(t, err)
	binary, err := builder.Shipped(pkg)
	require.NoError(t, err)
	log := filepath.Join(dir, "calls")
	// With -D the server is our child, and strace ends when it does. Polls,
	// timers and the Go runtime's own calls depend on timing, so they are left out.
	strace := []string{"strace", "-D", "-f", "-qq", "-y", "-s0", "-o", log, "-e", "trace=%network,epoll_ctl,fcntl,ioctl,readv,writev"}
	p, err := process.Start(slices.Concat(strace, []string{binary}, args, []string{"-addr", process.Placeholder})...)
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	return tracedServer{p, log}
}

var (
	callStart = regexp.MustCompile(`(?m)^\d+ +(\w+)\(`)
	// sleepChange is the poller choosing how to sleep, which depends on timing too. It concerns no socket.
	sleepChange = regexp.MustCompile(`(?m)^\d+ +epoll_ctl\([^,]+, EPOLL_CTL_MOD, \d+<anon_inode:.*$`)
)

// callsDuring counts system calls by name, and both kinds of send as one.
func (s tracedServer) callsDuring(t *testing.T, work func() error) map[string]int {
	_, err := s.Settle()
	require.NoError(t, err)
	before, err := os.Stat(s.log)
	require.NoError(t, err)
	require.NoError(t, work())
	log, err := os.ReadFile(s.log)
	require.NoError(t, err)
	calls := map[string]int{}
	for _, match := range callStart.FindAllSubmatch(sleepChange.ReplaceAll(log[before.Size():], nil), -1) {
		calls[strings.NewReplacer("sendto", "send", "sendmsg", "send").Replace(string(match[1]))]++
	}
	return calls
}

func TestMessageCostsOneReceiveAndOneSend(t *testing.T) {
	const connections, messages = 20, 500
	echo, web := startTraced(t, "examples/echo-server"), startTraced(t, "cmd/evloop", "serve")
	for _, c := range []struct {
		name     string
		server   tracedServer
		protocol load.Protocol
	}{
		{"echo", echo, load.Echo(64)},
		{"echo of 16 KiB", echo, load.Echo(16 << 10)},
		{"HTTP", web, load.Hello(1)},
		{"16 pipelined requests", web, load.Hello(16)},
		{"WebSocket", web, load.WebSocket("/ws")},
	} {
		t.Run(c.name, func(t *testing.T) {
			pool, err := load.Open(c.server.Addrs[0], c.protocol, connections)
			require.NoError(t, err)
			t.Cleanup(pool.Close)
			require.NoError(t, pool.Exchange(messages)) // outlasts the closing of earlier connections
			calls := c.server.callsDuring(t, func() error { return pool.Exchange(messages) })
			assert.Equal(t, map[string]int{"recvfrom": messages, "send": messages}, calls)
		})
	}
}
