package e2e

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

func TestHTTP2PassesAllOfH2spec(t *testing.T) {
	h2spec := rig.BuildOwn(t, "github.com/summerwind/h2spec/cmd/h2spec")
	_, upstream := rig.Serve(t, "cmd/evloop", "serve")
	for name, command := range map[string][]string{
		"serve":          {"serve"},
		"proxy to HTTP1": {"proxy", "-to", "http://" + upstream},
		"proxy to HTTP2": {"proxy", "-to", "h2c://" + upstream},
	} {
		t.Run(name, func(t *testing.T) {
			site := httpStart(t, "https", command...)
			host, port, err := net.SplitHostPort(site.addr)
			require.NoError(t, err)
			out, err := exec.CommandContext(t.Context(), h2spec,
				"--strict", "--tls", "--insecure", "--timeout", "10", "--host", host, "--port", port).CombinedOutput()
			_, failures, _ := strings.Cut(string(out), "Failures:")
			require.NoError(t, err, failures)
			// Its exit status is 0 also when it has skipped cases.
			assert.Contains(t, string(out), "\n146 tests, 146 passed, 0 skipped, 0 failed\n")
			assert.Zero(t, site.Stop())
			assert.Equal(t, "listening on "+site.url+"\n", site.Output(), "a bad client is no fault of the server or its upstream")
		})
	}
}
