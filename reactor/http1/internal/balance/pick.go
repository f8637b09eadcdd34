package balance

import (
	"math"
	"slices"
	"time"
)

// MaxTries is how many upstreams one request may try.
const MaxTries = 8

// A Request is one request's search for an upstream. The zero value has no key, and has tried none.
type Request[T any] struct {
	// Key, unless it is empty, keeps the requests that have it with one upstream.
	Key string
	// Repeatable says that the request could go to another upstream after one has acted on it.
	Repeatable bool

	tried [MaxTries]*Upstream[T]
	tries int
}

func (r *Request[T]) hasTried(u *Upstream[T]) bool { return slices.Contains(r.tried[:r.tries], u) }

// HasNext reports whether Pick would find an upstream for r.
func (b *Balancer[T]) HasNext(r *Request[T]) bool { return b.hasNext(r, Unhealthy) }

// HasNextUp reports whether it would find one that is believed to work.
func (b *Balancer[T]) HasNextUp(r *Request[T]) bool { return b.hasNext(r, Up) }

func (b *Balancer[T]) hasNext(r *Request[T], worst State) bool {
	for _, u := range b.listed {
		if u.State() <= worst && !r.hasTried(u) {
			return r.tries < MaxTries
		}
	}
	return false
}

// Pick chooses an upstream that r has not tried. HasNext must be true. The lease must be released.
//
// Those that are out or unhealthy are the last resort, and not out of the question. So when all have failed,
// the first to return serves at once.
func (b *Balancer[T]) Pick(r *Request[T]) Lease[T] {
	s := search[T]{request: r, checked: b.Checked}
	var u *Upstream[T]
	if r.Key != "" {
		u = s.byKey(b.listed)
	} else {
		u = s.byLoad(b.listed, b.floor(&s))
		b.takeTurn(u)
	}
	b.leases++
	trial := u.State() == Out && s.standing(u) == Up
	if trial {
		u.beginTrial(b.leases, s.now())
	}
	r.tried[r.tries] = u
	r.tries++
	u.latest = b.leases
	b.addLoad(u, 1)
	return Lease[T]{balancer: b, upstream: u, number: b.leases, period: u.period, trial: trial}
}

// A search is one look at all the upstreams. It reads the clock only if some have failed.
type search[T any] struct {
	request *Request[T]
	checked bool
	at      time.Time
}

func (s *search[T]) now() time.Time {
	if s.at.IsZero() {
		s.at = time.Now()
	}
	return s.at
}

// standing returns u's state as far as this request goes: Up if it may be u's trial, and Gone if it has tried u.
func (s *search[T]) standing(u *Upstream[T]) State {
	state := u.State()
	switch {
	case s.request.hasTried(u):
		return Gone
	case state == Out && u.dueForTrial(s.now(), s.request.Repeatable, s.checked):
		return Up
	}
	return state
}

func (s *search[T]) hasErred(u *Upstream[T]) bool {
	return !u.erredUntil.IsZero() && s.now().Before(u.erredUntil)
}

func (u *Upstream[T]) burden() float64 { return float64(u.load) / float64(u.weight) }

// floor returns the least burden that an upstream with recent errors is taken to have: the lightest among the others.
// An error is quick, so such an upstream looks idle, and would otherwise attract more than its share.
func (b *Balancer[T]) floor(s *search[T]) float64 {
	if b.anyErredUntil.IsZero() {
		return 0
	}
	if !s.now().Before(b.anyErredUntil) {
		b.anyErredUntil = time.Time{}
		return 0
	}
	lightest := math.Inf(1)
	for _, u := range b.listed {
		if u.State() == Up && !s.hasErred(u) {
			lightest = min(lightest, u.burden())
		}
	}
	if math.IsInf(lightest, 1) {
		return 0
	}
	return lightest
}

// byLoad returns the upstream with the least load for its weight. Equals take turns.
func (s *search[T]) byLoad(all []*Upstream[T], floor float64) (best *Upstream[T]) {
	bestStanding, least := Gone, 0.0
	for _, u := range all {
		standing, burden := s.standing(u), u.burden()
		if standing == Gone || standing > bestStanding {
			continue
		}
		if burden < floor && s.hasErred(u) {
			burden = floor
		}
		if standing < bestStanding || burden < least || burden == least && u.comesBefore(best) {
			best, bestStanding, least = u, standing, burden
		}
	}
	return best
}

func (u *Upstream[T]) comesBefore(other *Upstream[T]) bool {
	return u.wait < other.wait || u.wait == other.wait && u.latest < other.latest
}

// takeTurn moves on to u's turn. Those that were passed over are next, but save up no turns.
func (b *Balancer[T]) takeTurn(u *Upstream[T]) {
	if passed := u.wait; passed > 0 {
		for _, other := range b.listed {
			other.wait = max(other.wait-passed, 0)
		}
	}
	u.wait = 1 / float64(u.weight)
}

// byKey is rendezvous hashing. Each upstream draws a score from the key and its own name, and the highest wins.
// So a change in the list moves only the keys that the changed upstream wins or had won.
func (s *search[T]) byKey(all []*Upstream[T]) (best *Upstream[T]) {
	key, bestStanding, highest := hash(s.request.Key), Gone, 0.0
	for _, u := range all {
		standing := s.standing(u)
		if standing == Gone || standing > bestStanding {
			continue
		}
		// With a draw from 0 to 1, this score makes the chance to win proportional to the weight.
		draw := (float64(mix(key^u.seed)>>12) + 0.5) / (1 << 52)
		score := float64(u.weight) / -math.Log(draw)
		if standing < bestStanding || score > highest {
			best, bestStanding, highest = u, standing, score
		}
	}
	return best
}

// hash is FNV-1a. It has no random seed, since all loops and processes must agree on where a key belongs.
func hash(text string) uint64 {
	h := uint64(14695981039346656037)
	for i := range len(text) {
		h = (h ^ uint64(text[i])) * 1099511628211
	}
	return mix(h)
}

// mix makes each bit of the result depend on all the bits of h, as the last step of SplitMix64 does.
func mix(h uint64) uint64 {
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}
