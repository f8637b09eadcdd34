package http1

import (
	"context"
	"os"
	"sync"
	"time"
)

// An ioDeadline is a deadline of [http.ResponseController]. Any goroutine may set
// it, also while another waits.
type ioDeadline struct {
	mu      sync.Mutex
	at      time.Time
	given   bool // it has been set, if only to none
	changed chan struct{}
}

func (d *ioDeadline) set(at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at, d.given = at, true
	notify(d.changed)
}

func (d *ioDeadline) passed() bool {
	at, _ := d.get()
	return !at.IsZero() && time.Until(at) <= 0
}

func (d *ioDeadline) get() (at time.Time, given bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.at, d.given
}

func (d *ioDeadline) watch() (expired <-chan time.Time, changed <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.changed == nil {
		d.changed = make(chan struct{}, 1)
	}
	if !d.at.IsZero() {
		expired = time.After(time.Until(d.at))
	}
	return expired, d.changed
}

// await waits for a signal, and fails if the deadline passes or ctx ends first.
func (d *ioDeadline) await(ctx context.Context, signal <-chan struct{}) error {
	for {
		expired, changed := d.watch()
		select {
		case <-signal:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-expired:
			return os.ErrDeadlineExceeded
		case <-changed:
		}
	}
}

// handlerTimesBody reports whether an adapted handler has put its own read deadline, or none,
// in the place of BodyTimeout.
func (x *exchange) handlerTimesBody() (given bool) {
	if b, adapted := x.owner.(*bridge); adapted {
		_, given = b.body.deadline.get()
	}
	return given
}
