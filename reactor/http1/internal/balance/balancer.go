// Package balance chooses among a proxy's upstreams. It has the one picture of each: its load, and whether it works.
//
// It knows no loop and no protocol, and sets no timer. The proxy asks a [Request] for an upstream, and tells the
// [Lease] that it gets what came of it. All of it belongs to one goroutine.
package balance

import "time"

// A State says whether an upstream gets new requests, and if not, why.
type State uint8

// The states, from the most welcome to the least.
const (
	Up        State = iota
	Out             // requests have failed, so it gets only a trial now and then
	Unhealthy       // it fails its health check, or has yet to pass one
	Draining        // it is no longer listed, and has requests to finish
	Gone            // it is no longer listed, and has none
)

// An Upstream is one of the servers that a Balancer chooses among. T is what the proxy needs to reach it.
type Upstream[T any] struct {
	Server T

	name   string
	seed   uint64 // the hash of name
	weight int
	listed bool
	load   int     // its leases
	wait   float64 // how long until its turn, in rounds; each request that it gets adds 1/weight
	latest uint64  // the number of its latest lease

	record
}

// Load returns how many requests, streams and upgraded connections the upstream has.
func (u *Upstream[T]) Load() int { return u.load }

// State returns the upstream's state.
func (u *Upstream[T]) State() State {
	switch {
	case !u.listed && u.load == 0:
		return Gone
	case !u.listed:
		return Draining
	case u.unhealthy:
		return Unhealthy
	case u.rest > 0:
		return Out
	}
	return Up
}

// An Entry is an upstream as it is listed.
type Entry[T any] struct {
	Name   string // says which upstream it is, in every list and every process
	Weight int    // at least 1
	Server T      // not used if the balancer has that name already
}

// A Balancer shares requests among upstreams. The zero value has none.
type Balancer[T any] struct {
	// OnChange, which may be nil, is told whenever an upstream's state may have changed, and OnLoad whenever its load
	// has. They must not call the balancer.
	OnChange, OnLoad func(*Upstream[T])
	// Checked says that the upstreams have health checks.
	Checked bool

	listed []*Upstream[T]
	known  map[string]*Upstream[T] // the listed and the draining
	leases uint64                  // how many there have been, which numbers them

	anyErredUntil time.Time // the latest erredUntil of all; zero once that has passed
}

// Upstreams returns those that are listed. The slice must not be changed.
func (b *Balancer[T]) Upstreams() []*Upstream[T] { return b.listed }

// Replace changes the list. An upstream that stays, or comes back while it is draining, keeps its load and its state.
// The weights of a name that is listed twice add up.
func (b *Balancer[T]) Replace(entries []Entry[T]) {
	if b.known == nil {
		b.known = map[string]*Upstream[T]{}
	}
	// While others can serve, a newcomer has to pass its check first.
	mustProve := false
	for _, e := range entries {
		if u := b.known[e.Name]; u != nil && u.State() == Up {
			mustProve = b.Checked
		}
	}
	former := b.listed
	for _, u := range former {
		u.listed = false
	}
	b.listed = make([]*Upstream[T], 0, len(entries))
	for _, e := range entries {
		u := b.known[e.Name]
		if u == nil {
			u = &Upstream[T]{Server: e.Server, name: e.Name, seed: hash(e.Name), record: record{unhealthy: mustProve}}
			b.known[e.Name] = u
		}
		if !u.listed {
			u.listed, u.weight = true, 0
			b.listed = append(b.listed, u)
		}
		u.weight += e.Weight
	}
	for _, u := range b.listed {
		b.changed(u)
	}
	for _, u := range former {
		if !u.listed {
			b.changed(u)
		}
	}
}

func (b *Balancer[T]) changed(u *Upstream[T]) {
	if u.State() == Gone {
		delete(b.known, u.name)
	}
	if b.OnChange != nil {
		b.OnChange(u)
	}
}

func (b *Balancer[T]) addLoad(u *Upstream[T], change int) {
	u.load += change
	if b.OnLoad != nil {
		b.OnLoad(u)
	}
}

// anotherIsUp reports whether the requests would have somewhere to go without u.
func (b *Balancer[T]) anotherIsUp(u *Upstream[T]) bool {
	for _, other := range b.listed {
		if other != u && other.State() == Up {
			return true
		}
	}
	return false
}
