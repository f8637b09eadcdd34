package rig

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 30 * time.Second

// A Process is a running program. It is killed when its test ends, and if that failed its output is logged.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	output transcript
	exited chan struct{}
}

// Start runs the program at path.
func Start(t testing.TB, path string, args ...string) *Process {
	t.Helper()
	return StartCommand(t, exec.Command(path, args...))
}

// StartCommand is Start for a program that needs an environment or an input. It takes over the output.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	p.output.grew = make(chan struct{})
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.output, &p.output, time.Second
	require.NoError(t, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Wait reads the outcome from ProcessState.
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It fails if the program has exited.
		<-p.exited
		if t.Failed() {
			t.Logf("output of %s:\n%s", cmd, p.Output())
		}
	})
	return p
}

// Serve builds and starts a program of the main module with "-addr 127.0.0.1:0" after args,
// and returns the HOST:PORT that it says it is listening on.
func Serve(t testing.TB, pkg string, args ...string) (p *Process, addr string) {
	t.Helper()
	cmd := exec.Command(Build(t, pkg), args...)
	cmd.Args = append(cmd.Args, "-addr", "127.0.0.1:0")
	p = StartCommand(t, cmd)
	return p, p.Addr("listening on")
}

// Addr waits for a line that has label and then an address, alone or in a URL, and returns the HOST:PORT.
func (p *Process) Addr(label string) string {
	p.t.Helper()
	return p.Await(regexp.QuoteMeta(label) + `.*?((?:[\d.]+|\[[\da-f:]+\]):\d+).*\n`)[1]
}

// Await waits until the output matches a regular expression, and returns the match and its groups.
func (p *Process) Await(pattern string) []string {
	p.t.Helper()
	re, deadline := regexp.MustCompile(pattern), time.After(Patience)
	for over := false; ; {
		text, grew := p.output.read()
		if match := re.FindStringSubmatch(text); match != nil {
			return match
		}
		require.False(p.t, over, "%s did not print %q", p.cmd, pattern)
		select {
		case <-grew:
		case <-p.exited:
			over = true
		case <-deadline:
			over = true
		}
	}
}

// Output returns what has been printed so far, on stdout and stderr together.
func (p *Process) Output() string {
	text, _ := p.output.read()
	return text
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends sig to the process.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(sig))
}

// Freeze suspends the process until it gets SIGCONT. It returns once every thread has stopped, which takes a moment.
func (p *Process) Freeze() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	require.Eventually(p.t, func() bool {
		threads, err := procfs.AllThreads(p.Pid())
		return err == nil && !slices.ContainsFunc(threads, func(thread procfs.Proc) bool {
			stat, err := thread.Stat()
			return err != nil || stat.State != "T"
		})
	}, Patience, time.Millisecond, "the program did not stop")
}

// Stop interrupts the process, and returns its exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(os.Interrupt)
	return p.Wait()
}

// Wait returns the exit status, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		require.FailNow(p.t, "the program did not exit", p.cmd.String())
	}
	return p.cmd.ProcessState.ExitCode()
}

// RSS returns the resident memory in bytes. It needs Linux.
func (p *Process) RSS() int {
	p.t.Helper()
	return int(p.status().VmRSS)
}

// PeakRSS returns the most that RSS has been.
func (p *Process) PeakRSS() int {
	p.t.Helper()
	return int(p.status().VmHWM)
}

func (p *Process) status() procfs.ProcStatus {
	p.t.Helper()
	proc, err := procfs.NewProc(p.Pid())
	require.NoError(p.t, err)
	status, err := proc.NewStatus()
	require.NoError(p.t, err)
	return status
}

// A transcript is output that can be waited for.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
	grew chan struct{} // closed and replaced at each write
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.grew)
	s.grew = make(chan struct{})
	return s.text.Write(p)
}

func (s *transcript) read() (text string, grew <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String(), s.grew
}
