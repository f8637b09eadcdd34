package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// startInShell starts an example by a shell script, which must end in exec "$@".
func startInShell(t *testing.T, script, example string, flags ...string) (*rig.Process, string) {
	args := append([]string{"-c", script, "sh", rig.Build(t, example), "-addr", "127.0.0.1:0"}, flags...)
	p := rig.Start(t, rig.Tool(t, "sh"), args...)
	return p, p.Addr("listening on")
}

func TestChatAndKVKeepDescriptorsInReserveAndLetTheSurplusWait(t *testing.T) {
	for example, exchange := range map[string][2]string{"examples/chat-server": {"", "* welcome"}, "examples/kv-server": {"ping\n", "+PONG"}} {
		t.Run(example, func(t *testing.T) {
			server, addr := startInShell(t, `ulimit -n 128 && exec "$@"`, example)
			clients := make([]kvClient, 150)
			for i := range clients {
				clients[i] = dialKV(t, addr)
			}
			for i, client := range clients {
				client.ask(exchange[0], exchange[1], 1)
				open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", server.Pid()))
				require.NoError(t, err)
				require.LessOrEqual(t, len(open), 128-8)
				if i >= 75 {
					require.NoError(t, clients[i-75].Close())
				}
			}
			assert.NotContains(t, server.Output(), "too many open files")
		})
	}
}

// withClosedStderr gives a program a pipe whose reader has gone.
const withClosedStderr = `mkfifo "$0" && { : <"$0" & exec 2>"$0"; wait; } && exec "$@"`

func startWithClosedStderr(t *testing.T, example string, flags ...string) (*rig.Process, string) {
	return startInShell(t, strings.ReplaceAll(withClosedStderr, "$0", t.TempDir()+"/log"), example, flags...)
}

func TestKVLogsADroppedClientToAClosedStderrAndGoesOn(t *testing.T) {
	server, addr := startWithClosedStderr(t, "examples/kv-server", "-max-buffers", "1")
	hoarder := dialKV(t, addr)
	_, _ = io.WriteString(hoarder, "*1\r\n$9000000\r\n"+strings.Repeat("x", 4<<20)) // It is dropped on the way.
	_, err := io.Copy(io.Discard, hoarder)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	dialKV(t, addr).ask("quit\n", "+OK\r\n", 1)
	assert.Zero(t, server.Stop())
}

// Each stalled member is within its own limit, and together they are far over the server's.
func TestChatShedsAtItsMemoryLimitWithAClosedStderrAndGivesMemoryBack(t *testing.T) {
	const limit, stalled = 64 << 20, 300
	process, addr := startWithClosedStderr(t, "examples/chat-server", "-max-memory", fmt.Sprint(limit), "-inspect", "0")
	server, metrics := chatServer{Process: process, t: t, addr: addr}, inspectorURL(process)+"metrics"
	fox, wren := server.enter("fox", "lobby"), server.enter("wren", "lobby")
	var conns []net.Conn
	for range stalled {
		conn := dialKV(t, addr).Conn
		_, err := bufio.NewReader(conn).ReadString('\n')
		require.NoError(t, err)
		conns = append(conns, conn)
	}
	line := strings.Repeat("x", 1000)
	for lines := 0; inspectorSum(inspectorGet(t, metrics), "evloop_connections_shed_total") < stalled/2; lines += 32 {
		require.Less(t, lines, 20_000, "nobody is being shed")
		fox.say(strings.Repeat(line+"\n", 32))
		for range 32 {
			wren.hear("fox: " + line)
		}
	}
	assert.Less(t, server.PeakRSS(), 2*limit)

	for _, conn := range conns {
		require.NoError(t, conn.Close())
	}
	require.Eventually(t, func() bool { return server.RSS() < 48<<20 }, rig.Patience, 100*time.Millisecond)
	fox.say("still here")
	wren.hear("fox: still here")
}
