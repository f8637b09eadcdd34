package process

import (
	"cmp"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// reapPatience is how long a loop that is ending waits for a child that it has killed.
const reapPatience = 250 * time.Millisecond

// A Process is a child that [Start] has started. Its methods may be called from any goroutine,
// but the connections that they return belong to the loop's.
type Process struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *reactor.Conn
}

// Start starts cmd, and gives its standard output and standard error to those handlers. A nil handler leaves
// that stream as cmd has it. A handler gets no OnShutdown, since its stream ends with the child.
// The child keeps the loop alive.
//
// exit, which may be nil, gets what cmd.Wait gives, once the child has ended and its streams have closed.
// Do not call cmd.Wait yourself. If the program cannot start, that is Start's error, and nothing is called.
func Start(l *reactor.Loop, cmd *exec.Cmd, stdout, stderr reactor.Handler, exit func(error)) (*Process, error) {
	l.CheckGoroutine("process.Start")
	p, pipes := &Process{cmd: cmd}, &plumbing{loop: l}
	defer pipes.closeChildEnds()
	life, lifeEnd := pipes.open(fromChild)
	if cmd.Stdin == nil {
		p.stdin = pipes.input(&cmd.Stdin)
	}
	if stdout != nil {
		p.stdout = pipes.output("Stdout", &cmd.Stdout)
	}
	if stderr != nil {
		p.stderr = pipes.output("Stderr", &cmd.Stderr)
	}
	if pipes.err == nil {
		pipes.err = cmd.Start()
	}
	if pipes.err != nil {
		pipes.abort()
		_ = lifeEnd.Close() // it may be nil
		return nil, pipes.err
	}

	w := &watcher{Process: p, loop: l, waited: make(chan error, 1), exit: exit, open: len(pipes.conns)}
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

// Signal sends sig to the child. Once that has been waited for, it returns [os.ErrProcessDone].
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Stdin returns the pipe to the child's standard input, or nil if cmd.Stdin was set. Close it to end the
// input. It closes by itself when the child exits. Give it a handler to get OnDrain, or a failure to write.
func (p *Process) Stdin() *reactor.Conn { return p.stdin }

// Stdout returns the connection of the child's standard output, or nil if [Start] had no handler for it.
func (p *Process) Stdout() *reactor.Conn { return p.stdout }

// Stderr is as [Process.Stdout], for standard error.
func (p *Process) Stderr() *reactor.Conn { return p.stderr }

// A watcher handles a pipe on which nothing is sent, and which ends when the child has been waited for.
// That connection stands for the child: it keeps the loop alive, holds a shutdown, and is cut off at the last.
type watcher struct {
	reactor.BaseHandler
	*Process
	loop   *reactor.Loop
	waited chan error // gets the result of cmd.Wait
	result error
	exit   func(error)
	open   int // connections that exit waits for
}

func (w *watcher) OnShutdown(*reactor.Conn) {
	if w.stdin != nil {
		_ = w.stdin.Close() // the user may have done so
	}
	_ = w.Signal(syscall.SIGTERM) // the child may have ended
}

func (w *watcher) OnClose(_ *reactor.Conn, cutOff error) {
	if cutOff != nil {
		_ = w.cmd.Process.Kill() // the child may have ended
	}
	// Wait can outlast the child, if it copies to a writer of cmd's from a pipe that a grandchild holds.
	select {
	case w.result = <-w.waited:
	case <-time.After(reapPatience):
		w.result = cmp.Or(cutOff, reactor.ErrAborted)
	}
	switch {
	case w.stdin == nil:
	case w.stdin.Queued() > 0:
		w.stdin.Abort(syscall.EPIPE)
	default:
		_ = w.stdin.Close() // the user may have done so
	}
}

func (w *watcher) connClosed() {
	if w.open--; w.open == 0 && w.exit != nil {
		reactor.Attribute(w.loop, w.exit)
		w.exit(w.result)
	}
}
