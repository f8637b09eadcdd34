package e2e

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/inspect"
	"github.com/evloop/evloop/reactor/route"
)

// inspectedSite serves the handler that build makes, and returns the site's URL and its inspector's.
func inspectedSite(t *testing.T, build func(*inspect.Inspector) http1.Handler) (site, inspector string) {
	t.Helper()
	in, err := inspect.Listen("0", &inspect.Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, in.Close()) })
	l, err := reactor.New(in.Option())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	ln, err := l.Listen("tcp", "127.0.0.1:0", http1.NewServer(l, build(in), nil).NewHandler, nil)
	require.NoError(t, err)
	ended := make(chan error)
	go func() { ended <- l.Run(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	return "http://" + ln.Addr().String(), in.URL()
}

func answerAtOnce(*http1.Response, *http1.Request) {}

func TestInspectorCountsRequestsUnderTheirLastHandlerAndLeavesOutItsOwn(t *testing.T) {
	site, inspector := inspectedSite(t, func(in *inspect.Inspector) http1.Handler {
		mux := route.New()
		mux.Handle("/loop/", http1.Adapt(http.StripPrefix("/loop", in), nil))
		mux.Handle("GET /users/{id}", answerAtOnce)
		return func(w *http1.Response, r *http1.Request) {
			time.Sleep(time.Millisecond) // The router takes longer than its route, as when it loses its core.
			mux.Serve(w, r)
		}
	})
	page := openInspector(t, site+"/loop/")
	page.await("#status", "^Live$")
	for id := range 20 {
		inspectorGet(t, fmt.Sprint(site, "/users/", id))
	}
	page.await("#routes td:nth-child(-n + 7)", "^GET /users/{id}\n0\n20\n0\n0\n0\n0$")
	page.await("#slowest td", `answerAtOnce.*\n.*\n.*\n20(\n|$)`)
	assert.Equal(t, 1, strings.Count(page.text("#slowest"), "inspect_http_test.go"), "the router must not be listed too")
	page.fitsAPhone()

	metrics := inspectorGet(t, inspector+"metrics")
	assert.Equal(t, 20, inspectorSum(metrics, "evloop_http_requests_total"))
	assert.Equal(t, 20, inspectorSum(metrics, "evloop_http_request_duration_seconds_count"))
	assertPromtoolAccepts(t, metrics)
}

func TestInspectorPageShowsUpstreamsAndRoutesAsText(t *testing.T) {
	const markup = `<b id="made">`
	page := openInspector(t, inspectedLoops(t, 1, inspect.Config{}, func(*reactor.Loop) {}))
	page.await("#status", "^Live$")
	assert.Empty(t, page.text("#requests, #proxy"), "on a loop that serves no HTTP")
	page.evaluate(`const online = fetch, name = '` + markup + `';
		void (fetch = async url => {
			const live = await (await online(url)).json();
			live.loop.http = {
				bounds: [1e6, 1e9], routes: [{ name, classes: [1, 0, 97, 0, 0, 2], buckets: [98, 1, 1], seconds: 4 }],
				upstreams: [{ name, state: "out", load: 3, failures: 7 }],
			};
			return Response.json(live);
		})`)
	page.await("#upstreams td", "^"+markup+"\nout\n3\n7$")
	assert.Equal(t, markup+"\n0\n97\n0\n0\n2\n1\n40 ms\n≤ 1.0 s", page.text("#routes td:not(:last-child)"))
	assert.Empty(t, valueOf[[]string](page, `[...document.querySelectorAll("#made")].map(e => e.id)`))
}
