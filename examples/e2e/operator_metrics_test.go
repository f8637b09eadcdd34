package e2e

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

func TestOperatorsSeeEachUpstreamsStateLoadAndFailures(t *testing.T) {
	well, slow, dead := newOperatedUpstream(t), newOperatedUpstream(t), "http://"+rig.ReserveAddr(t)
	slow.hung.Store(true)
	config := fmt.Sprintf("-addr 127.0.0.1:0\n-inspect 0\n-route /api/=%s\n-route /api/=%s\n", dead, well.url)
	p := startOperatedProxy(t, config+"-route /slow/="+slow.url)
	site, inspector := "http://"+p.Addr("listening on"), inspectorURL(p.Process)
	page := openInspector(t, inspector)

	assert.Equal(t, "HTTP/1 200 /api/users/7 ", describeReply(http.Get(site+"/api/users/7")))
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	waiting, err := http.NewRequestWithContext(ctx, http.MethodGet, site+"/slow/", nil)
	require.NoError(t, err)
	go func() { describeReply(http.DefaultClient.Do(waiting)) }()

	shows := func(upstream, state string, load, failures int) {
		t.Helper()
		page.await("#upstreams td", fmt.Sprintf(`(?m)^%s\n%s\n%d\n%d$`, upstream, state, load, failures))
		metrics, labels := inspectorGet(t, inspector+"metrics"), fmt.Sprintf(`loop="0",upstream=%q`, upstream)
		assert.Contains(t, metrics, fmt.Sprintf("evloop_upstream_state{%s,state=%q} 1\n", labels, state))
		assert.Contains(t, metrics, fmt.Sprintf("evloop_upstream_load{%s} %d\n", labels, load))
		assert.Contains(t, metrics, fmt.Sprintf("evloop_upstream_failures_total{%s} %d\n", labels, failures))
	}
	shows(slow.url, "up", 1, 0)
	shows(dead, "out", 0, 1)
	shows(well.url, "up", 0, 0)
	require.Equal(t, "was reloaded", p.reload(config))
	shows(slow.url, "draining", 1, 0)

	leave()
	page.await("#upstreams td:first-child", "^"+dead+"\n"+well.url+"$")
	metrics := inspectorGet(t, inspector+"metrics")
	assert.NotContains(t, metrics, slow.url)
	assert.Contains(t, metrics, `evloop_http_requests_total{loop="0",route="/api/",class="2xx"} 1`+"\n")
	assert.NotContains(t, metrics, "users", "no label comes from a request")
	assertPromtoolAccepts(t, metrics)
}
