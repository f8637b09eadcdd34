//go:build linux

package h2load

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneWrongReplyAmongManyFailsTheJob(t *testing.T) {
	run := func(http2 bool, seventh http.HandlerFunc) error {
		var requests atomic.Int64
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 7 {
				seventh(w, r)
			}
			_, _ = io.WriteString(w, "hello")
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		defer server.Close()
		return Job{URLs: []string{server.URL}, Connections: 2, Streams: 3, Requests: 20, BodySize: 5}.Run()
	}
	right := func(http.ResponseWriter, *http.Request) {}
	assert.NoError(t, run(true, right))
	assert.ErrorContains(t, run(false, right), "Application protocol: h2")
	assert.ErrorContains(t, run(true, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "20 succeeded")
	assert.ErrorContains(t, run(true, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusFound) }), "20 2xx")
	assert.ErrorContains(t, run(true, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "!") }), "(100) data")
}
