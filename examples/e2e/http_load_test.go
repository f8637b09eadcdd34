package e2e

import (
	"bufio"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

const (
	httpMiB = 1 << 20
	httpGiB = 1 << 30
)

func TestHTTPTenThousandWaitingRequests(t *testing.T) {
	server, addr := rig.Serve(t, "cmd/evloop", "serve")
	// The soft limit on descriptors is often 1,024.
	report := httpRun(t, nil, "sh", "-c", `ulimit -n 11000 && exec "$@"`, "sh",
		rig.Tool(t, "wrk"), "-t1", "-c10000", "-d5s", "--timeout", "5s", "http://"+addr+"/delay?ms=100")
	t.Logf("%speak RSS %.1f MiB", report, float64(server.PeakRSS())/httpMiB)

	assert.NotContains(t, report, "Socket errors")
	assert.NotContains(t, report, "Non-2xx")
	count := regexp.MustCompile(`(\d+) requests in`).FindStringSubmatch(report)
	require.NotNil(t, count)
	requests, err := strconv.Atoi(count[1])
	require.NoError(t, err)
	assert.Greater(t, requests, 20000)
	assert.Less(t, server.PeakRSS(), 64*httpMiB)
}

func TestHTTPTricklersAreTimedOutWhileOthersAreServed(t *testing.T) {
	t.Parallel()
	server, addr := rig.Serve(t, "cmd/evloop", "serve")
	const clients = 5000
	statuses := make(chan string, clients)
	conns := make([]net.Conn, clients)
	for i := range conns {
		c, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		defer c.Close()
		require.NoError(t, c.SetDeadline(time.Now().Add(rig.Patience)))
		_, err = io.WriteString(c, "GET / HTTP/1.1\r\nHost: a\r\nX: ")
		require.NoError(t, err)
		conns[i] = c
		go func() {
			line, _ := bufio.NewReaderSize(c, 64).ReadString('\n')
			statuses <- line
		}()
	}

	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: rig.Patience}
	served, slowest := 0, time.Duration(0)
	pace := time.NewTicker(10 * time.Millisecond)
	defer pace.Stop()
	for next := 0; len(statuses) < clients; served++ {
		<-pace.C
		for range clients / 100 { // a byte from each client every second
			_, _ = conns[next%clients].Write([]byte("a")) // It may have been closed.
			next++
		}
		start := time.Now()
		res, err := client.Get("http://" + addr)
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		require.Equal(t, http.StatusOK, res.StatusCode)
		slowest = max(slowest, time.Since(start))
	}
	t.Logf("%d others served, the slowest in %v; peak RSS %.1f MiB", served, slowest, float64(server.PeakRSS())/httpMiB)
	assert.Greater(t, served, 100)
	for range clients {
		require.Equal(t, "HTTP/1.1 408 Request Timeout\r\n", <-statuses)
	}
}

// httpCostsLittle checks how much memory the server needs for transfer.
func httpCostsLittle(t *testing.T, site httpSite, transfer func()) {
	before := site.RSS()
	transfer()
	growth := site.PeakRSS() - before
	t.Logf("RSS grew by %.1f MiB, from %.1f", float64(growth)/httpMiB, float64(before)/httpMiB)
	assert.Less(t, growth, 16*httpMiB)
}

func TestHTTPGibibyteUploadIsStreamed(t *testing.T) {
	httpOnBothProtocols(t, []string{"-max-body", strconv.Itoa(httpGiB)}, func(t *testing.T, site httpSite) {
		httpCostsLittle(t, site, func() {
			sent, received := crc32.NewIEEE(), crc32.NewIEEE()
			body := io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), httpGiB), sent)
			res, err := site.client.Post(site.url+"/echo", "", body)
			require.NoError(t, err)
			defer res.Body.Close()
			n, err := io.Copy(received, res.Body)
			require.NoError(t, err)
			assert.EqualValues(t, httpGiB, n)
			assert.Equal(t, sent.Sum32(), received.Sum32())
		})
	})
}

func TestHTTPGibibyteDownloadWaitsForASlowReader(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "hole"), nil, 0o600))
	require.NoError(t, os.Truncate(filepath.Join(dir, "hole"), httpGiB))
	httpOnBothProtocols(t, []string{"-dir", dir}, func(t *testing.T, site httpSite) {
		httpCostsLittle(t, site, func() {
			res, err := site.client.Get(site.url + "/files/hole")
			require.NoError(t, err)
			defer res.Body.Close()
			for range 16 {
				time.Sleep(100 * time.Millisecond) // the slowness under test
				_, err := io.CopyN(io.Discard, res.Body, httpGiB/16)
				require.NoError(t, err)
			}
			_, err = res.Body.Read(make([]byte, 1))
			assert.ErrorIs(t, err, io.EOF)
		})
	})
}
