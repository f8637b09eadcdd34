package poller

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// A Token is the caller's name for a registered descriptor. Events carry it back unchanged.
type Token uint64

// MaxToken is the largest usable Token. The poller keeps the ones above it for itself.
const MaxToken Token = math.MaxUint64 - 16

// Interest is the set of conditions to report for a descriptor.
//
// With the empty set the descriptor stays registered and quiet, except that a connection's
// failure, such as a reset, is still reported, once. On Linux so is a hang-up.
type Interest uint8

// The conditions to ask for. Combine them with |.
const (
	Read Interest = 1 << iota
	Write
)

// Ready is the set of conditions that hold for a descriptor. It is a hint:
// a read or write may still give EAGAIN.
type Ready uint8

// The conditions that are reported. Test them with &.
const (
	// Readable means that a read would return data, the end of the input, or an error.
	Readable Ready = 1 << iota
	// Writable means that a write would make progress or return an error.
	Writable
	// Failed means that the descriptor has an error to collect. It comes with
	// Readable and Writable, and data may still be waiting in front of the error.
	Failed
)

// An Event reports one ready descriptor.
type Event struct {
	Token Token
	Ready Ready
}

var (
	// ErrClosed is returned by every method after Close.
	ErrClosed = errors.New("poller: closed")

	errReservedToken = errors.New("poller: token is above MaxToken")
	errNoRoom        = errors.New("poller: the event slice is empty")
)

// A Poller reports which descriptors are ready, level-triggered. Wake may be called from
// any goroutine; all other methods belong to one goroutine at a time.
type Poller struct {
	backend backend

	waking atomic.Bool // a wake-up is on its way, so further ones can be dropped

	closeMu sync.RWMutex // keeps Wake off a descriptor that Close is freeing
	closed  bool         // written under closeMu
}

// New returns a Poller that watches nothing yet.
func New() (*Poller, error) {
	p := new(Poller)
	if err := p.backend.open(); err != nil {
		return nil, err
	}
	return p, nil
}

// Add registers fd, which stays the caller's and must be removed before it is closed.
// A descriptor that is registered already gives EEXIST; a regular file or directory, EPERM.
// On Windows fd is a socket's handle, and anything else gives [errors.ErrUnsupported].
func (p *Poller) Add(fd int, t Token, i Interest) error {
	if err := p.checkChange(t); err != nil {
		return err
	}
	return p.backend.add(fd, t, i)
}

// Modify replaces the token and interest of fd. One that is not registered gives ENOENT.
func (p *Poller) Modify(fd int, t Token, i Interest) error {
	if err := p.checkChange(t); err != nil {
		return err
	}
	return p.backend.modify(fd, t, i)
}

// Remove forgets fd. Events that were returned earlier are not withdrawn, so a caller that
// closes descriptors in the middle of a batch should put a generation in its tokens.
func (p *Poller) Remove(fd int) error {
	if p.closed {
		return ErrClosed
	}
	return p.backend.remove(fd)
}

func (p *Poller) checkChange(t Token) error {
	switch {
	case p.closed:
		return ErrClosed
	case t > MaxToken:
		return errReservedToken
	}
	return nil
}

// Poll fills events with what is ready now, one for each descriptor, and returns how many.
// It never blocks. Descriptors that do not fit come first in the next call.
func (p *Poller) Poll(events []Event) (int, error) {
	if err := p.checkPoll(events); err != nil {
		return 0, err
	}
	return p.finishPoll(p.backend.poll(events))
}

// Wait is like Poll, but sleeps until there is an event, a Wake, or the deadline has passed,
// and never returns for another reason. The zero deadline means no deadline.
func (p *Poller) Wait(events []Event, deadline time.Time) (int, error) {
	if err := p.checkPoll(events); err != nil {
		return 0, err
	}
	return p.finishPoll(p.backend.wait(events, deadline))
}

func (p *Poller) checkPoll(events []Event) error {
	switch {
	case p.closed:
		return ErrClosed
	case len(events) == 0:
		return errNoRoom
	}
	return nil
}

func (p *Poller) finishPoll(n int, woken bool, err error) (int, error) {
	if woken {
		p.waking.Store(false)
	}
	return n, err
}

// Wake ends the Wait in progress, or else is used up by the next Wait or Poll. Wake-ups that
// overlap merge into one, so look for the work that they announce after the call returns.
func (p *Poller) Wake() error {
	p.closeMu.RLock()
	defer p.closeMu.RUnlock()
	if p.closed {
		return ErrClosed
	}
	if p.waking.Swap(true) {
		return nil
	}
	err := p.backend.wake()
	if err != nil {
		p.waking.Store(false)
	}
	return err
}

// Close frees the poller's own descriptors, and leaves the registered ones open.
func (p *Poller) Close() error {
	p.closeMu.Lock()
	defer p.closeMu.Unlock()
	if p.closed {
		return ErrClosed
	}
	p.closed = true
	return p.backend.close()
}
