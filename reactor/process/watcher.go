package process

import (
	"cmp"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// reapPatience is how long a loop that is ending waits for a child that it has killed.
const reapPatience = 250 * time.Millisecond

// A watcher handles a pipe on which nothing is sent, and which ends when the child has been waited for.
// That connection stands for the child: it keeps the loop alive, delays a shutdown, and is cut off when that ends.
type watcher struct {
	reactor.BaseHandler
	*Process
	loop     *reactor.Loop
	input    seam.PipeGuard            // of stdin, if there is one
	waited   chan error                // gets the result of cmd.Wait
	canceled atomic.Pointer[time.Time] // when the command's context ended
	delay    *reactor.Timer            // for cmd.WaitDelay
	result   error
	exit     func(error)
	open     int // connections that exit waits for
}

// noteCancel must come before cmd.Start. A command does not show its context, so Cancel is the only sign of its end.
func (w *watcher) noteCancel() {
	if cancel := w.cmd.Cancel; cancel != nil {
		w.cmd.Cancel = func() error {
			w.canceled.Store(new(time.Now()))
			return cancel()
		}
	}
}

// wasGivenInput reports whether the program has written to stdin. Only the program then knows where the input ends.
func (w *watcher) wasGivenInput() bool { return w.input.Written() || w.stdin.Queued() > 0 }

func (w *watcher) OnShutdown(*reactor.Conn) {
	_ = w.Signal(syscall.SIGTERM) // The child may have ended.
	if w.stdin != nil && !w.wasGivenInput() {
		_ = w.stdin.Close() // The user may have done so.
	}
}

func (w *watcher) OnClose(_ *reactor.Conn, cutOff error) {
	if cutOff != nil {
		kill(w.cmd)
	}
	// Wait can outlast the child, if it copies to a writer of cmd's from a pipe that a grandchild holds.
	select {
	case w.result = <-w.waited:
	case <-time.After(reapPatience):
		w.result = cmp.Or(cutOff, reactor.ErrAborted)
	}
	if w.stdin != nil {
		w.closeInput()
	}
	if delay := w.cmd.WaitDelay; delay > 0 {
		if at := w.canceled.Load(); at != nil {
			delay -= time.Since(*at)
		}
		w.delay = w.loop.SetTimeout(delay, w.abortOutput)
	}
}

// closeInput follows the child's exit. A grandchild may still be reading, and the abort then kills it.
func (w *watcher) closeInput() {
	if w.stdin.Queued() > 0 || !w.stdin.Closed() && w.input.ReaderExpectsMore() && (w.wasGivenInput() || w.result != nil) {
		w.stdin.Abort(syscall.EPIPE)
		return
	}
	_ = w.stdin.Close() // The user may have done so.
}

func (w *watcher) abortOutput() {
	for _, stream := range []*reactor.Conn{w.stdout, w.stderr} {
		if stream != nil && !stream.Closed() {
			stream.Abort(exec.ErrWaitDelay)
			w.result = cmp.Or(w.result, exec.ErrWaitDelay)
		}
	}
}

func (w *watcher) connClosed() {
	w.open--
	if w.open > 0 {
		return
	}
	if w.delay != nil {
		w.delay.Stop()
	}
	if w.exit != nil {
		reactor.Attribute(w.loop, w.exit)
		w.exit(w.result)
	}
}
