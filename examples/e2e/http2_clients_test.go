package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// curl runs curl with the HTTP version "1.1" or "2", and returns its output.
func (site httpSite) curl(t *testing.T, version string, args ...string) string {
	t.Helper()
	flag := "--http" + version
	if version == "2" && strings.HasPrefix(site.url, "http:") {
		flag = "--http2-prior-knowledge"
	}
	return httpRun(t, nil, "curl", append([]string{"-q", "-sS", "--noproxy", "*", "--cacert", site.cert.CertFile, flag}, args...)...)
}

// http2AlsoThroughTheProxy runs test against evloop serve with flags, and against a proxy in front of that.
func http2AlsoThroughTheProxy(t *testing.T, flags []string, test func(*testing.T, httpSite)) {
	httpBothWays(t, flags, test)
	upstream := httpServe(t, "http", flags...)
	for _, scheme := range []string{"http", "h2c"} {
		t.Run("proxy to "+scheme, func(t *testing.T) {
			site := httpStart(t, "https", "proxy", "-to", scheme+"://"+upstream.addr)
			test(t, site)
			assert.Zero(t, site.Stop())
			assert.Equal(t, "listening on "+site.url+"\n", site.Output())
		})
	}
}

func TestHTTP2WithCurl(t *testing.T) {
	dir, content := httpFile(t, 3<<20)
	data := filepath.Join(dir, "data")
	http2AlsoThroughTheProxy(t, []string{"-dir", dir}, func(t *testing.T, site httpSite) {
		curl := func(args ...string) string { return site.curl(t, "2", args...) }
		assert.Equal(t, "Hello, World! 2", curl("-w", " %{http_version}", site.url))
		assert.Contains(t, curl("--head", site.url), "content-length: 13\r\n")
		assert.True(t, string(content) == curl(site.url+"/files/data"))
		assert.Equal(t, string(content[5:10]), curl("--range", "5-9", site.url+"/files/data"))

		echoed := curl("--include", "-H", "Expect: 100-continue", "--data-binary", "@"+data, site.url+"/echo")
		assert.True(t, strings.HasPrefix(echoed, "HTTP/2 100") && strings.HasSuffix(echoed, "\r\n\r\n"+string(content)))
		assert.True(t, string(content) == curl("-H", "Content-Length:", "--data-binary", "@"+data, site.url+"/echo"))
	})
}

func TestHTTP2WithNghttp(t *testing.T) {
	dir, content := httpFile(t, 200<<10)
	data := filepath.Join(dir, "data")
	http2AlsoThroughTheProxy(t, []string{"-dir", dir}, func(t *testing.T, site httpSite) {
		for _, oddity := range [][]string{
			{"--window-bits=8"}, {"--connection-window-bits=16", "--window-bits=30"}, {"--header-table-size=0"},
			{"--padding=255"}, {"--no-content-length", "--trailer=sum: 7"},
		} {
			nghttp := func(args ...string) string { return httpRun(t, nil, "nghttp", append(args, oddity...)...) }
			assert.True(t, string(content) == nghttp(site.url+"/files/data"), "a download with %s", oddity)
			assert.True(t, string(content) == nghttp("--data", data, site.url+"/echo"), "an echo with %s", oddity)
		}
		large := "x-large: " + strings.Repeat("#", 40<<10) // It needs CONTINUATION frames.
		assert.Equal(t, "Hello, World!", httpRun(t, nil, "nghttp", "--header", large, site.url))

		report := httpRun(t, nil, "h2load", "-n4000", "-c10", "-m20", site.url)
		assert.Contains(t, report, "4000 succeeded, 0 failed, 0 errored, 0 timeout")
		assert.Contains(t, report, "Application protocol: h2")
	})
}

const http2NodeScript = `
import { connect, constants } from "node:http2";
import { once } from "node:events";
import { text } from "node:stream/consumers";

const session = connect(process.argv[1]);
const get = (path) => session.request({ ":path": path });
console.log(JSON.parse(await text(get("/json"))).message);

const slow = get("/delay?ms=60000");
const replies = await Promise.all(Array.from({ length: 300 }, (_, i) => text(get("/delay?ms=" + i % 20))));
console.log(replies.every((reply, i) => reply === "waited " + i % 20 + " ms\n"));
slow.close(constants.NGHTTP2_CANCEL);

const echo = session.request({ ":method": "POST", ":path": "/echo" });
echo.write("h\u00e9");
echo.end("llo");
console.log(await text(echo));

const events = get("/events");
console.log((await once(events, "data")).toString().trim());
events.close(constants.NGHTTP2_CANCEL);

const missing = get("/missing");
console.log((await once(missing, "response"))[0][":status"], (await text(missing)).trim());
session.close();
`

func TestHTTP2WithNode(t *testing.T) {
	http2AlsoThroughTheProxy(t, nil, func(t *testing.T, site httpSite) {
		assert.Equal(t, "Hello, World!\ntrue\nhéllo\ndata: 1\n404 not found\n",
			httpRun(t, []string{"NODE_EXTRA_CA_CERTS=" + site.cert.CertFile}, "node", "--input-type=module", "-e", http2NodeScript, site.url))
	})
}

// http2PageScript keeps more streams of events open than a browser would have connections for over HTTP/1.1.
const http2PageScript = `(async () => {
	const sources = Array.from({ length: 10 }, (_, i) => new EventSource("/events?" + i));
	const events = await Promise.all(sources.map(source => new Promise(resolve => source.onmessage = e => resolve(e.data))));
	const body = "😀".repeat(500000);
	const echo = await (await fetch("/echo", { method: "POST", body })).text();
	const replies = await Promise.all(Array.from({ length: 200 }, (_, i) => fetch("/json?" + i).then(r => r.json())));
	sources.forEach(source => source.close());
	const protocols = new Set(performance.getEntries().filter(e => e.nextHopProtocol).map(e => e.nextHopProtocol));
	return [events.join(""), echo === body, replies.every(r => r.message === "Hello, World!"), ...protocols].join();
})()`

func TestHTTP2InChromium(t *testing.T) {
	browser := rig.Browser(t, chromedp.IgnoreCertErrors)
	upstream := httpServe(t, "http")
	for name, command := range map[string][]string{"serve": {"serve"}, "proxy": {"proxy", "-to", upstream.url}} {
		t.Run(name, func(t *testing.T) {
			site := httpStart(t, "https", command...)
			require.NoError(t, chromedp.Do(browser, chromedp.Navigate(site.url)))
			for script, want := range map[string]string{
				http2PageScript: "1111111111,true,true,h2",
				fmt.Sprintf(wsScript, "wss://"+site.addr+"/ws"): "echo,echo,permessage-deflate,4001,done,true",
			} {
				got, err := chromedp.Run(browser, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
				require.NoError(t, err)
				assert.Equal(t, want, got)
			}
			assert.Zero(t, site.Stop())
			assert.NotContains(t, site.Output(), "cut off", "the browser's idle connection does not hold up a shutdown")
		})
	}
}
