package reactortest

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/evloop/evloop/poller"
)

// Virtual time stands still while anything runs, so a loop that never sleeps would never
// reach a timer. After freeSpins fruitless polls in a row, each further one takes spinCost.
const (
	freeSpins = 1000
	spinCost  = 100 * time.Microsecond
)

var errNotSimulated = fmt.Errorf("reactortest has no real descriptors: %w", errors.ErrUnsupported)

// A driver is the kernel of one loop. It implements seam.Driver.
type driver struct {
	net  *network
	host host
	luck luck

	files      []*file // by descriptor; nil if free
	lowestFree int     // no descriptor below it is free
	candidates []*file // those that may be ready, in the order in which they are reported

	changed sync.Cond
	woken   bool
	closed  bool
	spins   int // the loop's own; needs no lock

	goroutines atomic.Int64 // that have not returned
	started    int64
	lastStart  time.Time
}

// A pollable is a *socket, a listener's *share or a *packetSocket.
type pollable interface {
	ready() poller.Ready
	hungUp() bool
}

// A file is an open descriptor.
type file struct {
	pollable
	registered bool
	token      poller.Token
	interest   poller.Interest
	spent      bool // it has no interest, and its hang-up has been reported
	candidate  bool
}

func (n *network) newDriver(ownSlot bool) *driver {
	n.Lock()
	defer n.Unlock()
	n.loops++
	d := &driver{net: n, host: host{id: n.loops, slot: loopSlot}}
	if ownSlot {
		d.host.slot = firstMemberSlot + slot(n.loops)%memberSlots
	}
	d.luck = n.newLuck(d.host.newSocketID())
	d.changed.L = n
	return d
}

// open gives p the lowest free descriptor, as a kernel does, so that numbers are soon reused.
func (d *driver) open(p pollable) (fd int, changed func()) {
	for fd = d.lowestFree; fd < len(d.files) && d.files[fd] != nil; {
		fd++
	}
	if fd == len(d.files) {
		d.files = append(d.files, nil)
	}
	f := &file{pollable: p}
	d.files[fd], d.lowestFree = f, fd+1
	return fd, func() { d.consider(f) }
}

func (d *driver) free(fd int) {
	d.files[fd].registered = false
	d.files[fd], d.lowestFree = nil, min(d.lowestFree, fd)
}

func (d *driver) openFiles() (open int) {
	d.net.Lock()
	defer d.net.Unlock()
	for _, f := range d.files {
		if f != nil {
			open++
		}
	}
	return open
}

func (d *driver) consider(f *file) {
	if !f.candidate && f.report() != 0 {
		f.candidate = true
		d.candidates = append(d.candidates, f)
		d.changed.Signal()
	}
}

// report follows epoll, where a hang-up cannot be masked.
func (f *file) report() (r poller.Ready) {
	if !f.registered || f.spent {
		return 0
	}
	if f.hungUp() {
		return f.ready()
	}
	if f.interest&poller.Read != 0 {
		r |= poller.Readable
	}
	if f.interest&poller.Write != 0 {
		r |= poller.Writable
	}
	return r & f.ready()
}

func (d *driver) Add(fd int, t poller.Token, i poller.Interest) error {
	d.net.Lock()
	defer d.net.Unlock()
	// A loop registers each of its sockets as soon as it has it. Anything else is from Watch.
	if fd < 0 || fd >= len(d.files) || d.files[fd] == nil || d.files[fd].registered {
		return errNotSimulated
	}
	d.register(d.files[fd], t, i)
	return nil
}

func (d *driver) Modify(fd int, t poller.Token, i poller.Interest) error {
	d.net.Lock()
	defer d.net.Unlock()
	if !d.files[fd].registered {
		return syscall.ENOENT
	}
	d.register(d.files[fd], t, i)
	return nil
}

func (d *driver) register(f *file, t poller.Token, i poller.Interest) {
	f.registered, f.token, f.interest, f.spent = true, t, i, false
	d.consider(f)
}

func (d *driver) Remove(fd int) error {
	d.net.Lock()
	defer d.net.Unlock()
	if !d.files[fd].registered {
		return syscall.ENOENT
	}
	d.files[fd].registered = false
	return nil
}

func (d *driver) Poll(events []poller.Event) (int, error) { return d.Wait(events, time.Now()) }

func (d *driver) Wait(events []poller.Event, deadline time.Time) (int, error) {
	if own := d.host.slot; own != loopSlot && d.luck.rand != nil {
		// Loops start together, and may have the same timers. Each waits for its slot, to take turns.
		time.Sleep(time.Until(own.notBefore(time.Now())))
		if !deadline.IsZero() {
			deadline = own.notBefore(deadline)
		}
	}
	if d.spins >= freeSpins && passed(deadline) {
		time.Sleep(spinCost)
	}
	d.net.Lock()
	defer d.net.Unlock()
	d.spins++
	n := d.collect(events)
	for ; n == 0 && !d.woken && !passed(deadline); n = d.collect(events) {
		d.spins = 0
		waitUntil(&d.changed, deadline)
	}
	if n > 0 {
		d.spins = 0
	}
	d.woken = false
	return n, nil
}

// collect moves each file that it reports to the back, so that all get their turn.
func (d *driver) collect(events []poller.Event) (n int) {
	for left := len(d.candidates); left > 0 && n < len(events); left-- {
		f := d.candidates[0]
		d.candidates = d.candidates[1:]
		f.candidate = false
		if r := f.report(); r != 0 {
			events[n] = poller.Event{Token: f.token, Ready: r}
			n++
			f.spent = f.interest == 0
			d.consider(f)
		}
	}
	return n
}

// Wake travels like a packet, so that with faults its caller has finished before the loop goes on.
func (d *driver) Wake() error {
	d.net.Lock()
	defer d.net.Unlock()
	if d.closed {
		return poller.ErrClosed
	}
	d.net.schedule(time.Now(), d.host.slot, 0, func() {
		d.woken = true
		d.changed.Signal()
	})
	return nil
}

func (d *driver) Close() error {
	d.net.Lock()
	defer d.net.Unlock()
	d.closed = true
	return nil
}

// Go starts goroutines in order and, with faults, each in a slot of its own.
func (d *driver) Go(fn func()) {
	d.net.Lock()
	defer d.net.Unlock()
	if d.net.faults != nil {
		if earliest := time.Now().Add(d.luck.upTo(jitter)); earliest.After(d.lastStart) {
			d.lastStart = earliest
		}
		d.lastStart = (firstGoroutineSlot + slot(d.started)%goroutineSlots).after(d.lastStart)
		d.started++
	}
	start := d.lastStart
	d.goroutines.Add(1)
	go func() {
		defer d.goroutines.Add(-1)
		time.Sleep(time.Until(start))
		fn()
	}()
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

// waitUntil is c.Wait with a deadline. The zero time means none.
func waitUntil(c *sync.Cond, deadline time.Time) {
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), func() {
			c.L.Lock()
			defer c.L.Unlock()
			c.Broadcast()
		}).Stop()
	}
	c.Wait()
}
