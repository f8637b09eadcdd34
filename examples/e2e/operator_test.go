package e2e

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

func TestOperatorsReloadsFailNoRequestAndLeaveNoExtraConnection(t *testing.T) {
	stays, first, second := newOperatedUpstream(t), newOperatedUpstream(t), newOperatedUpstream(t)
	certs, log := []rig.Certificate{rig.NewCertificate(t), rig.NewCertificate(t)}, filepath.Join(t.TempDir(), "log")
	config := func(i int) string {
		return fmt.Sprintf("-loops 2\n-addr 127.0.0.1:0\n-cert %s\n-key %s\n-to %s\n", certs[i%2].CertFile, certs[i%2].KeyFile, stays.url) + []string{
			"-to " + first.url,
			"-to h2c://" + second.addr + "\n-health /healthz\n-addr http://127.0.0.1:0",
			"-route /api=" + first.url + "\n-compress\n-upstream-timeout 40s\n-access-log-format json\n-access-log " + log,
			"-route /api=" + second.url + "\n-request-header 'A: b'\n-idle-timeout 2m\n-trust ::1",
		}[i%4]
	}
	p := startOperatedProxy(t, config(0))
	addr := p.Addr("listening on")
	load := startSteadyLoad(t, "https://"+addr, certs[0].Client)
	load.await(t, 1)
	for i := 1; i <= 20; i++ {
		require.Equal(t, "was reloaded", p.reload(config(i)))
		require.NoError(t, serveHandshake(addr, certs[i%2]))
		load.await(t, 5)
	}
	load.stop()
	load.assertFailures(t, 0)
	assert.EqualValues(t, len(load.done), load.dials.Load(), "no client lost its connection")
	assert.Positive(t, second.served.Load())
	soon(t, "only connections that the clients could use at once are left", func() bool {
		return second.conns.Load() == 0 && max(stays.conns.Load(), first.conns.Load()) <= int64(len(load.done))
	})
	plain := regexp.MustCompile(`listening on http://(.*)`).FindAllStringSubmatch(p.Output(), -1)
	require.Len(t, plain, 5)
	_, err := net.Dial("tcp", plain[4][1])
	assert.Error(t, err, "an address that was removed")
	lines, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.Regexp(t, `"protocol":"HTTP/2.0","status":200,.*"upstream":"`+first.url, string(lines))
	assert.Zero(t, p.Stop())
}

func TestOperatorsBadFileChangesNothingAndNamesItsLine(t *testing.T) {
	kept, other, cert := newOperatedUpstream(t), newOperatedUpstream(t), rig.NewCertificate(t)
	p := startOperatedProxy(t, "-addr 127.0.0.1:0\n-to "+kept.url)
	addr := p.Addr("listening on")
	load := startSteadyLoad(t, "http://"+addr, nil)
	for line, cause := range map[string]string{
		"-tp x":                              "not defined",
		"-addr " + kept.addr:                 "in use",
		"-to http://" + addr:                 "own address",
		"-loops 2":                           "restart",
		"-proxy-protocol ::1":                "restart",
		"-access-log /no/such/log":           "no such file",
		"-cert x.pem -key " + cert.KeyFile:   "x.pem",
		"-route /a=dir:" + t.TempDir() + "x": "no such file",
	} {
		assert.Regexp(t, `the old one stays.*site\.conf:4: .*`+cause, p.reload("-addr http://127.0.0.1:0\n-addr http://127.0.0.1:0\n-to "+other.url+"\n"+line))
	}
	load.await(t, 5)
	load.assertFailures(t, 0)
	assert.Zero(t, other.served.Load())
	assert.Equal(t, 1, strings.Count(p.Output(), "listening on"))

	require.Equal(t, "was reloaded", p.reload("-addr 127.0.0.1:0\n-addr 127.0.0.1:0\n-to "+other.url))
	added := p.Await(`listening on .*\n(?s:.*)listening on (.*)\n`)[1]
	assert.Equal(t, "HTTP/1 200 /new ", describeReply(http.Get(added+"/new")))
	assert.Positive(t, other.served.Load())
}

func TestOperatorsFailingUpstreamIsTakenOutAndGetsItsShareBack(t *testing.T) {
	for _, fault := range []string{"killed", "hung", "503"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			sick, b, c := newOperatedUpstream(t), newOperatedUpstream(t), newOperatedUpstream(t)
			config := fmt.Sprintf("-addr 127.0.0.1:0\n-to %s\n-to %s\n-to %s\n", sick.url, b.url, c.url)
			if fault == "hung" { // Without checks it would be back only after 10 s.
				config += "-upstream-timeout 3s\n-health /healthz\n-health-interval 100ms"
			}
			p := startOperatedProxy(t, config)
			load := startSteadyLoad(t, "http://"+p.Addr("listening on"), nil)
			load.await(t, 10)
			load.assertFailures(t, 0)

			sick.hung.Store(fault == "hung")
			sick.busy.Store(fault == "503")
			checks := sick.checks.Load()
			if fault == "killed" {
				require.NoError(t, sick.server.Close())
			}
			p.Await("an upstream is out.*" + sick.url)
			load.await(t, 2) // Those that it had have failed by now.
			failed := load.failures.Load()
			assert.LessOrEqual(t, failed, int64(5+len(load.done)))
			require.Equal(t, "was reloaded", p.reload(config+"\n-route /other="+b.url), "a reload keeps it out")
			soon(t, "two checks have failed", func() bool { return fault != "hung" || sick.checks.Load() > checks+3 })
			load.await(t, 100)

			sick.hung.Store(false)
			sick.busy.Store(false)
			if fault == "killed" {
				sick.start(t)
			}
			p.Await("an upstream is back.*" + sick.url)
			its, others := sick.served.Load(), b.served.Load()+c.served.Load()
			load.await(t, 100)
			its, others = sick.served.Load()-its, b.served.Load()+c.served.Load()-others
			assert.InDelta(t, 1.0/3, float64(its)/float64(its+others), 0.12)
			load.assertFailures(t, failed)
		})
	}
}

func TestOperatorsSiteFromTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```nginx\n.*?```conf\n(.*?)```").FindSubmatch(manual)
	require.NotNil(t, block)
	app, docs, page := t.TempDir(), t.TempDir(), strings.Repeat("<p>the application</p>", 200)
	require.NoError(t, os.WriteFile(filepath.Join(app, "index.html"), []byte(page), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(docs, "index.html"), []byte("the docs"), 0o600))
	siteCert, docsCert := rig.NewCertificate(t, "example.com"), rig.NewCertificate(t, "docs.example.com")
	heavy, light := newOperatedUpstream(t), newOperatedUpstream(t)
	p := startOperatedProxy(t, strings.NewReplacer(
		"//:80", "//127.0.0.1:0", "//:443", "//127.0.0.1:0", "/srv/app", app, "/srv/docs", docs, "10.0.0.1:3000", heavy.addr, "10.0.0.2:3000", light.addr,
		"/etc/ssl/site.pem", siteCert.CertFile, "/etc/ssl/site.key", siteCert.KeyFile, "/etc/ssl/docs.pem", docsCert.CertFile, "/etc/ssl/docs.key", docsCert.KeyFile,
	).Replace(string(block[1])))
	plain, secure := p.Addr("listening on http:"), p.Addr("listening on https:")

	// Every name leads to the proxy, and each visit trusts only one certificate.
	visit := func(url string, trusted *tls.Config) (*http.Response, string) {
		transport := &http.Transport{TLSClientConfig: trusted.Clone(), ForceAttemptHTTP2: true, Dial: func(network, addr string) (net.Conn, error) {
			if strings.HasSuffix(addr, ":80") {
				return net.Dial(network, plain)
			}
			return net.Dial(network, secure)
		}}
		defer transport.CloseIdleConnections()
		res, err := (&http.Client{Transport: transport}).Get(url)
		require.NoError(t, err)
		return res, describeReply(res, nil)
	}
	res, got := visit("http://example.com/orders/7?a=b", siteCert.Client) //nolint:bodyclose // visit does.
	assert.Equal(t, "HTTP/2 200 "+page, got)
	assert.Equal(t, strings.Replace("https://"+secure+"/orders/7?a=b", "127.0.0.1", "example.com", 1), res.Request.URL.String())
	assert.Equal(t, []any{301, true, "DENY"}, []any{res.Request.Response.StatusCode, res.Uncompressed, res.Header.Get("X-Frame-Options")})
	_, got = visit("https://docs.example.com/", docsCert.Client) //nolint:bodyclose // visit does.
	assert.Equal(t, "HTTP/2 200 the docs", got)
	for range 6 {
		_, got = visit("https://example.com/api/users?id=1", siteCert.Client) //nolint:bodyclose // visit does.
		assert.Equal(t, "HTTP/2 200 /users?id=1 ", got)
	}
	assert.Equal(t, []int64{4, 2}, []int64{heavy.served.Load(), light.served.Load()})
	assert.Positive(t, light.checks.Load())
}

func TestOperatorsUploadsStreamAndAQuietGRPCCallOutlastsEveryTimeout(t *testing.T) {
	echo := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		for lines := bufio.NewScanner(r.Body); http.NewResponseController(w).Flush() == nil && lines.Scan(); {
			fmt.Fprintln(w, lines.Text())
		}
	}))
	h2c := new(http.Protocols)
	h2c.SetUnencryptedHTTP2(true)
	echo.Config.Protocols = h2c
	echo.Start()
	t.Cleanup(echo.Close)
	config := "-addr 127.0.0.1:0 -compress -header A:b -body-timeout 1s -idle-timeout 1s -upstream-timeout 1s -write-timeout 1s\n"
	p := startOperatedProxy(t, config+"-route /shop.Orders=h2c://"+echo.Listener.Addr().String())
	transport := &http.Transport{Protocols: h2c}
	defer transport.CloseIdleConnections()
	exchange := func(contentType string, meanwhile func()) {
		body, out := io.Pipe()
		defer out.Close()
		res, err := (&http.Client{Transport: transport, Timeout: rig.Patience}).Post("http://"+p.Addr("listening on")+"/shop.Orders/Watch", contentType, body)
		require.NoError(t, err)
		defer res.Body.Close()
		meanwhile()
		fmt.Fprintln(out, "hello")
		line, err := bufio.NewReader(res.Body).ReadString('\n')
		assert.NoError(t, err)
		assert.Equal(t, "hello\n", line)
	}
	exchange("application/octet-stream", func() {})
	exchange("application/grpc", func() {
		require.Equal(t, "was reloaded", p.reload(config+"-to dir:."), "its route is gone")
		time.Sleep(1500 * time.Millisecond)
	})
}
