package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
)

// Each real server here stores what is PUT and gives it back, and answers /who with what it was told of the
// request, /trailer with a trailer, /close without keeping the connection, and anything else with 404.

const upstreamNginxConfig = `
daemon off; master_process off; pid nginx.pid; error_log stderr notice;
events {}
http {
	access_log off; client_max_body_size 0;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server {
		listen %s; listen %s ssl; ssl_certificate %s; ssl_certificate_key %s;
		root .;
		location /store/ { dav_methods PUT; create_full_put_path on; }
		location /who { return 200 "$request_uri $http_host $http_x_forwarded_for"; }
		location /trailer { add_trailer Sum 7; return 200 "body"; }
		location /close { keepalive_timeout 0; return 200 "last"; }
	}
}`

const upstreamNodeScript = `
const fs = require("fs"), store = new Map();
function serve(req, res) {
	if (req.method == "PUT") {
		const pieces = [];
		req.on("data", p => pieces.push(p)).on("end", () => { store.set(req.url, Buffer.concat(pieces)); res.writeHead(201).end(); });
	} else if (store.has(req.url)) res.end(store.get(req.url));
	else if (req.url.startsWith("/who")) res.end([req.url, req.headers.host, req.headers["x-forwarded-for"]].join(" "));
	else if (req.url == "/trailer") { res.writeHead(200, {Trailer: "Sum"}).write("body"); res.addTrailers({Sum: 7}); res.end(); }
	else if (req.url == "/close") res.writeHead(200, {Connection: "close"}).end("last");
	else res.writeHead(404).end();
}
const listen = (server, label) => server.listen(0, "127.0.0.1", () => console.log(label, "127.0.0.1:" + server.address().port));
listen(require("http").createServer(serve), "plain");
listen(require("https").createServer({cert: fs.readFileSync(process.argv[1]), key: fs.readFileSync(process.argv[2])}, serve), "secure");
`

func upstreamGoHandler(dir string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch file := filepath.Join(dir, filepath.Base(r.URL.Path)); {
		case r.Method == http.MethodPut:
			body, _ := io.ReadAll(r.Body) // The test reads back what was stored.
			_ = os.WriteFile(file, body, 0o600)
			w.WriteHeader(http.StatusCreated)
		case strings.HasPrefix(r.URL.Path, "/who"):
			fmt.Fprint(w, r.RequestURI, " ", r.Host, " ", r.Header.Get("X-Forwarded-For"))
		case r.URL.Path == "/trailer":
			w.Header().Set("Trailer", "Sum")
			_, _ = io.WriteString(w, "body")
			w.Header().Set("Sum", "7")
		case r.URL.Path == "/close":
			w.Header().Set("Connection", "close")
			_, _ = io.WriteString(w, "last")
		default:
			http.ServeFile(w, r, file)
		}
	})
}

// realUpstreams start a server, and return its http and https URLs.
var realUpstreams = map[string]func(*testing.T, rig.Certificate) (plain, secure string){
	"nginx": func(t *testing.T, cert rig.Certificate) (string, string) {
		addrs := []string{rig.ReserveAddr(t), rig.ReserveAddr(t)}
		dir, config := t.TempDir(), fmt.Sprintf(upstreamNginxConfig, addrs[0], addrs[1], cert.CertFile, cert.KeyFile)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600))
		rig.Start(t, rig.Tool(t, "nginx"), "-p", dir, "-c", "nginx.conf", "-e", "stderr").Await("event method") // It is listening by then.
		return "http://" + addrs[0], "https://" + addrs[1]
	},
	"node": func(t *testing.T, cert rig.Certificate) (string, string) {
		p := rig.Start(t, rig.Tool(t, "node"), "-e", upstreamNodeScript, cert.CertFile, cert.KeyFile)
		return "http://" + p.Addr("plain"), "https://" + p.Addr("secure")
	},
	"net/http": func(t *testing.T, cert rig.Certificate) (string, string) {
		pair, err := tls.LoadX509KeyPair(cert.CertFile, cert.KeyFile)
		require.NoError(t, err)
		plain, secure := httptest.NewServer(upstreamGoHandler(t.TempDir())), httptest.NewUnstartedServer(upstreamGoHandler(t.TempDir()))
		secure.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}
		secure.EnableHTTP2 = true
		secure.StartTLS()
		t.Cleanup(plain.Close)
		t.Cleanup(secure.Close)
		return plain.URL, secure.URL
	},
}

// callOnLoop runs loop until one call is done. If pieces are given, they are streamed as its body.
func callOnLoop(t *testing.T, loop *reactor.Loop, client *http1.Client, req http1.ClientRequest, pieces ...[]byte) (reply *http1.Reply) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	var call *http1.Call
	req.StreamBody = pieces != nil
	req.OnDrain = func() {
		for ; len(pieces) > 0 && !call.Full(); pieces = pieces[1:] {
			_, err := call.Write(pieces[0])
			assert.NoError(t, err)
		}
		if len(pieces) == 0 {
			call.End()
		}
	}
	call = client.Do(ctx, req, func(r *http1.Reply, err error) { reply = r; assert.NoError(t, err) })
	require.NoError(t, loop.Run(t.Context()))
	require.NotNil(t, reply)
	return reply
}

