package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// serveBehindHAProxy starts a balancer that relays TCP to addr with the given options, and returns its address.
func serveBehindHAProxy(t *testing.T, addr, options string) string {
	ln, socket := listenToPassOn(t)
	config := filepath.Join(t.TempDir(), "haproxy.cfg")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `
global
	maxconn 100
listen front
	bind fd@3
	timeout client 30s
	timeout connect 30s
	timeout server 30s
	server evloop %s check %s
`, addr, options), 0o600))
	cmd := exec.Command(rig.Tool(t, "haproxy"), "-db", "-f", config)
	cmd.ExtraFiles = []*os.File{socket}
	rig.StartCommand(t, cmd)
	return ln.Addr().String()
}

func TestServeProxyLearnsItsClientsFromHAProxy(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("X-Forwarded-For")+" "+r.Header.Get("X-Forwarded-Proto"))
	}))
	defer upstream.Close()
	cert := rig.NewCertificate(t)
	for _, options := range []string{"send-proxy", "send-proxy-v2", "send-proxy-v2 proxy-v2-options crc32c"} {
		for _, scheme := range httpSchemes {
			t.Run(options+" "+scheme, func(t *testing.T) {
				args := []string{"proxy", "-to", upstream.URL, "-proxy-protocol", "127.0.0.1/32", "-access-log", "-"}
				if scheme == "https" {
					args = append(args, "-cert", cert.CertFile, "-key", cert.KeyFile)
				}
				proxy, addr := rig.Serve(t, "cmd/evloop", args...)
				from := func(source, addr string) string {
					return httpRun(t, nil, "curl", "-sS", "--cacert", cert.CertFile, "--interface", source, scheme+"://"+addr)
				}
				assert.Equal(t, "127.0.0.7 "+scheme, from("127.0.0.7", serveBehindHAProxy(t, addr, options)))
				assert.Equal(t, "127.0.0.8 "+scheme, from("127.0.0.8", addr), "others are served directly")

				require.Zero(t, proxy.Stop())
				assert.Regexp(t, `^listening on \S+\n127\.0\.0\.7 - - .*\n127\.0\.0\.8 - - .*\n$`, proxy.Output(), "health checks leave no trace")
			})
		}
	}
}
