package e2e

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor"
)

func TestTasksFilesAndChildrenInAWholeProcess(t *testing.T) {
	dir := t.TempDir()
	built, err := exec.Command("go", "build", "-o", dir, "./internal/subject").CombinedOutput()
	require.NoError(t, err, "%s", built)
	shell := func(t *testing.T, script string) string {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, "sh", "-ec", script)
		cmd.Dir, cmd.WaitDelay = dir, time.Second
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	peak := func(t *testing.T, job string) int {
		size, err := strconv.Atoi(shell(t, "exec ./subject "+job))
		require.NoError(t, err)
		t.Logf("peak RSS %d MiB", size>>20)
		return size
	}

	t.Run("100,000 waiting tasks fit in half the memory that the manual states", func(t *testing.T) {
		assert.Less(t, peak(t, "tasks"), 100_000*4<<10)
	})
	t.Run("1 GiB goes through cat in bounded memory", func(t *testing.T) {
		assert.Less(t, peak(t, "cat"), 48<<20)
	})
	t.Run("1,000 children leave nothing", func(t *testing.T) {
		assert.Equal(t, "0 more descriptors, 0 children", shell(t, "exec ./subject children"))
	})
	t.Run("standard streams of every kind", func(t *testing.T) {
		text := strings.Repeat("a line\n", 100_000)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "in"), []byte(text), 0o600))
		for _, script := range []string{
			"./subject copy <in",
			"cat in | ./subject copy | cat",
			"./subject copy <in >out; cat out",
			"./subject copy </dev/null; cat in",
			"cat in | { ./subject copy; grep -q '^flags:.00$' /proc/self/fdinfo/0; }", // O_NONBLOCK is still clear
		} {
			assert.True(t, shell(t, script) == text, script)
		}
	})
}

// handOver passes on the NetConn of each connection that opens.
type handOver struct {
	reactor.BaseHandler
	conns chan net.Conn
}

func (h handOver) OnOpen(c *reactor.Conn) { h.conns <- c.NetConn() }

func TestNetConnKeepsTheContractOfPackageNet(t *testing.T) {
	cert := rig.NewCertificate(t)
	pair, err := tls.LoadX509KeyPair(cert.CertFile, cert.KeyFile)
	require.NoError(t, err)
	for name, configs := range map[string][2]reactor.ConnConfig{
		"plain": {},
		"TLS":   {{TLS: &tls.Config{Certificates: []tls.Certificate{pair}}}, {TLS: cert.Client}},
	} {
		t.Run(name, func(t *testing.T) {
			nettest.TestConn(t, func() (accepted, dialed net.Conn, stop func(), err error) {
				l, err := reactor.New()
				require.NoError(t, err)
				server, client := handOver{conns: make(chan net.Conn, 1)}, handOver{conns: make(chan net.Conn, 1)}
				ln, err := l.Listen("tcp", "127.0.0.1:0", func() reactor.Handler { return server }, &reactor.ListenConfig{ConnConfig: configs[0]})
				require.NoError(t, err)
				l.Dial("tcp", ln.Addr().String(), client, &reactor.DialConfig{ConnConfig: configs[1]})
				ran := make(chan error)
				go func() { ran <- l.Run(context.Background()) }()
				return <-server.conns, <-client.conns, func() {
					l.Stop()
					assert.NoError(t, <-ran)
					assert.NoError(t, l.Close())
				}, nil
			})
		})
	}
}
