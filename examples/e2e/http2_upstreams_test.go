package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
)

// An http2Front says how a real server is to speak HTTP/2 in front of a handler of the test's. Each one that relays
// to the handler tells it the client's protocol in X-Protocol.
type http2Front struct {
	addr       string
	socket     *os.File
	cert       rig.Certificate
	secure     bool
	maxStreams int
	backend    *httptest.Server
}

// start runs a program that finds the socket as its descriptor 3.
func (f http2Front) start(t *testing.T, env []string, tool string, args ...string) *rig.Process {
	cmd := exec.Command(rig.Tool(t, tool), args...)
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), env...), []*os.File{f.socket}
	return rig.StartCommand(t, cmd)
}

const http2NginxConfig = `
daemon off; user root; pid nginx.pid; error_log stderr notice;
events {}
http {
	access_log off; client_max_body_size 0;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server {
		listen %s http2 %s; ssl_certificate %s; ssl_certificate_key %s;
		http2_max_concurrent_streams %d;
		location /trailer { add_trailer Sum 7; return 200 "body"; }
		location / { proxy_pass %s; proxy_set_header Host $http_host; proxy_set_header X-Protocol $server_protocol; }
	}
}`

func (f http2Front) nginx(t *testing.T) (reload func()) {
	dir, ssl := t.TempDir(), map[bool]string{true: "ssl"}[f.secure]
	config := fmt.Appendf(nil, http2NginxConfig, f.addr, ssl, f.cert.CertFile, f.cert.KeyFile, f.maxStreams, f.backend.URL)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), config, 0o600))
	require.NoError(t, syscall.SetNonblock(int(f.socket.Fd()), true)) // nginx expects that of a socket that it inherits.
	master := f.start(t, []string{"NGINX=3;"}, "nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	master.Await("start worker process ")
	t.Cleanup(func() { master.Stop() }) // Killing it would leave its worker behind.
	reloads := 0
	return func() {
		reloads++
		master.Signal(syscall.SIGHUP)
		master.Await(fmt.Sprintf(`(?s)(exited with code 0.*){%d}`, reloads))
	}
}

const http2HAProxyConfig = `
global
	maxconn 200
	tune.h2.max-concurrent-streams %d
listen front
	mode http
	bind fd@3 %s
	timeout client 30s
	timeout connect 30s
	timeout server 30s
	http-request set-header X-Protocol HTTP/%%[req.ver]
	server backend %s
`

func (f http2Front) haproxy(t *testing.T) (reload func()) {
	bind, config := "proto h2", filepath.Join(t.TempDir(), "haproxy.cfg")
	if f.secure {
		require.NoError(t, os.Symlink(f.cert.CertFile, config+".pem"))
		require.NoError(t, os.Symlink(f.cert.KeyFile, config+".pem.key"))
		bind = "ssl alpn h2,http/1.1 crt " + config + ".pem"
	}
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, http2HAProxyConfig, f.maxStreams, bind, f.backend.Listener.Addr()), 0o600))
	return replaceOnReload(t, syscall.SIGUSR1, func() *rig.Process { return f.start(t, nil, "haproxy", "-db", "-f", config) })
}

const http2NodeServerScript = `
const fs = require("fs"), http = require("http"), http2 = require("http2");
const [backend, maxStreams, secure, cert, key] = process.argv.slice(1);
const options = { settings: { maxConcurrentStreams: +maxStreams }, cert: fs.readFileSync(cert), key: fs.readFileSync(key) };
const without = (fields, names) => Object.fromEntries(Object.entries(fields).filter(([name]) => !names.test(name)));
const server = (secure == "true" ? http2.createSecureServer : http2.createServer)(options, (req, res) => {
	const headers = { ...without(req.headers, /^:|^expect$/), host: req.authority, "x-protocol": "HTTP/" + req.httpVersion };
	req.pipe(http.request(backend, { method: req.method, path: req.url, headers }, reply => {
		res.writeHead(reply.statusCode, without(reply.headers, /^(connection|keep-alive|transfer-encoding)$/));
		reply.on("end", () => res.addTrailers(reply.trailers)).pipe(res);
	}));
});
const sessions = [];
server.on("session", session => server.listening ? sessions.push(session) : session.close());
process.on("SIGTERM", () => { server.close(() => process.exit()); sessions.forEach(session => session.close()); });
server.listen({ fd: 3 }, () => console.log("ready"));
`

func (f http2Front) node(t *testing.T) (reload func()) {
	return replaceOnReload(t, syscall.SIGTERM, func() *rig.Process {
		p := f.start(t, nil, "node", "-e", http2NodeServerScript,
			f.backend.URL, fmt.Sprint(f.maxStreams), fmt.Sprint(f.secure), f.cert.CertFile, f.cert.KeyFile)
		p.Await("ready")
		return p
	})
}

// replaceOnReload starts a server. A reload starts another, and lets the old one finish what it has begun.
func replaceOnReload(t *testing.T, finish os.Signal, start func() *rig.Process) (reload func()) {
	server := start()
	return func() {
		old := server
		server = start()
		old.Signal(finish)
		require.Zero(t, old.Wait())
	}
}

