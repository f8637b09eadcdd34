package http1

import (
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

// A gateway is a proxy on virtual time, in front of backends that the test plays.
type gateway struct {
	*rig
	up       []*backend
	failures []error // what OnError was told
	outcomes []Outcome
}

// A gatewayPlan is how a test's gateway differs from the usual one, which streams to one backend.
type gatewayPlan struct {
	backends int
	proxy    ProxyConfig
	whole    bool // bodies are not streamed
	h2c      bool // the backends speak HTTP/2
	trusted  []netip.Prefix
	wrap     func(*rig, Handler) Handler // the user's handler around the proxy
}

func withGateway(t *testing.T, plan gatewayPlan, test func(t *testing.T, g *gateway)) {
	t.Helper()
	simulate(t, func(t *testing.T, s *rig) {
		g := &gateway{rig: s}
		var urls []string
		for i := range max(plan.backends, 1) {
			g.up = append(g.up, newBackend(t))
			urls = append(urls, map[bool]string{false: g.up[i].url, true: g.up[i].h2c()}[plan.h2c])
		}
		plan.proxy.OnError = func(_ *Request, err error) { g.failures = append(g.failures, err) }
		h := mustProxy(s, &plan.proxy, urls...)
		if plan.wrap != nil {
			h = plan.wrap(s, h)
		}
		s.serve(h, &Config{
			TrustedProxies: plan.trusted,
			StreamBody:     func(*Request) bool { return !plan.whole },
			OnDone:         func(_ *Request, o Outcome) { g.outcomes = append(g.outcomes, o) },
		})
		test(t, g)
	})
}

func mustProxy(s *rig, cfg *ProxyConfig, urls ...string) Handler {
	h, err := NewProxy(s.loop, urls, cfg)
	require.NoError(s.t, err)
	return h
}

// accept returns the next connection to the first backend.
func (g *gateway) accept() *visitor {
	g.t.Helper()
	return g.up[0].accept()
}

func (g *gateway) lastOutcome() Outcome {
	g.t.Helper()
	synctest.Wait()
	require.NotEmpty(g.t, g.outcomes)
	return g.outcomes[len(g.outcomes)-1]
}

// fails checks for one of the proxy's own replies.
func (c *client) fails(status int) answer {
	c.t.Helper()
	return c.expect(status, http.StatusText(status)+"\n")
}

// forwardedFields is what the proxy adds to the requests of a rig's client.
const forwardedFields = "X-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Proto: http\r\nX-Forwarded-Host: a\r\n"

// besideHold leaves /hold to the rig, so that a proxied reply can wait behind it.
func besideHold(s *rig, proxy Handler) Handler {
	return func(w *Response, r *Request) {
		if r.Path() == "/hold" {
			s.routes(w, r)
		} else {
			proxy(w, r)
		}
	}
}
