package http1

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"
)

// restTime is how long an upstream that has failed is left out.
const restTime = 2 * time.Second

// An upstream is one of the servers behind a proxy.
type upstream struct {
	name   string // for errors
	origin *origin
	host   string // its own Host header
	base   string // goes before each target; it has no slash at its end

	inFlight  int
	restUntil time.Time // zero unless it has failed since its last reply
}

func parseUpstream(text string) (_ *upstream, at endpoint, _ error) {
	text = strings.TrimSpace(text)
	if scheme, path, _ := strings.Cut(text, ":"); strings.EqualFold(scheme, "unix") {
		if path = strings.TrimPrefix(path, "//"); path == "" {
			return nil, at, errors.New("the socket has no path")
		}
		return &upstream{name: text, host: "localhost"}, endpoint{network: "unix", addr: path}, nil
	}
	if !strings.Contains(text, "://") {
		return nil, at, errors.New("the URL must begin with unix:, http:// or https://")
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, at, parseFault(err)
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, at, errors.New("the URL must have no user, query or fragment")
	}
	at, err = endpointOf(u)
	return &upstream{name: text, host: hostOf(u), base: strings.TrimSuffix(u.EscapedPath(), "/")}, at, err
}

func (u *upstream) resting() bool { return !u.restUntil.IsZero() && time.Until(u.restUntil) > 0 }

func (u *upstream) rest(d time.Duration) { u.restUntil = time.Now().Add(d) }

// A balancer shares requests among upstreams.
type balancer struct {
	all  []*upstream
	next int // where the search begins, so that equals take turns
}

// pick returns the least busy upstream that has not been tried, or nil. One that is resting is the
// last resort, and not out of the question: when all have failed, the first to return serves at once.
func (b *balancer) pick(tried []*upstream) *upstream {
	var best *upstream
	bestResting, at := false, b.next
	for range b.all {
		u := b.all[at]
		if at++; at == len(b.all) {
			at = 0
		}
		if slices.Contains(tried, u) {
			continue
		}
		if resting := u.resting(); best == nil || bestResting && !resting || resting == bestResting && u.inFlight < best.inFlight {
			best, bestResting, b.next = u, resting, at
		}
	}
	return best
}
