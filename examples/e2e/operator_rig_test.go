package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

func soon(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, rig.Patience, 5*time.Millisecond, what)
}

// An operatedUpstream answers with the target and the body that it was sent, unless it is told to fail.
type operatedUpstream struct {
	addr, url             string
	server                *http.Server
	hung, busy            atomic.Bool
	served, checks, conns atomic.Int64
}

func newOperatedUpstream(t *testing.T) *operatedUpstream {
	u := &operatedUpstream{addr: rig.ReserveAddr(t)}
	u.start(t)
	u.url = "http://" + u.addr
	return u
}

func (u *operatedUpstream) start(t *testing.T) {
	ln, err := net.Listen("tcp", u.addr)
	require.NoError(t, err)
	server := &http.Server{Handler: u, Protocols: new(http.Protocols), ConnState: func(_ net.Conn, state http.ConnState) {
		u.conns.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	u.server = server
	go server.Serve(ln) //nolint:errcheck // It ends with the test.
	t.Cleanup(func() { _ = server.Close() })
}

func (u *operatedUpstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	counter := &u.served
	if r.URL.Path == "/healthz" {
		counter = &u.checks
	}
	counter.Add(1)
	switch {
	case u.hung.Load():
		<-r.Context().Done()
	case u.busy.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		time.Sleep(time.Millisecond) // So that a reload finds requests in flight.
		fmt.Fprintf(w, "%s %s", r.RequestURI, body)
	}
}

// An operatedProxy is evloop proxy with a -config file.
type operatedProxy struct {
	*rig.Process
	t       *testing.T
	file    string
	reloads int
}

func startOperatedProxy(t *testing.T, config string) *operatedProxy {
	p := &operatedProxy{t: t, file: filepath.Join(t.TempDir(), "site.conf")}
	require.NoError(t, os.WriteFile(p.file, []byte(config), 0o600))
	p.Process = rig.Start(t, rig.Build(t, "cmd/evloop"), "proxy", "-config", p.file)
	return p
}

// reload returns the line in which the proxy says how it went.
func (p *operatedProxy) reload(config string) string {
	p.t.Helper()
	require.NoError(p.t, os.WriteFile(p.file, []byte(config), 0o600))
	p.Signal(syscall.SIGHUP)
	p.reloads++
	return p.Await(fmt.Sprintf(`(?s)(?:.*?configuration ([^\n]*)\n){%d}`, p.reloads))[1]
}

// steadyLoad is four clients, each with one connection: GETs and POSTs over HTTP/1.1 and HTTP/2.
type steadyLoad struct {
	done     [4]atomic.Int64
	failures atomic.Int64
	lastFail atomic.Value
	dials    atomic.Int64
	stop     func()
}

func startSteadyLoad(t *testing.T, site string, trusted *tls.Config) *steadyLoad {
	l := new(steadyLoad)
	var clients sync.WaitGroup
	var stopped atomic.Bool
	l.stop = func() {
		stopped.Store(true)
		clients.Wait()
	}
	t.Cleanup(l.stop)
	for i := range l.done {
		method, body, major := []string{http.MethodGet, http.MethodPost}[i%2], []string{"", "sent"}[i%2], 1+i/2
		transport := &http.Transport{TLSClientConfig: trusted.Clone(), Protocols: new(http.Protocols), Dial: func(network, addr string) (net.Conn, error) {
			l.dials.Add(1)
			return net.Dial(network, addr)
		}}
		transport.Protocols.SetHTTP1(major == 1)
		transport.Protocols.SetHTTP2(major == 2)
		transport.Protocols.SetUnencryptedHTTP2(major == 2)
		t.Cleanup(transport.CloseIdleConnections)
		client := &http.Client{Transport: transport, Timeout: rig.Patience}
		clients.Go(func() {
			for ; !stopped.Load(); l.done[i].Add(1) {
				req, _ := http.NewRequest(method, site+"/api/x", strings.NewReader(body))
				if got, want := describeReply(client.Do(req)), fmt.Sprintf("HTTP/%d 200 /api/x %s", major, body); got != want {
					l.failures.Add(1)
					l.lastFail.Store(method + ": " + got)
				}
			}
		})
	}
	return l
}

func describeReply(res *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("HTTP/%d %d %s", res.ProtoMajor, res.StatusCode, body)
}

// await waits until each client has finished n more requests.
func (l *steadyLoad) await(t *testing.T, n int64) {
	t.Helper()
	var goals [len(l.done)]int64
	for i := range goals {
		goals[i] = l.done[i].Load() + n
	}
	for i, goal := range goals {
		soon(t, "the load goes on", func() bool { return l.done[i].Load() >= goal })
	}
}

func (l *steadyLoad) assertFailures(t *testing.T, want int64) {
	t.Helper()
	assert.Equal(t, want, l.failures.Load(), "the last was %v", l.lastFail.Load())
}