// checkRealUpstream makes every kind of request with our client. forwardedFor is what the server should be told.
func checkRealUpstream(t *testing.T, url string, cert rig.Certificate, forwardedFor string) {
	loop, err := reactor.New()
	require.NoError(t, err)
	defer loop.Close()
	client := http1.NewClient(loop, &http1.ClientConfig{Dial: reactor.DialConfig{ConnConfig: reactor.ConnConfig{TLS: cert.Client}}})
	do := func(method, path string, header http.Header, body []byte, pieces ...[]byte) *http1.Reply {
		return callOnLoop(t, loop, client, http1.ClientRequest{Method: method, URL: url + path, Header: header, Body: body}, pieces...)
	}

	const target = "/who/a%2Fb//c?x=%zz;y"
	assert.Equal(t, target+" site "+forwardedFor, string(do("GET", target, http.Header{"Host": {"site"}}, nil).Body))
	assert.Equal(t, http.StatusNotFound, do("GET", "/absent", nil, nil).Status)
	// Over HTTP/2 nginx sends a length and then a trailer that it has not announced. HTTP/1.1 needs notice of that.
	reply := do("GET", "/trailer", http.Header{"Te": {"trailers"}}, nil)
	assert.Equal(t, "body 7", string(reply.Body)+" "+reply.Trailer.Get("Sum"))

	large := bytes.Repeat([]byte("0123456789abcdef-"), 200_000)
	name := "/store/" + strings.NewReplacer(":", "", "/", "").Replace(url)
	assert.Equal(t, http.StatusCreated, do("PUT", name+"whole", http.Header{"Expect": {"100-continue"}}, large).Status)
	assert.Equal(t, http.StatusCreated, do("PUT", name+"chunks", nil, nil, large[:1], large[1:1<<20], large[1<<20:]).Status)
	for _, path := range []string{name + "whole", name + "chunks"} {
		assert.True(t, bytes.Equal(large, do("GET", path, nil, nil).Body), path)
		assert.Empty(t, do("HEAD", path, nil, nil).Body)
	}
	assert.EqualValues(t, 1, loop.Stats().Opened, "one connection has served them all")
	for range 2 {
		assert.Equal(t, "last", string(do("GET", "/close", nil, nil).Body))
	}
}

func TestGatewayAgainstRealServers(t *testing.T) {
	cert := rig.NewCertificate(t)
	t.Setenv("SSL_CERT_FILE", cert.CertFile) // for the proxy
	for name, start := range realUpstreams {
		t.Run(name, func(t *testing.T) {
			plain, secure := start(t, cert)
			for _, url := range []string{plain, secure} {
				checkRealUpstream(t, url, cert, "")
				p, addr := rig.Serve(t, "cmd/evloop", "proxy", "-to", url)
				checkRealUpstream(t, "http://"+addr, cert, "127.0.0.1")
				assert.Zero(t, p.Stop())
				assert.NotContains(t, p.Output(), "upstream "+url)
			}
		})
	}
}

func TestGatewayRelaysAWebSocketFromTLS(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer c.Close()
		for kind, message, err := c.ReadMessage(); err == nil; kind, message, err = c.ReadMessage() {
			_ = c.WriteMessage(kind, append(message, r.Header.Get("X-Forwarded-Proto")...))
		}
	}))
	defer upstream.Close()
	cert := rig.NewCertificate(t)
	_, addr := rig.Serve(t, "cmd/evloop", "proxy", "-to", upstream.URL, "-cert", cert.CertFile, "-key", cert.KeyFile)
	dialer := websocket.Dialer{TLSClientConfig: cert.Client, HandshakeTimeout: rig.Patience}

	_, refusal, err := dialer.Dial("wss://"+addr, http.Header{"Origin": {"https://elsewhere.test"}})
	require.ErrorIs(t, err, websocket.ErrBadHandshake)
	defer refusal.Body.Close()
	assert.Equal(t, http.StatusForbidden, refusal.StatusCode)

	c, res, err := dialer.Dial("wss://"+addr, http.Header{"Origin": {"https://" + addr}})
	require.NoError(t, err)
	defer res.Body.Close()
	defer c.Close()
	require.NoError(t, c.SetReadDeadline(time.Now().Add(rig.Patience)))
	text := strings.Repeat("x", 1<<20)
	require.NoError(t, c.WriteMessage(websocket.TextMessage, []byte(text)))
	_, message, err := c.ReadMessage()
	require.NoError(t, err)
	assert.True(t, text+"https" == string(message))
}
