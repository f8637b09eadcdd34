package e2e

import (
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// sumSlowly reads r with a stop at the start and at every 128 MiB, in each of which an unchecked sender
// would get far ahead. It returns the size and the checksum.
func sumSlowly(r io.Reader) string {
	sum, total := crc32.NewIEEE(), int64(0)
	for {
		time.Sleep(200 * time.Millisecond)
		n, err := io.CopyN(sum, r, 128<<20)
		if total += n; err != nil {
			return fmt.Sprint(total, sum.Sum32(), err)
		}
	}
}

// sendGiB writes a GiB in which a lost or repeated piece changes the checksum, and returns what sumSlowly should.
func sendGiB(w io.Writer) string {
	block, sum := make([]byte, 2<<20), crc32.NewIEEE()
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // It cannot fail.
	for i := range 1 << 10 {
		if _, err := io.MultiWriter(w, sum).Write(block[i:][:1<<20]); err != nil {
			return err.Error()
		}
	}
	return fmt.Sprint(1<<30, sum.Sum32(), io.EOF)
}

func TestGatewayStaysSmallBetweenAFastPeerAndASlowOne(t *testing.T) {
	sent := make(chan string, 1)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			sent <- sendGiB(w)
		} else {
			_, _ = io.WriteString(w, sumSlowly(r.Body))
		}
	}))
	defer upstream.Close()
	p, addr := rig.Serve(t, "cmd/evloop", "proxy", "-to", upstream.URL)
	before := p.RSS()

	download, err := http.Get("http://" + addr)
	require.NoError(t, err)
	defer download.Body.Close()
	received := sumSlowly(download.Body)
	assert.Equal(t, <-sent, received)

	body, pipe := io.Pipe()
	go func() { sent <- sendGiB(pipe); _ = pipe.Close() }()
	upload, err := http.Post("http://"+addr, "application/octet-stream", body)
	require.NoError(t, err)
	defer upload.Body.Close()
	answer, err := io.ReadAll(upload.Body)
	require.NoError(t, err)
	assert.Equal(t, <-sent, string(answer))

	growth := p.PeakRSS() - before
	t.Logf("the proxy grew by %.1f MiB", float64(growth)/(1<<20))
	assert.Less(t, growth, 16<<20)
}

// twoWritesScript sends each reply in two writes, so that a kill can come between them.
const twoWritesScript = `
const server = require("http").createServer((req, res) => {
	if (req.url == "/sized") res.setHeader("Content-Length", 8000);
	res.write(process.argv[1].repeat(4000));
	setImmediate(() => res.end(process.argv[1].repeat(4000)));
}).listen(0, "127.0.0.1", () => console.log("listening on 127.0.0.1:" + server.address().port));
`

func TestGatewayFailsNoGETWhenAnUpstreamIsKilled(t *testing.T) {
	node := rig.Tool(t, "node")
	victim, survivor := rig.Start(t, node, "-e", twoWritesScript, "v"), rig.Start(t, node, "-e", twoWritesScript, "s")
	p, addr := rig.Serve(t, "cmd/evloop", "proxy", "-to", "http://"+victim.Addr("listening on"), "-to", "http://"+survivor.Addr("listening on"))

	const clients, each = 32, 250
	transport := &http.Transport{MaxIdleConnsPerHost: clients}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, Timeout: rig.Patience}
	var byVictim atomic.Int64
	var workers sync.WaitGroup
	for i := range clients {
		workers.Go(func() {
			for range each {
				res, err := client.Get("http://" + addr + []string{"/sized", "/chunked"}[i%2])
				if !assert.NoError(t, err) {
					return
				}
				body, err := io.ReadAll(res.Body)
				_ = res.Body.Close()
				if !assert.NoError(t, err) || !assert.Equal(t, http.StatusOK, res.StatusCode) {
					return
				}
				assert.True(t, string(body) == strings.Repeat(string(body[:1]), 8000), "one upstream's reply, whole")
				if body[0] == 'v' && byVictim.Add(1) == clients*each/5 {
					victim.Signal(os.Kill)
				}
			}
		})
	}
	workers.Wait()
	assert.Equal(t, -1, victim.Wait())
	p.Await("upstream http://" + victim.Addr("listening on"))
}
