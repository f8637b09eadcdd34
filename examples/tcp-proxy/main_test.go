package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m, main) }

// upstream calls serve for each connection to addr, until the test ends.
func upstream(t *testing.T, addr string, serve func(*net.TCPConn)) net.Listener {
	ln, err := net.Listen("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	go func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			go func() {
				defer c.Close()
				serve(c.(*net.TCPConn))
			}()
		}
	}()
	return ln
}

// counter greets, and tells a client how much it sent once it has finished.
func counter(c *net.TCPConn) {
	fmt.Fprint(c, ">")
	n, _ := io.Copy(io.Discard, c)
	fmt.Fprint(c, n)
}

func proxyTo(t *testing.T, ln net.Listener, args ...string) *clitest.Process {
	return clitest.Serve(t, append(args, "-addr", "127.0.0.1:0", "-to", ln.Addr().String())...)
}

type halfCloser interface {
	io.ReadWriter
	CloseWrite() error
}

func requireCounted(t *testing.T, c halfCloser) {
	t.Helper()
	_, err := c.Write(make([]byte, 1_000_000))
	require.NoError(t, err)
	require.NoError(t, c.CloseWrite())
	reply, err := io.ReadAll(c)
	require.NoError(t, err)
	require.Equal(t, ">1000000", string(reply))
}

func TestReplyAfterAHalfCloseComesBack(t *testing.T) {
	requireCounted(t, proxyTo(t, upstream(t, "127.0.0.1:0", counter)).Dial())
}

func TestUpstreamsResetIsPassedOn(t *testing.T) {
	c := proxyTo(t, upstream(t, "127.0.0.1:0", func(c *net.TCPConn) {
		_, _ = c.Read(make([]byte, 1))
		_ = c.SetLinger(0)
	})).Dial()
	fmt.Fprint(c, "x")
	_, err := io.ReadAll(c)
	assert.True(t, clitest.WasReset(err), err)
}

// terminate sends SIGTERM, and returns once the proxy has acted on it.
func terminate(t *testing.T, proxy *clitest.Process) {
	proxy.Signal(syscall.SIGTERM)
	require.Eventually(t, func() bool {
		c, err := net.Dial("tcp", proxy.Addr)
		if err == nil {
			_ = c.Close()
		}
		return err != nil
	}, 20*time.Second, time.Millisecond)
}

func TestSignalLetsARelayFinish(t *testing.T) {
	proxy := proxyTo(t, upstream(t, "127.0.0.1:0", counter))
	c := proxy.Dial()
	terminate(t, proxy)
	requireCounted(t, c)
	assert.Equal(t, clitest.Exit{}, proxy.Wait())
}

func TestRelayThatIsCutOffIsResetOnBothSidesAndLogged(t *testing.T) {
	ends := make(chan error, 1)
	proxy := proxyTo(t, upstream(t, "127.0.0.1:0", func(c *net.TCPConn) {
		fmt.Fprint(c, ">")
		_, err := io.Copy(io.Discard, c)
		ends <- err
	}))
	c := proxy.Dial()
	_, err := c.Read(make([]byte, 1))
	require.NoError(t, err)

	proxy.Signal(syscall.SIGTERM)
	proxy.Signal(syscall.SIGINT)
	_, err = io.ReadAll(c)
	assert.True(t, clitest.WasReset(err), err)
	assert.True(t, clitest.WasReset(<-ends))
	exit := proxy.Wait()
	assert.Zero(t, exit.Status)
	assert.Contains(t, exit.Stderr, "the relay for "+c.LocalAddr().String()+" was cut off")
}

func TestDeadUpstreamClosesTheClientAndIsLoggedAtABoundedRate(t *testing.T) {
	began := time.Now()
	dead := upstream(t, "127.0.0.1:0", counter)
	proxy := proxyTo(t, dead)
	require.NoError(t, dead.Close())
	for range 200 {
		c := proxy.Dial()
		reply, err := io.ReadAll(c)
		require.NoError(t, err)
		require.Empty(t, reply)
		require.NoError(t, c.Close())
	}
	upstream(t, dead.Addr().String(), counter)
	requireCounted(t, proxy.Dial())

	proxy.Signal(syscall.SIGTERM)
	log := proxy.Wait().Stderr
	assert.Contains(t, log, dead.Addr().String()+": connect: connection refused")
	assert.LessOrEqual(t, strings.Count(log, "\n"), 11*(1+int(time.Since(began).Seconds())))
}

// credentials writes a certificate for 127.0.0.1 and its key, and returns a config that trusts it.
func credentials(t *testing.T) (certFile, keyFile string, trusting *tls.Config) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	trusting = &tls.Config{RootCAs: donor.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs, ServerName: "127.0.0.1"}
	return write("cert.pem", "CERTIFICATE", donor.Certificate().Raw), write("key.pem", "PRIVATE KEY", key), trusting
}

func TestCertificateTerminatesTLS(t *testing.T) {
	certFile, keyFile, trusting := credentials(t)
	proxy := proxyTo(t, upstream(t, "127.0.0.1:0", counter), "-cert", certFile, "-key", keyFile)

	plain := proxy.Dial()
	fmt.Fprint(plain, "not a handshake\n")
	reply, err := io.ReadAll(plain)
	assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	assert.NotContains(t, string(reply), ">")

	requireCounted(t, tls.Client(proxy.Dial(), trusting))
}

func TestBadCertificateIsNamedAtStartUp(t *testing.T) {
	certFile, keyFile, _ := credentials(t)
	refused := func(cause string, args ...string) {
		clitest.RequireRefusal(t, cause, append(args, "-addr", "127.0.0.1:0", "-to", "127.0.0.1:1")...)
	}
	refused("together", "-cert", certFile)
	refused("together", "-key", keyFile)
	refused("open missing.pem", "-cert", "missing.pem", "-key", keyFile)
	refused("-cert README.md", "-cert", "README.md", "-key", keyFile)
	refused("-key README.md", "-cert", certFile, "-key", "README.md")
	refused("switched", "-cert", keyFile, "-key", certFile)
}

func TestMistakesGetOneLine(t *testing.T) {
	taken := upstream(t, "127.0.0.1:0", counter).Addr().String()
	clitest.RequireRefusal(t, "-to is required")
	clitest.RequireRefusal(t, "-from", "-from", taken)
	clitest.RequireRefusal(t, "missing port", "-to", taken, "-addr", "7008")
	clitest.RequireRefusal(t, taken+": bind: address already in use", "-to", "127.0.0.1:1", "-addr", taken)
}

func TestUpstreamAddressIsChecked(t *testing.T) {
	for _, tc := range []struct{ to, addr, want string }{
		{"db.test:5432", ":5432", ""},
		{"[::1]:80", "127.0.0.1:80", ""},
		{"127.0.0.2:80", "127.0.0.1:80", ""},
		{":80", ":8080", ""},
		{"localhost:http", ":8080", ""},
		{"db.test", ":80", "missing port"},
		{"db.test:", ":80", "missing port"},
		{"db.test:65536", ":80", "invalid port"},
		{"::1:80", ":80", "too many colons"},
		{"http://db.test:80", ":81", "no scheme"},
		{"127.0.0.1:80", "127.0.0.1:80", "own address"},
		{"LocalHost:80", "127.0.0.1:80", "own address"},
		{"[::1]:80", "0.0.0.0:80", "own address"},
		{":80", ":80", "own address"},
	} {
		err := checkUpstream(tc.to, tc.addr)
		if tc.want == "" {
			assert.NoError(t, err, tc)
		} else {
			assert.ErrorContains(t, err, tc.want, tc)
		}
	}
}
