package route

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1"
)

func TestAProxyRefusesAPathThatItsUpstreamCouldFindOnANarrowerRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := muxOf("/admin/", "/api/secret", "/users/{id}/keys")
		for _, pattern := range []string{"/", "/api/", "/users/{id}"} {
			m.Handle(pattern, func(w *http1.Response, r *http1.Request) {
				proxy, err := http1.NewProxy(r.Conn().Loop(), []string{"http://127.0.0.1:1"}, nil)
				require.NoError(t, err)
				proxy(w, r)
			})
		}
		v := visit(t, m.Serve)
		for status, paths := range map[int][]string{
			http.StatusBadRequest: {"/admin%2Fx", "/admin%5cx", "/admin;a/x", "/admin;a", "/api/%2Fsecret", "/api/secret;a", "/users/a%2Fkeys"},
			http.StatusBadGateway: {"/a%2Fb", "/api/a%2Fb;c", "/users/a%2Fb", "/a%20b"}, // These were passed on.
		} {
			for _, path := range paths {
				assert.Equal(t, status, v.ask("GET", "a", path).status, path)
			}
		}
	})
}
