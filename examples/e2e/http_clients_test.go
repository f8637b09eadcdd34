package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// An httpSite is a running evloop serve or evloop proxy.
type httpSite struct {
	*rig.Process
	addr, url string
	cert      rig.Certificate
	client    *http.Client
}

var httpSchemes = []string{"http", "https"}

func httpServe(t *testing.T, scheme string, flags ...string) httpSite {
	return httpStart(t, scheme, append([]string{"serve"}, flags...)...)
}

// httpStart starts either command of evloop. The site's client speaks HTTP/1.1.
func httpStart(t *testing.T, scheme string, args ...string) httpSite {
	site := httpSite{cert: rig.NewCertificate(t)}
	if scheme == "https" {
		args = append(args, "-cert", site.cert.CertFile, "-key", site.cert.KeyFile)
	}
	site.Process, site.addr = rig.Serve(t, "cmd/evloop", args...)
	site.url = scheme + "://" + site.addr
	site.client = &http.Client{Transport: &http.Transport{TLSClientConfig: site.cert.Client}}
	return site
}

// http2Only is HTTP/2, with or without TLS, and nothing to fall back on.
func http2Only() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return protocols
}

func http2Client(t *testing.T, cert rig.Certificate) *http.Client {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: cert.Client.Clone(), Protocols: http2Only()}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// httpOnBothProtocols is httpBothWays with a client of HTTP/1.1, and again with one of HTTP/2.
func httpOnBothProtocols(t *testing.T, flags []string, test func(*testing.T, httpSite)) {
	t.Run("HTTP1", func(t *testing.T) { httpBothWays(t, flags, test) })
	t.Run("HTTP2", func(t *testing.T) {
		httpBothWays(t, flags, func(t *testing.T, site httpSite) {
			site.client = http2Client(t, site.cert)
			test(t, site)
		})
	})
}

// httpBothWays runs test without and with TLS, and checks that the server has nothing to complain of.
func httpBothWays(t *testing.T, flags []string, test func(*testing.T, httpSite)) {
	for _, scheme := range httpSchemes {
		t.Run(scheme, func(t *testing.T) {
			site := httpServe(t, scheme, flags...)
			test(t, site)
			site.client.CloseIdleConnections()
			assert.Zero(t, site.Stop())
			assert.Equal(t, "listening on "+site.url+"\n", site.Output())
		})
	}
}

// httpRun runs a tool to its end, and returns its standard output.
func httpRun(t *testing.T, env []string, tool string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, rig.Tool(t, tool), args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return string(out)
}

// httpFile makes a directory with a file of random bytes called "data".
func httpFile(t *testing.T, size int) (dir string, content []byte) {
	dir, content = t.TempDir(), make([]byte, size)
	_, _ = rand.Read(content)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data"), content, 0o600))
	return dir, content
}

func TestHTTPWithCurl(t *testing.T) {
	dir, content := httpFile(t, 3<<20)
	httpBothWays(t, []string{"-dir", dir, "-max-body", "4000000"}, func(t *testing.T, site httpSite) {
		curl := func(args ...string) string {
			return httpRun(t, nil, "curl", append([]string{"-q", "-sS", "--noproxy", "*", "--http1.1", "--cacert", site.cert.CertFile}, args...)...)
		}
		upload := "@" + filepath.Join(dir, "data")
		assert.Equal(t, `Hello, World!1{"message":"Hello, World!"}0waited 5 ms`+"\n0",
			curl("-w", "%{num_connects}", site.url, site.url+"/json", site.url+"/delay?ms=5"), "one connection serves all three")
		assert.Equal(t, "Hello, World!", curl("--http1.0", site.url))
		version := map[string]string{"http://" + site.addr: "1.1", "https://" + site.addr: "2"}[site.url]
		assert.Equal(t, "Hello, World!"+version, curl("--http2", "-w", "%{http_version}", site.url), "ALPN is heeded, and Upgrade: h2c is not")
		assert.Contains(t, curl("--head", site.url), "Content-Length: 13\r\n")
		assert.Equal(t, "Hello, World!", curl("--request-target", site.url+"/plaintext", site.url))

		echoed := curl("--include", "--data-binary", upload, site.url+"/echo")
		assert.True(t, strings.HasPrefix(echoed, "HTTP/1.1 100 Continue\r\n") && strings.HasSuffix(echoed, "\r\n\r\n"+string(content)))
		assert.True(t, string(content) == curl("-H", "Transfer-Encoding: chunked", "--data-binary", upload, site.url+"/echo"))
		assert.Equal(t, "the body is too large\n413", curl("-w", "%{http_code}", "--data-binary", upload, "--data-binary", upload, site.url+"/echo"))

		assert.True(t, string(content) == curl(site.url+"/files/data"))
		assert.Equal(t, string(content[5:10]), curl("--range", "5-9", site.url+"/files/data"))
	})
}

func TestHTTPWithGosClient(t *testing.T) {
	_, content := httpFile(t, 20<<20)
	httpOnBothProtocols(t, nil, func(t *testing.T, site httpSite) {
		post := func(body io.Reader) (int, []byte) {
			res, err := site.client.Post(site.url+"/echo", "text/html", body)
			require.NoError(t, err)
			defer res.Body.Close()
			got, err := io.ReadAll(res.Body)
			require.NoError(t, err)
			return res.StatusCode, got
		}
		for _, size := range []int{0, 1, 1 << 10, 1<<10 + 1, 64 << 10, 16 << 20} {
			for _, body := range []io.Reader{bytes.NewReader(content[:size]), io.MultiReader(bytes.NewReader(content[:size]))} {
				status, got := post(body)
				assert.Equal(t, http.StatusOK, status)
				assert.True(t, bytes.Equal(content[:size], got), "%d bytes from a %T", size, body)
			}
		}
		for _, body := range []io.Reader{bytes.NewReader(content), io.MultiReader(bytes.NewReader(content))} {
			status, _ := post(body)
			assert.Equal(t, http.StatusRequestEntityTooLarge, status)
		}
	})
}

const httpFetchScript = `
const site = process.argv[1];
console.log((await (await fetch(site + "/json")).json()).message);

const pieces = ["h\u00e9", "llo"].map((piece) => Buffer.from(piece));
const body = (async function* () { yield* pieces; })();
console.log(await (await fetch(site + "/echo", { method: "POST", body, duplex: "half" })).text());

const replies = await Promise.all(Array.from({ length: 20 }, (_, ms) => fetch(site + "/work?ms=" + ms).then((r) => r.text())));
console.log(replies.every((text, ms) => text === "worked " + ms + " ms\n"));

const bad = await fetch(site + "/delay?ms=soon");
console.log(bad.status, (await bad.text()).trim());

for await (const event of (await fetch(site + "/events")).body) {
  console.log(Buffer.from(event).toString().split("\n")[0]);
  break;
}
`

func TestHTTPWithNodesFetch(t *testing.T) {
	httpBothWays(t, []string{"-loops", "2"}, func(t *testing.T, site httpSite) {
		assert.Equal(t,
			fmt.Sprintln("Hello, World!\nhéllo\ntrue\n400 ms must be given once, as a whole number from 0 to 60000\ndata: 1"),
			httpRun(t, []string{"NODE_EXTRA_CA_CERTS=" + site.cert.CertFile}, "node", "--input-type=module", "-e", httpFetchScript, site.url))
	})
}
