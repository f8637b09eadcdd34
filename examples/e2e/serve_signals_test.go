package e2e

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// serveEachWithTLS runs test for each shipped program that takes -cert and -key, given its package and arguments.
func serveEachWithTLS(t *testing.T, test func(t *testing.T, pkg string, args []string, cert rig.Certificate)) {
	upstream := httptest.NewServer(http.NotFoundHandler())
	defer upstream.Close()
	for name, command := range map[string][]string{
		"serve":     {"cmd/evloop", "serve", "-loops", "2"},
		"proxy":     {"cmd/evloop", "proxy", "-to", upstream.URL},
		"tcp-proxy": {"examples/tcp-proxy", "-to", upstream.Listener.Addr().String()},
	} {
		t.Run(name, func(t *testing.T) {
			cert := rig.NewCertificate(t)
			test(t, command[0], append(command[1:], "-cert", cert.CertFile, "-key", cert.KeyFile), cert)
		})
	}
}

func serveHandshake(addr string, trusted rig.Certificate) error {
	c, err := tls.Dial("tcp", addr, trusted.Client)
	if err != nil {
		return err
	}
	return c.Close()
}

func TestServeHangupReloadsTheCertificate(t *testing.T) {
	serveEachWithTLS(t, func(t *testing.T, pkg string, args []string, first rig.Certificate) {
		server, addr := rig.Serve(t, pkg, args...)
		established, err := tls.Dial("tcp", addr, first.Client)
		require.NoError(t, err)
		defer established.Close()

		second := rig.NewCertificate(t)
		require.NoError(t, os.Rename(second.CertFile, first.CertFile))
		server.Signal(syscall.SIGHUP)
		server.Await("the old one stays.*does not match")
		require.NoError(t, serveHandshake(addr, first))

		require.NoError(t, os.Rename(second.KeyFile, first.KeyFile))
		server.Signal(syscall.SIGHUP)
		server.Await("reloaded")
		require.NoError(t, serveHandshake(addr, second))

		_, err = io.WriteString(established, "GET /none HTTP/1.0\r\n\r\n")
		require.NoError(t, err)
		assert.Contains(t, httpRest(t, established), "404")
	})
}

func TestServeOutlivesTheReaderOfItsLog(t *testing.T) {
	serveEachWithTLS(t, func(t *testing.T, pkg string, args []string, first rig.Certificate) {
		output, both, err := os.Pipe()
		require.NoError(t, err)
		defer both.Close()
		cmd := exec.CommandContext(t.Context(), rig.Build(t, pkg), append(args, "-addr", "127.0.0.1:0")...)
		cmd.Stdout, cmd.Stderr = both, both
		require.NoError(t, cmd.Start())
		line, err := bufio.NewReader(output).ReadString('\n')
		require.NoError(t, err)
		addr := regexp.MustCompile(`127[\d.:]+`).FindString(line)
		require.NoError(t, output.Close())

		// Each reload is logged, so the second can only happen if the log of the first was survived.
		for range 2 {
			next := rig.NewCertificate(t)
			require.NoError(t, os.Rename(next.CertFile, first.CertFile))
			require.NoError(t, os.Rename(next.KeyFile, first.KeyFile))
			require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
			require.Eventually(t, func() bool { return serveHandshake(addr, next) == nil }, rig.Patience, time.Millisecond)
		}
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		assert.NoError(t, cmd.Wait())
	})
}

func TestServeAccessLogIsRotatedAndFlushed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "access.log")
	require.NoError(t, os.WriteFile(path, []byte("earlier\n"), 0o600))
	server, addr := rig.Serve(t, "cmd/evloop", "serve", "-loops", "2", "-access-log", path)
	client := &servePoster{dial: net.Dial, addr: addr}
	for range 50 {
		require.NoError(t, client.post())
	}
	require.NoError(t, os.Rename(path, path+".1"))
	server.Signal(syscall.SIGHUP)
	require.Eventually(t, func() bool { _, err := os.Stat(path); return err == nil }, rig.Patience, time.Millisecond)
	httpRun(t, nil, "curl", "-sS", "-A", `the "last"`, "http://"+addr+"/none")
	require.Zero(t, server.Stop())

	rotated, err := os.ReadFile(path + ".1")
	require.NoError(t, err)
	current, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Regexp(t, `^earlier\n(127\.0\.0\.1 - - \[.*\] "POST /echo HTTP/1.1" 200 [78] "-" "-"\n){50}[^\n]*\n$`, string(rotated)+string(current))
	assert.True(t, strings.HasSuffix(string(current), `"GET /none HTTP/1.1" 404 10 "-" "the \x22last\x22"`+"\n"), "%s", current)
}
