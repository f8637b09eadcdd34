package middleware

import (
	"cmp"
	"hash/maphash"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor/http1"
)

// LimitConfig says how many requests each client may make.
type LimitConfig struct {
	// Requests may be made in each Per, on average. Requests must be set, and Per is a second by default.
	Requests int
	Per      time.Duration

	// Burst is how many may come at once, after a quiet time. Default Requests.
	Burst int

	// Key says which client a request counts for, such as its user or its API key. It runs on the loop.
	// If it is nil or returns "", the key is [http1.Request.ClientIP], or for IPv6 that address's /64 network,
	// since one client has all of that. Behind another proxy, set [http1.Config.TrustedProxies].
	Key func(*http1.Request) string

	// MaxKeys is how many keys are remembered for sure. A key that has been quiet while more others came may be
	// forgotten, and then starts afresh. At most twice as many are kept, in under 40 bytes each, however long they are.
	// Default 131,072.
	MaxKeys int
}

// A Limiter counts each client's requests. Routes and loops that share one share its limit.
type Limiter struct {
	key      func(*http1.Request) string
	interval time.Duration // what one request uses up
	window   time.Duration // what a whole burst uses up
	maxKeys  int
	seed     maphash.Seed
	epoch    time.Time

	// For the hash of each key, these have the time at which it will have its whole burst again. A key moves to recent
	// whenever it is seen, and older is dropped as a whole, so nothing is ever searched for keys to forget.
	mu            sync.Mutex
	recent, older map[uint64]time.Duration
	recentSince   time.Duration
}

// NewLimiter returns a Limiter for [RateLimit]. It panics unless cfg.Requests is positive, or if a field is negative.
func NewLimiter(cfg LimitConfig) *Limiter {
	if cfg.Requests <= 0 || cfg.Per < 0 || cfg.Burst < 0 || cfg.MaxKeys < 0 {
		panic("middleware: a Limiter needs a positive number of Requests, and no negative field")
	}
	interval := max(cmp.Or(cfg.Per, time.Second)/time.Duration(cfg.Requests), 1)
	burst := min(time.Duration(cmp.Or(cfg.Burst, cfg.Requests)), math.MaxInt64/4/interval) // so that no sum overflows
	return &Limiter{
		key: cfg.Key, interval: interval, window: burst * interval, maxKeys: cmp.Or(cfg.MaxKeys, 1<<17),
		seed: maphash.MakeSeed(), epoch: time.Now(), recent: map[uint64]time.Duration{},
	}
}

// RateLimit answers 429, with a Retry-After header, to a client that is over l's limit. Such a request does not count,
// and its body is not waited for. The others go to next.
func RateLimit(next http1.Handler, l *Limiter) http1.Handler {
	return http1.Streaming(func(w *http1.Response, r *http1.Request) {
		wait := l.take(l.hashKey(r))
		if wait <= 0 {
			w.Continue(next)
			return
		}
		w.SetHeader("Retry-After", strconv.FormatFloat(math.Ceil(wait.Seconds()), 'f', 0, 64))
		answer(w, http.StatusTooManyRequests, "too many requests")
	})
}

func (l *Limiter) hashKey(r *http1.Request) uint64 {
	if l.key != nil {
		if key := l.key(r); key != "" {
			return maphash.String(l.seed, key)
		}
	}
	addr := r.ClientIP()
	network, _ := addr.Prefix(min(addr.BitLen(), 64)) // No address is too short for that.
	return maphash.Comparable(l.seed, network)
}

// take counts a request and returns 0, or else returns how long it will be until one is allowed.
func (l *Limiter) take(key uint64) (wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Since(l.epoch)
	fullAt, isRecent := l.recent[key]
	if !isRecent {
		fullAt = l.older[key]
	}
	// After a window, every key that is left in older has its whole burst again.
	if !isRecent && len(l.recent) >= l.maxKeys || now-l.recentSince >= max(l.window, time.Second) {
		l.older, l.recent, l.recentSince = l.recent, map[uint64]time.Duration{}, now
	}
	fullAt = max(fullAt, now)
	wait = max(fullAt+l.interval-l.window-now, 0)
	if wait == 0 {
		fullAt += l.interval
	}
	l.recent[key] = fullAt
	return wait
}
