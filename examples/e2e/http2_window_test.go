package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

func TestHTTP2FarPeerIsNotHeldToASmallWindow(t *testing.T) {
	const roundTrip, size = 50 * time.Millisecond, 16 * httpMiB
	dir, content := httpFile(t, size)
	origin := httpServe(t, "http", "-dir", dir)
	client := http2Client(t, origin.cert)
	// check makes a request, and looks at how much of it or of its reply was on the way at once.
	check := func(t *testing.T, far *rig.Delay, method, url string, body, want []byte) {
		req, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
		require.NoError(t, err)
		res, err := client.Do(req)
		require.NoError(t, err)
		defer res.Body.Close()
		got, err := io.ReadAll(res.Body)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, got), fmt.Sprint(res.Status, len(got)))
		t.Logf("at most %d KiB were on the way", far.PeakInFlight()>>10)
		assert.Greater(t, far.PeakInFlight(), httpMiB)
	}
	greeting := []byte("Hello, World!")

	t.Run("an upload to serve", func(t *testing.T) {
		far := rig.NewDelay(t, origin.addr, roundTrip)
		check(t, far, "POST", "http://"+far.Addr, content, greeting)
	})
	t.Run("an upload to the proxy", func(t *testing.T) {
		far := rig.NewDelay(t, httpStart(t, "http", "proxy", "-to", origin.url).addr, roundTrip)
		check(t, far, "POST", "http://"+far.Addr, content, greeting)
	})
	t.Run("a download from the proxy's upstream", func(t *testing.T) {
		far := rig.NewDelay(t, origin.addr, roundTrip)
		check(t, far, "GET", httpStart(t, "http", "proxy", "-to", "h2c://"+far.Addr).url+"/files/data", nil, content)
	})
}

func TestHTTP2GibibyteThroughTheProxyWaitsForASlowReader(t *testing.T) {
	for _, scheme := range []string{"http", "h2c"} {
		t.Run("from "+scheme, func(t *testing.T) {
			sent := make(chan string, 1)
			upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch r.URL.Path {
				case "/large":
					sent <- sendGiB(w)
				case "/unread":
					sendGiB(w)
				}
			}))
			upstream.Config.Protocols = http2Only()
			upstream.Config.Protocols.SetHTTP1(true)
			upstream.Start()
			t.Cleanup(upstream.Close)
			site := httpStart(t, "https", "proxy", "-to", scheme+"://"+upstream.Listener.Addr().String())
			client := http2Client(t, site.cert)
			get := func(path string) io.ReadCloser {
				res, err := client.Get(site.url + path)
				require.NoError(t, err)
				return res.Body
			}
			httpCostsLittle(t, site, func() {
				// A stream that has stalled shares the client's connection, and the upstream's if that is HTTP/2.
				defer get("/unread").Close()
				download := get("/large")
				defer download.Close()
				received := sumSlowly(download)
				assert.Equal(t, <-sent, received)
			})
		})
	}
}
