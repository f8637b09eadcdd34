package process

import (
	"os"
	"os/exec"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// A Process is a child that [Start] has started. Its methods may be called from any goroutine,
// but the connections that they return belong to the loop's.
type Process struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *reactor.Conn
}

// Start starts cmd, and gives its standard output and standard error to those handlers. A nil handler leaves
// that stream as cmd has it. The handlers get no OnShutdown, because their streams end with the child.
// The child keeps the loop alive.
//
// exit, which may be nil, gets the result of cmd.Wait once the child has ended and its streams have closed.
// Do not call cmd.Wait yourself. If the program cannot start, Start returns the error and calls nothing.
//
// A grandchild can keep the streams open after the child has ended. As in package exec, cmd.WaitDelay bounds
// that wait, from the child's exit or the end of its context, whichever is first. The streams are then aborted
// with [exec.ErrWaitDelay], and exit gets that error too if the child succeeded.
func Start(l *reactor.Loop, cmd *exec.Cmd, stdout, stderr reactor.Handler, exit func(error)) (*Process, error) {
	l.CheckGoroutine("process.Start")
	p, pipes := &Process{cmd: cmd}, &plumbing{loop: l}
	w := &watcher{Process: p, loop: l, waited: make(chan error, 1), exit: exit}
	defer pipes.closeChildEnds()
	life, lifeEnd := pipes.open(fromChild)
	if cmd.Stdin == nil {
		p.stdin = pipes.input(&cmd.Stdin)
		leadGroup(cmd)
	}
	if stdout != nil {
		p.stdout = pipes.output("Stdout", &cmd.Stdout)
	}
	if stderr != nil {
		p.stderr = pipes.output("Stderr", &cmd.Stderr)
	}
	if pipes.err == nil {
		w.noteCancel()
		pipes.err = cmd.Start()
	}
	if pipes.err != nil {
		pipes.abort()
		_ = lifeEnd.Close() // it may be nil
		return nil, pipes.err
	}

	w.open = len(pipes.conns)
	if p.stdin != nil {
		w.input = guard(p.stdin, func() { kill(cmd) })
	}
	go func() {
		w.waited <- cmd.Wait()
		_ = lifeEnd.Close()
	}()
	life.HandOver(w)
	life.ShutdownLast()
	attach(p.stdin, nil)
	attach(p.stdout, stdout)
	attach(p.stderr, stderr)
	for _, c := range pipes.conns {
		c.AfterClose(w.connClosed)
	}
	return p, nil
}

func attach(stream *reactor.Conn, h reactor.Handler) {
	if stream != nil {
		seam.Inside(stream.Loop()).NeverTell(stream)
		stream.HandOver(h)
	}
}

// Signal sends sig to the child, but not to the child's own children.
// Once the child has been waited for, it returns [os.ErrProcessDone].
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Stdin returns the pipe to the child's standard input, or nil if cmd.Stdin was set. Close it to end the
// input; there is no close timeout, so a slow child still gets everything. Aborting it kills the child.
// It closes by itself when the child exits. Give it a handler to get OnDrain, or to learn of a failed write.
func (p *Process) Stdin() *reactor.Conn { return p.stdin }

// Stdout returns the connection of the child's standard output, or nil if [Start] had no handler for it.
func (p *Process) Stdout() *reactor.Conn { return p.stdout }

// Stderr returns the connection of the child's standard error, or nil if [Start] had no handler for it.
func (p *Process) Stderr() *reactor.Conn { return p.stderr }
