package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	gorilla "github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/websocket"
)

var (
	wsConfigs = map[string]websocket.Config{"alone": {Compress: true}, "context": {Compress: true, ContextTakeover: true}}
	// nodeWSOptions are each tried on Node's client and on its server.
	nodeWSOptions = []string{
		`{}`,
		`{"serverNoContextTakeover": true, "clientNoContextTakeover": true}`,
		`{"serverMaxWindowBits": 9, "clientMaxWindowBits": 9}`,
	}
)

// nodeWS finds the package ws where Debian's node-ws puts it.
func nodeWS(t *testing.T, role, options string) *rig.Process {
	cmd := exec.Command(rig.Tool(t, "node"), filepath.Join("testdata", "ws.js"), role, options)
	cmd.Env = append(os.Environ(), "NODE_PATH=/usr/share/nodejs"+string(os.PathListSeparator)+os.Getenv("NODE_PATH"))
	return rig.StartCommand(t, cmd)
}

type wsEcho struct{ websocket.BaseHandler }

func (wsEcho) OnMessage(c *websocket.Conn, kind websocket.Kind, msg []byte) { _ = c.Send(kind, msg) }

func serveWSEcho(t *testing.T, cfg websocket.Config) (addr string) {
	loop, err := reactor.New()
	require.NoError(t, err)
	server := http1.NewServer(loop, func(w *http1.Response, r *http1.Request) { _ = websocket.Upgrade(w, r, wsEcho{}, &cfg) }, nil)
	ln, err := loop.Listen("tcp", "127.0.0.1:0", server.NewHandler, nil)
	require.NoError(t, err)
	ended := make(chan error)
	go func() { ended <- loop.Run(t.Context()) }()
	t.Cleanup(func() {
		assert.NoError(t, <-ended)
		assert.NoError(t, loop.Close())
	})
	return ln.Addr().String()
}

func TestWebSocketCompressionWithNodesClient(t *testing.T) {
	_, command := rig.Serve(t, "cmd/evloop", "serve")
	for _, addr := range []string{command, serveWSEcho(t, wsConfigs["context"])} {
		for _, options := range nodeWSOptions {
			client := nodeWS(t, "ws://"+addr+"/ws", options)
			require.Zero(t, client.Wait(), client.Output())
			assert.Equal(t, "permessage-deflate, closed with 4001, compressed\n", client.Output(), options)
		}
	}
}

// A wsCaller sends each message when the one before it has come back, and then closes.
type wsCaller struct {
	websocket.BaseHandler
	t        *testing.T
	messages [][]byte
	status   websocket.Status
	err      error
}

func (w *wsCaller) OnOpen(c *websocket.Conn) {
	assert.NoError(w.t, c.Send(websocket.Binary, w.messages[0]))
}

func (w *wsCaller) OnMessage(c *websocket.Conn, _ websocket.Kind, msg []byte) {
	assert.True(w.t, bytes.Equal(w.messages[0], msg), "the echo of %d bytes differs", len(w.messages[0]))
	if w.messages = w.messages[1:]; len(w.messages) == 0 {
		assert.NoError(w.t, c.Close(4001, "done"))
		return
	}
	w.OnOpen(c)
}

func (w *wsCaller) OnClose(_ *websocket.Conn, status websocket.Status, err error) {
	w.status, w.err = status, err
}

// callWS has our client talk to an echo, and checks that less went each way than was said.
func callWS(t *testing.T, url string, cfg *websocket.DialConfig) error {
	caller, said := &wsCaller{t: t}, 0
	verse := strings.Repeat(rand.Text(), 2)
	for range 60 {
		verse += rand.Text()
	}
	for _, size := range []int{0, 16, 300, 300, 5000, 5000, 40_000, 300_000, 300} {
		caller.messages = append(caller.messages, []byte(strings.Repeat(verse, 1+size/len(verse))[:size]))
		said += size
	}
	loop, err := reactor.New()
	require.NoError(t, err)
	defer loop.Close()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	websocket.Dial(ctx, loop, url, caller, cfg)
	require.NoError(t, loop.Run(ctx))
	if caller.err == nil {
		assert.Empty(t, caller.messages)
		assert.EqualValues(t, 4001, caller.status.Code)
		assert.Less(t, max(loop.Stats().BytesRead, loop.Stats().BytesWritten), uint64(said*3/4))
	}
	return caller.err
}

