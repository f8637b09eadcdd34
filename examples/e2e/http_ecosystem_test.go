package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	coder "github.com/coder/websocket"
	"github.com/gin-gonic/gin"
	gorilla "github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
)

// serveOnLoop runs a server until the test ends, and returns its address. Its shutdown must be clean.
func serveOnLoop(t *testing.T, h http1.Handler, cfg *http1.Config, secure *tls.Config) string {
	loop, err := reactor.New(reactor.WithErrorHandler(func(err error) { t.Error(err) }))
	require.NoError(t, err)
	listener, err := loop.Listen("tcp", "127.0.0.1:0", http1.NewServer(loop, h, cfg).NewHandler,
		&reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: secure}})
	require.NoError(t, err)
	stopped := make(chan error)
	go func() { stopped <- loop.Run(context.Background()) }()
	t.Cleanup(func() {
		loop.Shutdown(rig.Patience)
		assert.NoError(t, <-stopped)
		assert.NoError(t, loop.Close())
	})
	return listener.Addr().String()
}

func serverConfigOf(t *testing.T, cert rig.Certificate) *tls.Config {
	pair, err := tls.LoadX509KeyPair(cert.CertFile, cert.KeyFile)
	require.NoError(t, err)
	return &tls.Config{Certificates: []tls.Certificate{pair}}
}

func TestHTTPAdapterRunsAGinStream(t *testing.T) {
	gin.SetMode(gin.ReleaseMode)
	router, read, sawDeparture := gin.New(), make(chan struct{}), make(chan bool, 1)
	router.GET("/events", func(c *gin.Context) {
		n := 0
		sawDeparture <- c.Stream(func(io.Writer) bool {
			select {
			case <-read:
				n++
				c.SSEvent("", n)
			case <-c.Request.Context().Done():
			}
			return true
		})
	})
	addr := serveOnLoop(t, http1.Adapt(router, nil), nil, nil)
	go func() { read <- struct{}{} }()
	res, err := (&http.Client{Timeout: rig.Patience}).Get("http://" + addr + "/events")
	require.NoError(t, err)
	for n := 1; n <= 3; n++ {
		want := fmt.Sprintf("data:%d\n\n", n)
		got, err := io.ReadAll(io.LimitReader(res.Body, int64(len(want))))
		require.NoError(t, err)
		require.Equal(t, want, string(got))
		read <- struct{}{}
	}
	require.NoError(t, res.Body.Close())
	assert.True(t, <-sawDeparture)
}

func gorillaEcho(w http.ResponseWriter, r *http.Request) {
	conn, err := new(gorilla.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	for {
		kind, message, err := conn.ReadMessage()
		if err != nil || conn.WriteMessage(kind, message) != nil {
			return
		}
	}
}

func coderEcho(w http.ResponseWriter, r *http.Request) {
	conn, err := coder.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	for {
		kind, message, err := conn.Read(r.Context())
		if err != nil || conn.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}

func TestHTTPAdapterRunsWebSocketLibraries(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(gorillaEcho))
	defer backend.Close()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: backend.Listener.Addr().String()})
	cert := rig.NewCertificate(t)
	for name, h := range map[string]http.HandlerFunc{"gorilla": gorillaEcho, "coder": coderEcho, "ReverseProxy": proxy.ServeHTTP} {
		for scheme, secure := range map[string]*tls.Config{"ws": nil, "wss": serverConfigOf(t, cert)} {
			t.Run(name+" "+scheme, func(t *testing.T) {
				addr := serveOnLoop(t, http1.Adapt(h, nil), nil, secure)
				conn, res, err := (&gorilla.Dialer{TLSClientConfig: cert.Client}).Dial(scheme+"://"+addr, nil)
				require.NoError(t, err)
				defer res.Body.Close()
				defer conn.Close()
				require.NoError(t, conn.SetReadDeadline(time.Now().Add(rig.Patience)))
				for _, message := range []string{"hello", strings.Repeat("x", 4<<20)} {
					require.NoError(t, conn.WriteMessage(gorilla.TextMessage, []byte(message)))
					_, got, err := conn.ReadMessage()
					require.NoError(t, err)
					require.True(t, message == string(got))
				}
				require.NoError(t, conn.WriteMessage(gorilla.CloseMessage, gorilla.FormatCloseMessage(gorilla.CloseNormalClosure, "")))
				_, _, err = conn.ReadMessage()
				assert.True(t, gorilla.IsCloseError(err, gorilla.CloseNormalClosure), err)
			})
		}
	}
}
