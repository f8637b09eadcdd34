package e2e

import (
	"fmt"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// http2BrowserFields are about as many and as long as a browser's. They stay in the connection's table of fields.
var http2BrowserFields = []string{
	"user-agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	"accept", "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
	"accept-encoding", "gzip, deflate, br, zstd", "accept-language", "en-GB,en;q=0.9",
	"sec-fetch-site", "none", "sec-fetch-mode", "navigate", "sec-fetch-dest", "document", "priority", "u=0, i",
}

// http2IdleCost returns the bytes of heap and stack, and of RSS, for each connection that idles after one request.
func http2IdleCost(t *testing.T, server, scheme string) (live, resident int) {
	const warmUp, conns = 200, 1000
	cert := rig.NewCertificate(t)
	cmd := exec.Command(rig.BuildOwn(t, "./internal/idler"), "-server", server)
	if scheme == "https" {
		cmd.Args = append(cmd.Args, "-cert", cert.CertFile, "-key", cert.KeyFile)
	}
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	p := rig.StartCommand(t, cmd)
	measureWith := func(more int) (live, resident int) {
		for _, peer := range http2Crowd(t, more, scheme, p.Addr("listening on"), cert) {
			require.NoError(t, peer.greet(http2BrowserFields...))
			require.NoError(t, peer.sync())
		}
		time.Sleep(1500 * time.Millisecond) // After a second of idleness, our server frees what only saves time.
		label := fmt.Sprintf("after %d more:", more)
		fmt.Fprintln(input, label)
		live, err := strconv.Atoi(p.Await(label + ` (\d+)\n`)[1])
		require.NoError(t, err)
		return live, p.RSS()
	}
	liveBefore, residentBefore := measureWith(warmUp)
	live, resident = measureWith(conns)
	return (live - liveBefore) / conns, (resident - residentBefore) / conns
}

func TestHTTP2IdleConnectionCostsAQuarterOfNetHTTPs(t *testing.T) {
	for _, scheme := range httpSchemes {
		t.Run(scheme, func(t *testing.T) {
			ours, ourRSS := http2IdleCost(t, "evloop", scheme)
			theirs, theirRSS := http2IdleCost(t, "net/http", scheme)
			t.Logf("bytes of heap and stack: %d, and %d for net/http; of RSS: %d, and %d", ours, theirs, ourRSS, theirRSS)
			assert.Positive(t, ours)
			assert.LessOrEqual(t, ours, theirs/4)
		})
	}
}
