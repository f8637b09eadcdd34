// Package clitest runs an example's main function in a child process, as a user would run
// the program. The child is the test binary itself, so nothing has to be built.
package clitest

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	inChild  = "CLITEST_RUN_MAIN"
	patience = 20 * time.Second
)

// Main is the body of TestMain in the package of the given main function.
func Main(m *testing.M, main func()) {
	if os.Getenv(inChild) == "" {
		os.Exit(m.Run())
	}
	flag.CommandLine = flag.NewFlagSet(os.Args[0], flag.ExitOnError) // without the flags of package testing
	main()
}

// A Process is a running program. It is killed when its test ends.
type Process struct {
	// Addr is where it listens.
	Addr string

	t      *testing.T
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr strings.Builder
}

// An Exit is how a program ended.
type Exit struct {
	Status         int
	Stdout, Stderr string
}

func start(t *testing.T, args []string) *Process {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	p := &Process{t: t, cmd: exec.CommandContext(ctx, os.Args[0], args...)}
	p.cmd.Env = append(os.Environ(), inChild+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	p.cmd.Stderr = &p.stderr
	t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait()
	})
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	p.stdout = bufio.NewReader(stdout)
	return p
}

// Run runs the program to its end.
func Run(t *testing.T, args ...string) Exit { return start(t, args).Wait() }

// RequireRefusal checks that the program fails with one line, which contains cause.
func RequireRefusal(t *testing.T, cause string, args ...string) {
	t.Helper()
	exit := Run(t, args...)
	require.Positive(t, exit.Status, "%q", args)
	require.Empty(t, exit.Stdout)
	require.Contains(t, exit.Stderr, cause)
	require.Equal(t, 1, strings.Count(exit.Stderr, "\n"), exit.Stderr)
}

// Serve starts the program and waits for its first line, which must begin with "listening on ADDRESS".
func Serve(t *testing.T, args ...string) *Process {
	t.Helper()
	p := start(t, args)
	line, err := p.stdout.ReadString('\n')
	if err != nil {
		t.Fatalf("the program ended: %+v", p.Wait())
	}
	rest, ok := strings.CutPrefix(line, "listening on ")
	require.True(t, ok, line)
	p.Addr = strings.TrimSuffix(strings.Fields(rest)[0], ",")
	return p
}

// Dial returns a client that is closed when the test ends.
func (p *Process) Dial() *net.TCPConn {
	p.t.Helper()
	c, err := net.Dial("tcp", p.Addr)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = c.Close() })
	require.NoError(p.t, c.SetDeadline(time.Now().Add(patience)))
	return c.(*net.TCPConn)
}

// WasReset reports whether an error of package net is a reset, which has another number on Windows.
func WasReset(err error) bool {
	const winsockReset = syscall.Errno(10054)
	return errors.Is(err, syscall.ECONNRESET) || runtime.GOOS == "windows" && errors.Is(err, winsockReset)
}

// Signal sends sig to the program. On Windows it skips the rest of the test.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if runtime.GOOS == "windows" {
		p.t.Skip("Windows sends Ctrl-C to a whole console, and not to one process")
	}
	require.NoError(p.t, p.cmd.Process.Signal(sig))
}

// Wait waits for the program to end.
func (p *Process) Wait() Exit {
	stdout, err := io.ReadAll(p.stdout)
	require.NoError(p.t, err)
	_ = p.cmd.Wait() // the status says it all
	return Exit{p.cmd.ProcessState.ExitCode(), string(stdout), p.stderr.String()}
}
