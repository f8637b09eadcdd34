package middleware

import (
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor/http1"
)

func TestRateLimitAllowsABurstAndThenTheRate(t *testing.T) {
	onBothProtocols(t, func(r *rig) {
		r.serve(RateLimit(saying("ok"), NewLimiter(LimitConfig{Requests: 6, Per: time.Minute, Burst: 2})), nil)
		expect := func(waits ...string) {
			for _, wait := range waits {
				got := r.get("/")
				assert.Equal(r, wait, got.Get("Retry-After"))
				assert.Equal(r, wait != "", got.status == http.StatusTooManyRequests)
			}
		}
		expect("", "", "10", "10")
		pass(9500 * time.Millisecond)
		expect("1")
		pass(500 * time.Millisecond)
		expect("", "10")
		pass(time.Minute)
		expect("", "", "10")
	})
}

func TestRateLimitCountsByKeyOrElseByNetwork(t *testing.T) {
	onBothProtocols(t, func(r *rig) {
		limiter := NewLimiter(LimitConfig{Requests: 1, Key: func(r *http1.Request) string { return r.Header("X-Key") }})
		r.serve(RateLimit(saying("ok"), limiter), &http1.Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
		for _, step := range []struct {
			header  string
			allowed bool
		}{
			{"X-Key: a", true}, {"X-Key: b", true}, {"X-Key: a", false},
			{"X-Forwarded-For: 192.0.2.1", true}, {"X-Forwarded-For: 192.0.2.2", true}, {"X-Forwarded-For: ::ffff:192.0.2.1", false},
			{"X-Forwarded-For: 2001:db8::1", true}, {"X-Forwarded-For: 2001:db8::2", false}, {"X-Forwarded-For: 2001:db8:0:1::1", true},
		} {
			assert.Equal(r, step.allowed, r.get("/", step.header).status == http.StatusOK, step.header)
		}
	})
}

func TestLimiterStaysSmallAndRemembersAClientThatKeepsTrying(t *testing.T) {
	assert.Panics(t, func() { NewLimiter(LimitConfig{}) })
	synctest.Test(t, func(t *testing.T) {
		const persistent = 0
		l := NewLimiter(LimitConfig{Requests: 1, Per: time.Hour, MaxKeys: 100})
		assert.Zero(t, l.take(persistent))
		for key := uint64(1); key < 5000; key++ {
			assert.Zero(t, l.take(key), "a newcomer was kept out")
			if key%100 == 0 {
				assert.Positive(t, l.take(persistent))
			}
			assert.LessOrEqual(t, len(l.recent)+len(l.older), 200)
		}
		for range 2 {
			time.Sleep(time.Hour)
			assert.Zero(t, l.take(persistent))
		}
		assert.Equal(t, 2, len(l.recent)+len(l.older), "keys that are no longer limited are kept")
	})
}
