package main

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// start runs a command of evloop on a free port until the test ends, and returns what it
// prints after its first line too.
func start(t *testing.T, command string, flags ...string) (visitor, *bufio.Scanner) {
	output, stdout, err := os.Pipe()
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.Background())
	var stderr strings.Builder
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		status <- run(ctx, append([]string{command, "-addr", "127.0.0.1:0"}, flags...), stdout, &stderr)
	}()
	transport := new(http.Transport)
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		stop()
		assert.Zero(t, <-status)
		assert.Empty(t, stderr.String())
		assert.NoError(t, output.Close())
	})
	lines := bufio.NewScanner(output)
	require.True(t, lines.Scan())
	site, ok := strings.CutPrefix(lines.Text(), "listening on ")
	require.True(t, ok, lines.Text())
	return visitor{t, &http.Client{Transport: transport}, site}, lines
}

func TestMaxBodyFlag(t *testing.T) {
	v, _ := start(t, "serve", "-max-body", "010")
	assert.Equal(t, "0123456789", v.fetch(http.MethodPost, "/echo", strings.NewReader("0123456789")).body)
	for _, route := range []string{"/echo", "/json"} {
		for _, body := range []io.Reader{strings.NewReader("0123456789a"), unsized("0123456789a")} {
			assert.Equal(t, http.StatusRequestEntityTooLarge, v.fetch(http.MethodPost, route, body).status)
		}
	}
}

// startTLS is start for serve with a certificate, and a visitor that would rather speak HTTP/2.
func startTLS(t *testing.T, flags ...string) visitor {
	lender := httptest.NewUnstartedServer(nil) // for its certificate, and a client that trusts it
	lender.EnableHTTP2 = true
	lender.StartTLS()
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	dir := t.TempDir()
	writeFile(t, dir, "cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	writeFile(t, dir, "key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	v, _ := start(t, "serve", append(flags, "-cert", filepath.Join(dir, "cert"), "-key", filepath.Join(dir, "key"))...)
	require.True(t, strings.HasPrefix(v.site, "https://127.0.0.1:"), v.site)
	v.client = lender.Client()
	t.Cleanup(v.client.CloseIdleConnections)
	return v
}

func TestHTTP2FlagChangesTheProtocolAndNoAnswer(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "a.txt", "A")
	plain, both := startTLS(t, "-dir", dir, "-http2=false"), startTLS(t, "-dir", dir)
	for want, v := range map[string]visitor{"HTTP/1.1": plain, "HTTP/2.0": both} {
		res, err := v.open(t.Context(), http.MethodGet, "/events", nil)
		require.NoError(t, err)
		first, _ := bufio.NewReader(res.Body).ReadString('\n')
		assert.Equal(t, want+" data: 1\n", res.Proto+" "+first)
		require.NoError(t, res.Body.Close())
	}
	for _, target := range []string{"/", "/plaintext", "/json", "/echo", "/delay?ms=1", "/work?ms=1", "/work", "/files/", "/files/a.txt", "/files/b", "/none"} {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodTrace} {
			assert.Equal(t, plain.fetch(method, target, strings.NewReader("body")), both.fetch(method, target, strings.NewReader("body")), "%s %s", method, target)
		}
	}
}

func writeFile(t *testing.T, dir, name, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
}

func TestDirFlagServesNothingOutsideIt(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "public")
	writeFile(t, top, "secret", "classified")
	writeFile(t, dir, "sub/é b.txt", "hello")

	v, _ := start(t, "serve", "-dir", dir)
	assert.Equal(t, page{http.StatusOK, plainText, "hello"}, v.get("/files/sub/%C3%A9%20b.txt"))
	assert.Contains(t, v.get("/files").body, `href="sub/"`)
	assert.Contains(t, v.get("/files/sub").body, "é b.txt")
	assert.Equal(t, http.StatusMethodNotAllowed, v.fetch(http.MethodPut, "/files/sub/", strings.NewReader("x")).status)
	for _, name := range []string{
		"none", "../secret", "%2e%2e/secret", "..%2fsecret", "sub/..%2f..%2fsecret", "/" + filepath.ToSlash(top) + "/secret",
	} {
		got := v.get("/files/" + name)
		assert.Equal(t, http.StatusNotFound, got.status, name)
		assert.NotContains(t, got.body, "classified", name)
	}
}

func TestDirFlagHidesDotFilesUnlessAskedAndFollowsARebuiltDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "public")
	writeFile(t, dir, ".env", "secret")
	usual, _ := start(t, "serve", "-dir", dir)
	asked, _ := start(t, "serve", "-dir", dir, "-hidden")
	assert.Equal(t, http.StatusNotFound, usual.get("/files/.env").status)
	assert.Equal(t, "secret", asked.get("/files/.env").body)

	require.NoError(t, os.RemoveAll(dir))
	writeFile(t, dir, "new.txt", "rebuilt")
	assert.Equal(t, "rebuilt", usual.get("/files/new.txt").body)
}

func TestInspectFlagShowsEachLoop(t *testing.T) {
	v, lines := start(t, "serve", "-loops", "3", "-inspect", "127.0.0.1:0")
	assert.Equal(t, greeting, v.get("/").body)
	require.True(t, lines.Scan())
	v.site = strings.TrimPrefix(lines.Text(), "inspector on ")
	metrics := v.get("metrics").body
	assert.Contains(t, metrics, `loop="2"`)
	assert.NotContains(t, metrics, `loop="3"`)
}