func TestWebSocketClientWithNodesServer(t *testing.T) {
	for _, options := range append(nodeWSOptions, `{"serverNoContextTakeover": false}`) {
		addr := nodeWS(t, "server", options).Await(`listening on (\S+)`)[1]
		for name, cfg := range wsConfigs {
			assert.NoError(t, callWS(t, "ws://"+addr, &websocket.DialConfig{Config: cfg}), "%s %s", name, options)
		}
	}
}

func TestWebSocketClientWithGorillasServer(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			http.Error(w, "who?", http.StatusUnauthorized)
			return
		}
		c, err := (&gorilla.Upgrader{EnableCompression: true}).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer c.Close()
		for kind, msg, err := c.ReadMessage(); err == nil; kind, msg, err = c.ReadMessage() {
			_ = c.WriteMessage(kind, msg)
		}
	})
	for _, server := range []*httptest.Server{httptest.NewServer(echo), httptest.NewTLSServer(echo)} {
		defer server.Close()
		url, trust := "ws"+strings.TrimPrefix(server.URL, "http"), server.Client().Transport.(*http.Transport).TLSClientConfig
		for name, config := range wsConfigs {
			cfg := &websocket.DialConfig{Config: config}
			cfg.Dial.TLS = trust
			var refusal *websocket.RefusalError
			require.ErrorAs(t, callWS(t, url, cfg), &refusal)
			assert.Equal(t, "401 who?\n", fmt.Sprintf("%d %s", refusal.Status, refusal.Body))

			cfg.Header = http.Header{"Authorization": {"Bearer secret"}}
			assert.NoError(t, callWS(t, url, cfg), name)
		}
		if trust != nil {
			assert.ErrorAs(t, callWS(t, url, nil), new(*tls.CertificateVerificationError))
		}
	}
}

// The lines come from the manual, so that they stay true.
func TestWebSocketBehindNginx(t *testing.T) {
	manual, err := os.ReadFile("../../docs/websocket.md")
	require.NoError(t, err)
	location := string(regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(manual)[1])
	location = strings.Replace(location, "127.0.0.1:8080", serveWSEcho(t, wsConfigs["alone"]), 1)

	for host, want := range map[string]int{"$http_host": http.StatusSwitchingProtocols, "$host": http.StatusForbidden} {
		dir := t.TempDir()
		socket, config := filepath.Join(dir, "s"), filepath.Join(dir, "nginx.conf")
		require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `daemon off; master_process off; pid nginx.pid; events {}
			http {
				access_log off;
				client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
				server { listen unix:%s; %s }
			}`, socket, strings.Replace(location, "$http_host", host, 1)), 0o600))
		rig.Start(t, rig.Tool(t, "nginx"), "-p", dir, "-c", config, "-e", "stderr")

		var conn net.Conn
		require.Eventually(t, func() bool {
			conn, err = net.Dial("unix", socket)
			return err == nil
		}, rig.Patience, 10*time.Millisecond)
		dialer := gorilla.Dialer{EnableCompression: true, NetDial: func(string, string) (net.Conn, error) { return conn, nil }}
		c, res, err := dialer.Dial("ws://chat.test:8443/ws", http.Header{"Origin": {"http://chat.test:8443"}})
		require.NotNil(t, res, err)
		require.NoError(t, res.Body.Close())
		require.Equal(t, want, res.StatusCode)
		if c != nil {
			assert.Contains(t, res.Header.Get("Sec-WebSocket-Extensions"), "permessage-deflate")
			requireGorillaEcho(t, c, gorilla.TextMessage, bytes.Repeat([]byte("through nginx "), 1000))
			require.NoError(t, c.Close())
		}
	}
}