func (f http2Front) netHTTP(t *testing.T) (reload func()) {
	start := func() *http.Server {
		ln, err := net.FileListener(f.socket)
		require.NoError(t, err)
		server := &http.Server{Handler: f.backend.Config.Handler, Protocols: http2Only(), HTTP2: &http.HTTP2Config{MaxConcurrentStreams: f.maxStreams}}
		if f.secure {
			server.TLSConfig = serverConfigOf(t, f.cert)
			server.TLSConfig.NextProtos = []string{"h2"}
			ln = tls.NewListener(ln, server.TLSConfig)
		}
		go func() { _ = server.Serve(ln) }() // It fails only by being stopped.
		t.Cleanup(func() { _ = server.Close() })
		return server
	}
	server := start()
	return func() {
		old := server
		server = start()
		ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
		defer cancel()
		require.NoError(t, old.Shutdown(ctx))
	}
}

// onEachHTTP2Server runs test against each real server, without and with TLS, in front of h.
func onEachHTTP2Server(t *testing.T, maxStreams int, newHandler func(*testing.T) http.Handler, test func(t *testing.T, url string, cert rig.Certificate, reload func())) {
	for name, start := range map[string]func(http2Front, *testing.T) func(){
		"nginx": http2Front.nginx, "haproxy": http2Front.haproxy, "node": http2Front.node, "net/http": http2Front.netHTTP,
	} {
		for _, scheme := range []string{"h2c", "https"} {
			t.Run(name+" "+scheme, func(t *testing.T) {
				h := newHandler(t)
				backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					assert.Contains(t, []string{r.Proto, r.Header.Get("X-Protocol")}, "HTTP/2.0")
					h.ServeHTTP(w, r)
				}))
				t.Cleanup(backend.Close)
				ln, socket := listenToPassOn(t)
				front := http2Front{ln.Addr().String(), socket, rig.NewCertificate(t), scheme == "https", maxStreams, backend}
				test(t, scheme+"://"+front.addr, front.cert, start(front, t))
			})
		}
	}
}

func TestHTTP2ClientAgainstRealServers(t *testing.T) {
	newHandler := func(t *testing.T) http.Handler { return upstreamGoHandler(t.TempDir()) }
	onEachHTTP2Server(t, 100, newHandler, func(t *testing.T, url string, cert rig.Certificate, _ func()) {
		checkRealUpstream(t, url, cert, "")
		t.Setenv("SSL_CERT_FILE", cert.CertFile) // for the proxy
		p, addr := rig.Serve(t, "cmd/evloop", "proxy", "-to", url)
		checkRealUpstream(t, "http://"+addr, cert, "127.0.0.1")
		checkRealUpstream(t, "h2c://"+addr, cert, "127.0.0.1")
		assert.Zero(t, p.Stop())
		assert.NotContains(t, p.Output(), "upstream "+url)
	})
}

// echoEachOrderOnce fails the test if it is sent the same body twice.
func echoEachOrderOnce(t *testing.T) http.Handler {
	var seen sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		order, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		_, repeated := seen.LoadOrStore(string(order), true)
		assert.False(t, repeated, "%.20s came twice", order)
		_, _ = w.Write(order)
	})
}

func TestHTTP2ClientLosesNoPostToFewStreamsOrAReload(t *testing.T) {
	const maxStreams, atOnce, reloads = 3, 16, 3
	onEachHTTP2Server(t, maxStreams, echoEachOrderOnce, func(t *testing.T, url string, cert rig.Certificate, reload func()) {
		loop, err := reactor.New(reactor.WithErrorHandler(func(err error) { t.Error(err) }))
		require.NoError(t, err)
		defer loop.Close()
		client := http1.NewClient(loop, &http1.ClientConfig{Dial: reactor.DialConfig{ConnConfig: reactor.ConnConfig{TLS: cert.Client}}})
		var orders atomic.Int64
		var enough atomic.Bool
		var post func()
		post = func() {
			order := strings.Repeat(fmt.Sprintln("order", orders.Add(1)), 100)
			client.Do(context.Background(), http1.ClientRequest{Method: "POST", URL: url, Body: []byte(order)}, func(reply *http1.Reply, err error) {
				if assert.NoError(t, err) && assert.Equal(t, order, string(reply.Body)) && !enough.Load() {
					post()
				}
			})
		}
		for range atOnce {
			post()
		}
		ended := make(chan error)
		go func() { ended <- loop.Run(context.Background()) }()
		defer func() {
			enough.Store(true)
			assert.NoError(t, <-ended)
			t.Logf("%d POSTs on %d connections", orders.Load(), loop.Stats().Opened)
			assert.Greater(t, int(loop.Stats().Opened), reloads)
		}()
		goOn := func() {
			goal := orders.Load() + 10*atOnce
			require.Eventually(t, func() bool { return orders.Load() >= goal || t.Failed() }, rig.Patience, pollPeriod)
		}
		for range reloads {
			goOn()
			reload()
		}
		goOn()
	})
}
