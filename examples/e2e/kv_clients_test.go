package e2e

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

func TestKVWithIoredisAndNodeRedis(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/redis-clients")))
	install := exec.CommandContext(t.Context(), rig.Tool(t, "npm"), "ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund")
	install.Dir = dir
	out, err := install.CombinedOutput()
	require.NoError(t, err, "%s", out)

	_, addr := rig.Serve(t, "examples/kv-server")
	clients := rig.Start(t, rig.Tool(t, "node"), filepath.Join(dir, "main.js"), "redis://"+addr)
	assert.Zero(t, clients.Wait())
	assert.Equal(t, "all well\n", clients.Output())
}

type kvClient struct {
	net.Conn
	t *testing.T
}

func dialKV(t *testing.T, addr string) kvClient {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(2*rig.Patience)))
	return kvClient{conn, t}
}

// ask sends all of request, and only then reads reply, so many times over.
func (c kvClient) ask(request, reply string, times int) {
	c.t.Helper()
	_, err := io.WriteString(c, request)
	require.NoError(c.t, err)
	got := make([]byte, len(reply))
	for range times {
		_, err = io.ReadFull(c, got)
		require.NoError(c.t, err)
		require.True(c.t, reply == string(got), "%.100q", got)
	}
}

func TestKVLargeMessageReachesEverySubscriber(t *testing.T) {
	server, addr := rig.Serve(t, "examples/kv-server")
	subscribers := make([]kvClient, 600)
	for i := range subscribers {
		subscribers[i] = dialKV(t, addr)
		subscribers[i].ask("subscribe c\n", "*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n", 1)
	}
	rest := "$1\r\nc\r\n$1048576\r\n" + strings.Repeat("x", 1<<20) + "\r\n"
	dialKV(t, addr).ask("*3\r\n$7\r\npublish\r\n"+rest, ":600\r\n", 1)
	message := "*3\r\n$7\r\nmessage\r\n" + rest
	for _, subscriber := range subscribers {
		subscriber.ask("", message, 1)
	}
	assert.Less(t, server.PeakRSS(), 64<<20)
}

func TestKVAnswersALongPipelineAndGivesItsMemoryBack(t *testing.T) {
	server, addr := rig.Serve(t, "examples/kv-server")
	client, key, value := dialKV(t, addr), strings.Repeat("k", 64), strings.Repeat("x", 1000)
	client.ask("set "+key+" "+value+"\n", "+OK\r\n", 1)
	client.ask(strings.Repeat("get "+key+"\n", 240_000), strings.Repeat("$1000\r\n"+value+"\r\n", 1000), 240)
	require.Greater(t, server.PeakRSS(), 100<<20)
	require.Eventually(t, func() bool { return server.RSS() < 64<<20 }, rig.Patience, 100*time.Millisecond)
}
