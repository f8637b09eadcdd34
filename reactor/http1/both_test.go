package http1

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/reactortest"
)

// An asker is net/http's client, speaking one protocol to a rig.
type asker struct {
	*rig
	proto     string
	transport *http.Transport

	mu    sync.Mutex
	conns []*reactortest.Conn
}

// onBoth runs test once over HTTP/1.1 and once over HTTP/2.
func onBoth(t *testing.T, test func(t *testing.T, c *asker)) {
	t.Helper()
	for _, proto := range []string{"HTTP/1.1", "HTTP/2.0"} {
		t.Run(proto[:6], func(t *testing.T) {
			simulate(t, func(t *testing.T, s *rig) {
				c := &asker{rig: s, proto: proto}
				c.transport = &http.Transport{Protocols: new(http.Protocols), DialContext: c.connect, DisableCompression: true}
				c.transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}
				c.transport.Protocols.SetHTTP1(proto == "HTTP/1.1")
				c.transport.Protocols.SetUnencryptedHTTP2(proto != "HTTP/1.1")
				t.Cleanup(c.leave)
				test(t, c)
			})
		})
	}
}

func (c *asker) connect(context.Context, string, string) (net.Conn, error) {
	conn, err := reactortest.Dial(c.t, "tcp", c.addr)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = append(c.conns, conn)
	return conn, nil
}

// leave resets the asker's connections.
func (c *asker) leave() {
	c.mu.Lock()
	for _, conn := range c.conns {
		_ = conn.Reset() // It may have closed already.
	}
	c.mu.Unlock()
	synctest.Wait()
}

// try returns when the reply's head is in. header has names and values in turn.
func (c *asker) try(method, target string, body io.Reader, header ...string) (*http.Response, error) {
	req, err := http.NewRequest(method, "http://a"+target, body)
	require.NoError(c.t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Add(header[i], header[i+1])
	}
	return c.transport.RoundTrip(req)
}

func (c *asker) open(method, target string, body io.Reader, header ...string) answer {
	c.t.Helper()
	res, err := c.try(method, target, body, header...)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = res.Body.Close() })
	require.Equal(c.t, c.proto, res.Proto)
	return answer{res}
}

// ask returns the status and the body of a reply.
func (c *asker) ask(method, target string, body io.Reader, header ...string) string {
	c.t.Helper()
	return c.open(method, target, body, header...).text(c.t)
}

// askAndLeave sends a request, and resets the connection when the server has done all that it can.
func (c *asker) askAndLeave(method, target string, body io.Reader) {
	go func() {
		if res, err := c.try(method, target, body); err == nil {
			<-c.t.Context().Done()
			_ = res.Body.Close()
		}
	}()
	synctest.Wait()
	c.leave()
}

func (a answer) text(t *testing.T) string {
	t.Helper()
	body, err := io.ReadAll(a.Body)
	require.NoError(t, err)
	return strconv.Itoa(a.StatusCode) + " " + string(body)
}

// takeReport checks that exactly one error was reported, and returns it.
func (s *rig) takeReport() error {
	s.t.Helper()
	synctest.Wait()
	require.Len(s.t, s.reported, 1)
	err := s.reported[0]
	s.reported = nil
	return err
}
