package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor/http1"
)

func TestHTTPAdapterRunsChiWithItsMiddleware(t *testing.T) {
	router := chi.NewRouter()
	router.Use(middleware.RequestID, middleware.Recoverer, middleware.Compress(5))
	router.Put("/users/{name}", func(w http.ResponseWriter, r *http.Request) {
		size, err := io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintln(w, chi.URLParam(r, "name"), size, err, r.TLS.HandshakeComplete, middleware.GetReqID(r.Context()))
	})

	cert := rig.NewCertificate(t)
	addr := serveOnLoop(t, http1.Adapt(router, nil), &http1.Config{StreamBody: func(*http1.Request) bool { return true }}, serverConfigOf(t, cert))
	req, err := http.NewRequest(http.MethodPut, "https://"+addr+"/users/ada", strings.NewReader(strings.Repeat("x", 20<<20)))
	require.NoError(t, err)
	req.Header.Set("X-Request-Id", "7")

	res, err := (&http.Transport{TLSClientConfig: cert.Client}).RoundTrip(req)
	require.NoError(t, err)
	defer res.Body.Close()
	assert.True(t, res.Uncompressed)
	assert.Equal(t, "ada 20971520 <nil> true 7\n", httpRest(t, res.Body))
}
