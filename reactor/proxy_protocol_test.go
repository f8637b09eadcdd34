package reactor_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

const (
	proxyLine   = "PROXY TCP4 192.0.2.1 198.51.100.2 12345 443\r\n"
	proxyBinary = "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c\xc0\x00\x02\x01\xc6\x33\x64\x02\x30\x39\x01\xbb"
	proxiedEnds = "192.0.2.1:12345 198.51.100.2:443;"
)

func behindBalancer(network string, cfg reactor.ConnConfig) *reactor.ListenConfig {
	return &reactor.ListenConfig{ConnConfig: cfg, ProxyFrom: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix(network)}}
}

// namingEcho says whom it takes its connection to be between, and then echoes.
func namingEcho() *probe {
	p := echo()
	p.onOpen = func(c *reactor.Conn) { fmt.Fprintf(c, "%s %s;", c.RemoteAddr(), c.LocalAddr()) }
	return p
}

// balancer returns a client of p that has to send a header.
func (r *rig) balancer(p *probe, cfg reactor.ConnConfig) peer {
	opened := r.Stats().Opened
	c := r.connect(r.listen(behindBalancer("127.0.0.0/8", cfg), func() reactor.Handler { return p }).Addr())
	r.until(func() bool { return r.Stats().Opened > opened })
	return c
}

func TestProxyHeaderNamesTheEndsWhereverItIsSplit(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		for _, header := range []string{proxyLine, proxyBinary} {
			for split := range len(header) + 2 {
				p, sent := namingEcho(), header+proxyLine
				c := r.balancer(p, reactor.ConnConfig{})
				r.send(c, sent[:split])
				r.pass(time.Second)
				require.Equal(t, split >= len(header), p.saw("open")())
				r.send(c, sent[split:])
				require.NoError(t, c.CloseWrite())
				r.expectEnd(c, proxiedEnds+proxyLine)
			}
		}
		assert.Zero(t, r.Stats().Held)
	})
}

func TestProxyHeaderComesBeforeTLS(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		serverConfig, clientConfig := tlsConfigs(t, tls.VersionTLS13)
		var greeted net.Addr
		serverConfig.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			greeted = hello.Conn.RemoteAddr()
			return nil, nil
		}
		c, header := r.balancer(namingEcho(), withTLS(serverConfig)), proxyBinary
		secured := tls.Client(&wire{peer: c, write: func(p []byte) (int, error) {
			_, err := io.WriteString(c, header+string(p)) // in one packet with the ClientHello
			header = ""
			return len(p), err
		}}, clientConfig)
		r.send(secured, "hello")
		r.expect(secured, proxiedEnds+"hello")
		assert.Equal(t, "192.0.2.1:12345", greeted.String())
	})
}

func TestProxyHeaderIsBelievedOnlyFromTheListedNetworks(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c := r.connect(r.listen(behindBalancer("127.0.0.2/32", reactor.ConnConfig{}), func() reactor.Handler { return namingEcho() }).Addr())
		r.send(c, proxyLine)
		r.expect(c, fmt.Sprintf("%s %s;%s", c.LocalAddr(), c.RemoteAddr(), proxyLine))
	})
}

func TestProxyHeaderOfAHealthCheckLeavesTheAddresses(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c := r.balancer(namingEcho(), reactor.ConnConfig{})
		r.send(c, "PROXY UNKNOWN\r\n")
		r.expect(c, fmt.Sprintf("%s %s;", c.LocalAddr(), c.RemoteAddr()))

		silent := namingEcho()
		require.NoError(t, r.balancer(silent, reactor.ConnConfig{}).Close())
		r.until(silent.saw("close"))
	})
}

func TestProxyHeaderIsExpectedOnAUnixSocket(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		ln, err := r.Listen("unix", "/balanced", func() reactor.Handler { return namingEcho() }, behindBalancer("::1/128", reactor.ConnConfig{}))
		require.NoError(t, err)
		c := r.connect(ln.Addr())
		r.send(c, proxyLine)
		r.expect(c, proxiedEnds)
	})
}

func TestProxyHeaderThatIsBadOrLateIsReportedAndNeverOpens(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		for _, tc := range []struct{ sent, cause string }{
			{"GET / HTTP/1.1\r\n", "does not begin with one"},
			{"PROXY TCP4 x\r\nrest", "two ports"},
			{proxyLine[:20], "unexpected EOF"},
			{proxyBinary[:20], "HandshakeTimeout"},
			{"", "HandshakeTimeout"},
		} {
			p := namingEcho()
			c := r.balancer(p, reactor.ConnConfig{})
			if r.send(c, tc.sent); tc.cause == "unexpected EOF" {
				require.NoError(t, c.CloseWrite())
			}
			r.until(p.saw("close"))
			assert.Equal(t, []string{"close"}, p.events)
			assert.Regexp(t, "PROXY protocol header: .*"+tc.cause, p.err)
			assert.Equal(t, []error{p.err}, r.takeErrors())
		}
		assert.Zero(t, r.Stats().Held)
	})
}

func TestProxyHeaderThatCameDuringAStallIsOnTime(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		c := r.balancer(namingEcho(), reactor.ConnConfig{})
		_, err := io.WriteString(c, proxyLine)
		require.NoError(t, err)
		time.Sleep(time.Minute)
		r.expect(c, proxiedEnds)
	})
}

func TestProxyHeaderLeavesTheRestToAHandlerThatPauses(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := &probe{onOpen: (*reactor.Conn).PauseRead}
		r.send(r.balancer(p, reactor.ConnConfig{}), proxyLine+"rest")
		r.until(p.saw("open"))
		assert.Empty(t, p.consumed.String())
		p.conn.ResumeRead()
		r.until(p.has("rest"))
	})
}

func TestProxyHeaderCountsAgainstTheMemoryLimit(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := namingEcho()
		r.send(r.balancer(p, reactor.ConnConfig{}), proxyBinary[:14]+"\xff\xff"+strings.Repeat("\x00", 40_000))
		r.until(p.saw("close"))
		assert.ErrorIs(t, p.err, reactor.ErrMemoryLimit)
	}, reactor.WithMemoryLimit(32<<10))
}

func TestProxyHeaderGetsAMomentInAShutdown(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		serverConfig, _ := tlsConfigs(t, tls.VersionTLS13)
		late, silent, noHello := namingEcho(), namingEcho(), namingEcho()
		clients := []peer{r.balancer(late, reactor.ConnConfig{}), r.balancer(noHello, withTLS(serverConfig))}
		r.balancer(silent, reactor.ConnConfig{})
		start := time.Now()
		r.Shutdown(time.Minute)
		time.AfterFunc(100*time.Millisecond, func() {
			_, _ = io.WriteString(clients[0], proxyLine+"request")
			_, _ = io.WriteString(clients[1], proxyLine)
		})
		r.mustRun()
		assert.Equal(t, []string{"open", "data", "shutdown", "close"}, late.events)
		assert.ErrorIs(t, silent.err, reactor.ErrShutdown)
		assert.ErrorIs(t, noHello.err, reactor.ErrShutdown)
		assert.Less(t, time.Since(start), time.Second)
	})
}
