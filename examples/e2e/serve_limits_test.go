package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

func serveDial(t *testing.T, addr string) net.Conn {
	c, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.SetDeadline(time.Now().Add(2*rig.Patience)))
	return c
}

// serveUploads has 120 clients send all but the last byte of a 16 MiB body, while a light client is served on one connection.
func serveUploads(t *testing.T, addr, path string, light *servePoster) (uploaders []net.Conn) {
	var sending sync.WaitGroup
	request := append(fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n", path, 16*httpMiB), make([]byte, 16*httpMiB-1)...)
	for range 120 {
		c := serveDial(t, addr)
		uploaders = append(uploaders, c)
		sending.Go(func() {
			_, err := c.Write(request) // It fails for a client that is dropped.
			assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		})
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		sending.Wait()
	}()
	for {
		require.NoError(t, light.post())
		select {
		case <-sent:
			return uploaders
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// serveWakeUps returns how often the threads of a process wake in a while.
func serveWakeUps(t *testing.T, p *rig.Process) int {
	count := func() (n int) {
		threads, err := procfs.AllThreads(p.Pid())
		require.NoError(t, err)
		for _, thread := range threads {
			status, err := thread.NewStatus()
			require.NoError(t, err)
			n += int(status.VoluntaryCtxtSwitches)
		}
		return n
	}
	before := count()
	time.Sleep(2500 * time.Millisecond) // longer than any period of the server's own
	return count() - before
}

func TestServeStaysWithinMaxMemoryAndGivesItBack(t *testing.T) {
	for _, loops := range []string{"1", "2"} {
		t.Run(loops+" loops", func(t *testing.T) {
			server, addr := rig.Serve(t, "cmd/evloop", "serve", "-loops", loops, "-max-memory", strconv.Itoa(256*httpMiB))
			light := &servePoster{dial: net.Dial, addr: addr, keepAlive: true}
			uploaders := serveUploads(t, addr, "/echo", light)
			defer light.conn.Close()
			assert.Greater(t, server.PeakRSS(), 128*httpMiB, "the memory that is allowed is used")

			for _, c := range uploaders {
				require.NoError(t, c.Close())
			}
			left := time.Now()
			require.Eventually(t, func() bool {
				return !assert.NoError(t, light.post()) || server.RSS() < 64*httpMiB
			}, 30*time.Second, 20*time.Millisecond)
			t.Logf("peak RSS %d MiB, and %d MiB %.1f s after they left; %d light requests",
				server.PeakRSS()/httpMiB, server.RSS()/httpMiB, time.Since(left).Seconds(), light.answered.Load())
			assert.Less(t, server.PeakRSS(), 400*httpMiB)

			for tries := 1; loops == "1" && serveWakeUps(t, server) > 0; tries++ {
				require.Less(t, tries, 6, "the idle server keeps waking")
			}
		})
	}
}

func TestServeHoldsNoBodyThatItsRouteWillNotUse(t *testing.T) {
	server, addr := rig.Serve(t, "cmd/evloop", "serve")
	light := &servePoster{dial: net.Dial, addr: addr, keepAlive: true}
	uploaders := serveUploads(t, addr, "/json", light)
	defer light.conn.Close()
	for _, c := range uploaders {
		_, err := io.WriteString(c, "x")
		require.NoError(t, err)
		status, err := bufio.NewReader(c).ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, "HTTP/1.1 200 OK\r\n", status)
	}
	assert.Less(t, server.PeakRSS(), 64*httpMiB)
}

// serveWithFewDescriptors is rig.Serve under a limit of 128.
func serveWithFewDescriptors(t *testing.T, pkg string, args ...string) (*rig.Process, string) {
	args = append([]string{"-c", `ulimit -n 128 && exec "$@" -addr 127.0.0.1:0`, "sh", rig.Build(t, pkg)}, args...)
	p := rig.StartCommand(t, exec.Command("sh", args...))
	return p, p.Addr("listening on")
}

func TestServeAndProxiesLetTheSurplusWaitForDescriptors(t *testing.T) {
	const clients, size = 600, 100 << 10
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "files"), 0o700))
	for i := range clients {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "files", strconv.Itoa(i)), make([]byte, size), 0o600))
	}
	upstream, other := httptest.NewServer(http.FileServer(http.Dir(dir))), httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer upstream.Close()
	defer other.Close()

	for name, command := range map[string][]string{
		"serve":          {"cmd/evloop", "serve", "-dir", filepath.Join(dir, "files")},
		"serve, 2 loops": {"cmd/evloop", "serve", "-dir", filepath.Join(dir, "files"), "-loops", "2"},
		"proxy":          {"cmd/evloop", "proxy", "-to", upstream.URL, "-to", other.URL},
		"tcp-proxy":      {"examples/tcp-proxy", "-to", upstream.Listener.Addr().String()},
	} {
		t.Run(name, func(t *testing.T) {
			server, addr := serveWithFewDescriptors(t, command[0], command[1:]...)
			var crowd []net.Conn
			for range clients {
				crowd = append(crowd, serveDial(t, addr))
			}
			var visits sync.WaitGroup
			for i, c := range crowd {
				visits.Go(func() {
					defer c.Close()
					fmt.Fprintf(c, "GET /files/%d HTTP/1.1\r\nHost: a\r\n\r\n", i)
					if res, err := http.ReadResponse(bufio.NewReader(c), nil); assert.NoError(t, err) {
						defer res.Body.Close()
						n, _ := io.Copy(io.Discard, res.Body)
						assert.Equal(t, fmt.Sprint("200 OK", size), fmt.Sprint(res.Status, n))
					}
				})
			}
			visits.Wait()
			assert.Zero(t, server.Stop())
			assert.Equal(t, 1, strings.Count(server.Output(), "\n"), "no descriptor was ever lacking")
		})
	}
}
