package reactortest_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/reactortest"
)

func TestWhichDialsReachAListener(t *testing.T) {
	for _, c := range []struct {
		listenNetwork, listen, dialNetwork, dial, wantErr string
	}{
		{"tcp", ":80", "tcp", "10.1.2.3:http", ""},
		{"tcp", "0.0.0.0:443", "tcp", "[::1]:https", ""},
		{"tcp", "127.0.0.1:80", "tcp", ":80", ""},
		{"tcp", "localhost:80", "tcp", "[::ffff:127.0.0.1]:80", ""},
		{"tcp6", ":80", "tcp", "localhost:80", ""},
		{"tcp", "10.0.0.2:80", "tcp", "DB.Test.:80", ""},
		{"unix", "/run/app", "unix", "/run/app", ""},
		{"tcp4", ":80", "tcp6", "localhost:80", "dial tcp6 [::1]:80: connect: connection refused"},
		{"tcp6", ":80", "tcp", "127.0.0.1:80", "dial tcp 127.0.0.1:80: connect: connection refused"},
		{"tcp", "10.0.0.3:80", "tcp", "db.test:80", "dial tcp 10.0.0.1:80: connect: connection refused"},
		{"tcp", ":", "unix", "/run/app", "dial unix /run/app: connect: " + syscall.ENOENT.Error()},
		{"tcp", ":80", "tcp", "other.test:80", "dial tcp: lookup other.test: no such host"},
		{"tcp", ":80", "tcp6", "db.test:80", "dial tcp6: address db.test: no suitable address found"},
		{"tcp", ":80", "tcp", "db.test", "dial tcp: address db.test: missing port in address"},
		{"tcp", ":80", "tcp", "db.test:65536", "dial tcp: address 65536: invalid port"},
		{"tcp", ":80", "udp", ":80", "dial udp: unknown network udp"},
	} {
		synctest.Test(t, func(t *testing.T) {
			reactortest.SetHost(t, "db.test", "10.0.0.1", "10.0.0.2")
			require.NoError(t, second(reactortest.Listen(t, c.listenNetwork, c.listen)))
			if _, err := reactortest.Dial(t, c.dialNetwork, c.dial); c.wantErr == "" {
				assert.NoError(t, err, "%+v", c)
			} else {
				assert.EqualError(t, err, c.wantErr)
			}
		})
	}
}

func TestAnAddressHasOneListenerAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ln, err := reactortest.Listen(t, "tcp", "127.0.0.1:80")
		require.NoError(t, err)
		assert.ErrorIs(t, second(reactortest.Listen(t, "tcp", "localhost:80")), syscall.EADDRINUSE)
		assert.ErrorIs(t, second(reactortest.New(t).Listen("tcp", ":80", newEcho, nil)), syscall.EADDRINUSE)
		assert.NoError(t, second(reactortest.Listen(t, "tcp", "127.0.0.2:80")))
		assert.ErrorContains(t, second(reactortest.Listen(t, "tcp", "80")), "missing port")

		require.NoError(t, ln.Close())
		assert.NoError(t, second(reactortest.Listen(t, "tcp", "localhost:80")))
	})
}

func TestClosingAListenerResetsItsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ln, err := reactortest.Listen(t, "tcp", ":0")
		require.NoError(t, err)
		client := dial(t, ln.Addr())
		require.NoError(t, ln.Close())

		assert.ErrorIs(t, second(client.Read(make([]byte, 1))), syscall.ECONNRESET)
		assert.ErrorIs(t, second(ln.Accept()), net.ErrClosed)
		assert.ErrorIs(t, ln.Close(), net.ErrClosed)
	})
}

func TestNetHTTPRunsOnTheNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reactortest.Inject(t, reactortest.Faults{SplitReads: 0.9})
		reactortest.SetHost(t, "web.test", "10.0.0.1")
		ln, err := reactortest.Listen(t, "tcp", "web.test:80")
		require.NoError(t, err)
		go func() {
			assert.ErrorIs(t, http.Serve(ln, http.NotFoundHandler()), net.ErrClosed)
		}()
		client := http.Client{Transport: &http.Transport{DialContext: func(_ context.Context, network, addr string) (net.Conn, error) {
			return reactortest.Dial(t, network, addr)
		}}}

		response, err := client.Get("http://web.test/")
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.Equal(t, "404 page not found\n", string(body))
	})
}
