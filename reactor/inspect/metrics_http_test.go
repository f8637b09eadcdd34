package inspect

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor/internal/httpstats"
	"github.com/evloop/evloop/reactor/reactortest"
)

func TestRequestsAndUpstreamsAreShownForEachLoop(t *testing.T) {
	atBothLevels(t, func(t *testing.T, cfg Config) {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, cfg)
			first, second := httpstats.Of(b.Loop), httpstats.Of(reactortest.New(t, b.in.Option()))
			first.Record("GET /a/{id}", 200, 2*ms)
			first.Record("GET /a/{id}", 503, 2*time.Second)
			second.Record("", 0, ms)
			upstream := second.AddUpstream("a:80")
			upstream.SetLoad(3)
			upstream.CountFailure()
			upstream.SetState(httpstats.Out)

			assert.Subset(t, metrics(t, b.in), map[string]float64{
				`http_requests_total{loop="0",route="GET /a/{id}",class="2xx"}`:                 1,
				`http_requests_total{loop="0",route="GET /a/{id}",class="4xx"}`:                 0,
				`http_requests_total{loop="0",route="GET /a/{id}",class="5xx"}`:                 1,
				`http_requests_total{loop="1",route="",class="none"}`:                           1,
				`http_request_duration_seconds_bucket{loop="0",route="GET /a/{id}",le="0.001"}`: 0,
				`http_request_duration_seconds_bucket{loop="0",route="GET /a/{id}",le="1"}`:     1,
				`http_request_duration_seconds_bucket{loop="0",route="GET /a/{id}",le="+Inf"}`:  2,
				`http_request_duration_seconds_count{loop="0",route="GET /a/{id}"}`:             2,
				`http_request_duration_seconds_sum{loop="0",route="GET /a/{id}"}`:               2.002,
				`upstream_state{loop="1",upstream="a:80",state="up"}`:                           0,
				`upstream_state{loop="1",upstream="a:80",state="out"}`:                          1,
				`upstream_load{loop="1",upstream="a:80"}`:                                       3,
				`upstream_failures_total{loop="1",upstream="a:80"}`:                             1,
			})
			assert.Equal(t, first.Routes(), live(t, b.in).HTTP.Routes)
			assert.Equal(t, second.Upstreams(), getJSON[liveView](t, b.in, "/live.json?loop=1").Loop.HTTP.Upstreams)

			upstream.Remove()
			assert.NotContains(t, get(t, b.in, "/metrics"), "a:80")
		})
	})
}

func TestLabelsAreEscaped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		httpstats.Of(b.Loop).Record("/\"é\\\n\xff", 200, ms)
		httpstats.Of(b.Loop).Record("/\"é\\\n\xfe", 200, ms)
		assert.Subset(t, metrics(t, b.in), map[string]float64{`http_requests_total{loop="0",route="/\"é\\\n�",class="2xx"}`: 2})
	})
}

func TestEveryInspectorOfALoopSeesItsRequestsAndAWatchdogAsksForNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Nil(t, httpstats.Of(reactortest.New(t, Watchdog(0, nil))))
		other := New(nil)
		b := newBench(t, Config{}, Watchdog(0, nil), other.Option())
		httpstats.Of(b.Loop).Record("/", 200, ms)
		assert.Len(t, live(t, b.in).HTTP.Routes, 1)
		assert.Len(t, live(t, other).HTTP.Routes, 1)
	})
}

func TestThePageAsksNotToBeCounted(t *testing.T) {
	var exempt atomic.Bool
	request := httptest.NewRequestWithContext(httpstats.WithExemption(t.Context(), &exempt), http.MethodGet, "/live.json", nil)
	New(nil).ServeHTTP(httptest.NewRecorder(), request)
	assert.True(t, exempt.Load())
}
