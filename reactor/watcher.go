package reactor

import (
	"fmt"
	"math"
	"os"
	"reflect"
	"syscall"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// A Watcher calls back when a descriptor is ready.
type Watcher struct {
	loop     *Loop
	fn       func(poller.Ready) // nil once stopped
	fd       int
	interest poller.Interest
	unref    bool
}

// Watch calls fn in every poll phase in which fd is ready for something in i. It takes whatever the
// kernel can poll, such as a pipe, a terminal or an inotify handle, but no regular file. It keeps the loop alive.
//
// fd stays the caller's: make it non-blocking, and stop the Watcher before closing it. Readiness is
// level-triggered and only a hint, so expect EAGAIN, and stop at the end of the input, which stays
// readable. If fn panics the Watcher is stopped, since it would panic again in every turn.
func (l *Loop) Watch(fd int, i poller.Interest, fn func(poller.Ready)) (*Watcher, error) {
	l.check("Loop.Watch")
	mustBeFunc("Loop.Watch", fn == nil)
	w := &Watcher{loop: l, fn: fn, fd: fd, interest: i}
	var err error
	switch {
	case l.closed:
		err = ErrClosed
	case fd < 0 || fd > math.MaxInt32:
		err = syscall.EBADF
	default:
		err = l.sources.Add(fd, w, i)
	}
	if err != nil {
		return nil, fmt.Errorf("watch descriptor %d: %w", fd, err)
	}
	w.count(1)
	return w, nil
}

// SetInterest changes what is reported. With no interest the Watcher is quiet,
// but still keeps the loop alive. After [Watcher.Stop] it returns [os.ErrClosed].
func (w *Watcher) SetInterest(i poller.Interest) error {
	w.loop.check("Watcher.SetInterest")
	if !w.registered() {
		return os.ErrClosed
	}
	if i == w.interest {
		return nil
	}
	if err := w.loop.sources.SetInterest(w.fd, i); err != nil {
		return err
	}
	w.interest = i
	return nil
}

// Stop ends the callbacks, also for readiness that has been seen already, and leaves
// the descriptor open. Calling it again does nothing.
func (w *Watcher) Stop() {
	w.loop.check("Watcher.Stop")
	w.stop()
}

// Ref undoes [Watcher.Unref].
func (w *Watcher) Ref() { w.setUnref("Watcher.Ref", false) }

// Unref keeps the Watcher from holding the loop alive. It still calls back while something else does.
func (w *Watcher) Unref() { w.setUnref("Watcher.Unref", true) }

func (w *Watcher) setUnref(method string, unref bool) {
	w.loop.check(method)
	if w.fn != nil {
		w.loop.referenced.watchers += change(!w.unref, !unref)
	}
	w.unref = unref
}

// registered is also false if the user closed the descriptor too soon and its number has a new owner.
func (w *Watcher) registered() bool { return w.loop.sources.Get(w.fd) == source(w) }

func (w *Watcher) stop() {
	if w.registered() {
		w.loop.sources.Remove(w.fd)
	}
	if w.fn != nil {
		w.fn = nil
		w.count(-1)
	}
}

func (w *Watcher) count(delta int) {
	w.loop.stats.watchers.Add(int64(delta))
	if !w.unref {
		w.loop.referenced.watchers += delta
	}
}

func (w *Watcher) ready(r poller.Ready) {
	// The interest may have changed since the poll, and a hang-up reports both directions.
	if w.interest&poller.Read == 0 {
		r &^= poller.Readable
	}
	if w.interest&poller.Write == 0 {
		r &^= poller.Writable
	}
	if r&(poller.Readable|poller.Writable) != 0 {
		w.call(r)
		w.loop.runTicks()
	}
}

func (w *Watcher) call(r poller.Ready) {
	w.loop.enter(seam.Watch, seam.Unqueued, reflect.ValueOf(w.fn))
	defer w.loop.leave()
	returned := false
	defer func() {
		if !returned {
			w.stop()
		}
	}()
	w.fn(r)
	returned = true
}
