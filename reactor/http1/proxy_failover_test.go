package http1

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1/internal/balance"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/proxy"
	"github.com/evloop/evloop/reactor/reactortest"
)

// nameServer answers every request on b with its name.
func nameServer(b *backend, name string) {
	go func() {
		for c := range b.accepted {
			go func() {
				for buf := make([]byte, 4<<10); ; {
					if _, err := c.Read(buf); err != nil {
						return
					}
					_, _ = io.WriteString(c, sizedReply(name, "Connection: close"))
					_ = c.CloseWrite()
				}
			}()
		}
	}()
	b.t.Cleanup(func() { close(b.accepted) })
}

// poll makes n requests, one after the other, and joins their bodies.
func (c *client) poll(n int) string {
	var all strings.Builder
	for range n {
		_, err := io.Copy(&all, c.send(get("/")).begin(http.MethodGet).Body)
		require.NoError(c.t, err)
	}
	return all.String()
}

func TestUpstreamsTakeTurnsAndADeadOneIsTriedAgainLater(t *testing.T) {
	withGateway(t, gatewayPlan{backends: 3}, func(t *testing.T, g *gateway) {
		for i, b := range g.up {
			nameServer(b, "abc"[i:i+1])
		}
		c := g.dial()
		assert.Equal(t, "abcabc", c.poll(6))

		require.NoError(t, g.up[1].ln.Close())
		assert.Equal(t, "acacac", c.poll(6))
		assert.Len(t, g.failures, 1)
		pass(balance.FirstRest)
		assert.Equal(t, "acacac", c.poll(6))
		assert.Len(t, g.failures, 2)

		nameServer(backendAt(t, "tcp", g.up[1].ln.Addr().String()), "b")
		pass(balance.FirstRest)
		assert.Equal(t, "bacbac", c.poll(6))
	})
}

func TestAnUpstreamThatIsStuckGetsNoMoreThanItsShare(t *testing.T) {
	withGateway(t, gatewayPlan{backends: 2}, func(t *testing.T, g *gateway) {
		nameServer(g.up[1], "b")
		g.dial().send(get("/"))
		g.accept()
		assert.Equal(t, "bbbb", g.dial().poll(4))
	})
}

func TestOnlyOneRequestAtATimeWaitsForAnUnreachableUpstream(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		reactortest.Blackhole(t, "192.0.2.1")
		b := newBackend(t)
		s.serve(mustProxy(s, nil, "http://192.0.2.1", b.url), nil)
		s.dial().send(get("/first"))
		pass(10 * time.Second)
		b.accept().answer("/first")
		pass(balance.FirstRest)
		for range 5 {
			s.dial().send(get("/"))
		}
		assert.Equal(t, 4, b.dialed())
	})
}

func TestAnUploadSurvivesAnUpstreamThatCannotBeReached(t *testing.T) {
	text := pattern(500 << 10)
	for _, whole := range []bool{false, true} {
		withGateway(t, gatewayPlan{backends: 2, whole: whole}, func(t *testing.T, g *gateway) {
			require.NoError(t, g.up[0].ln.Close())
			go io.WriteString(g.dial(), post("/", text)) //nolint:errcheck // The upstream would miss the bytes.
			_, body := g.up[1].accept().request()
			assert.True(t, text == body)
		})
	}
}

func TestAnotherUpstreamTakesOverOnlyWhereThatIsSafe(t *testing.T) {
	half := replyHead(404, "First: 1", "Content-Length: 10") + "first"
	for name, test := range map[string]struct {
		request, partial string
		delay            time.Duration
		want             string
	}{
		"before the reply":    {get("/"), "", time.Second, "second"},
		"in the head":         {get("/"), "HTTP/1.1 2", time.Second, "second"},
		"in the body":         {get("/"), half, proxy.HoldTime - 1, "second"},
		"between chunks":      {get("/"), chunkedReply("First: 1") + inChunk("first"), 0, "second"},
		"a PUT":               {requestText("PUT", "/", "Content-Length: 1") + "a", half, 0, "second"},
		"a POST":              {post("/", "a"), "", 0, "Bad Gateway\n"},
		"a POST, in the body": {post("/", "a"), half, 0, "first, cut"},
		"after a bad reply":   {get("/"), "nonsense", 0, "Bad Gateway\n"},
		"after a timeout":     {get("/"), "", 2 * time.Minute, "Gateway Timeout\n"},
		"after the hold":      {get("/"), half, proxy.HoldTime, "first, cut"},
		"after an event":      {get("/"), chunkedReply("Content-Type: text/event-stream") + inChunk("first"), 0, "first, cut"},
	} {
		t.Run(name, func(t *testing.T) {
			withGateway(t, gatewayPlan{backends: 2}, func(t *testing.T, g *gateway) {
				nameServer(g.up[1], "second")
				c := g.dial().send(test.request)
				v := g.accept().answer("/", test.partial)
				pass(test.delay)
				v.crash()
				res := c.begin(http.MethodGet)
				body, err := io.ReadAll(res.Body)
				if err != nil {
					body = append(body, ", cut"...)
				} else {
					assert.Empty(t, res.Header.Get("First"))
				}
				assert.Equal(t, test.want, string(body))
				assert.Len(t, g.failures, 1)
				assert.Equal(t, test.want == "second", g.lastOutcome().Err == nil)
			})
		})
	}
}

func TestARequestThatKillsUpstreamsIsGivenUp(t *testing.T) {
	withGateway(t, gatewayPlan{backends: proxy.MaxLosses + 1}, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/"))
		for _, b := range g.up[:proxy.MaxLosses] {
			b.accept().answer("/").crash()
		}
		c.fails(http.StatusBadGateway)
		assert.Zero(t, g.up[proxy.MaxLosses].dialed())
	})
}

func TestAReplyThatIsStillWaitingItsTurnCanBeTakenBack(t *testing.T) {
	for _, second := range []string{sizedReply("two"), "nonsense"} {
		withGateway(t, gatewayPlan{backends: 2, wrap: besideHold}, func(t *testing.T, g *gateway) {
			c := g.dial().send(get("/hold"), get("/2"))
			// It stops at the byte that pauses it: a reset behind unread input would wait for that to be delivered.
			dying := g.accept().answer("/2", chunkedReply("Dead: 1"), strings.TrimSuffix(inChunk(pattern(exchange.ReplyBuffer)), "\r\n"))
			pass(time.Second)
			dying.crash()
			g.up[1].accept().answer("/2", second)
			g.onLoop(func() { say(g.held[0], "one") })
			c.ok("one")
			if second == "nonsense" {
				c.fails(http.StatusBadGateway)
			} else {
				assert.Empty(t, c.ok("two").Header.Get("Dead"))
			}
		})
	}
}

func TestAnUpstreamThatHangsUpOnNewConnectionsIsLeftOut(t *testing.T) {
	withGateway(t, gatewayPlan{backends: 2}, func(t *testing.T, g *gateway) {
		nameServer(g.up[1], "b")
		c := g.dial().send(post("/", ""))
		g.accept().hangUp()
		c.fails(http.StatusBadGateway)
		assert.Equal(t, "bbbb", c.poll(4))
		assert.Zero(t, g.up[0].dialed())
	})
}

func TestAHoldEndsWithItsReply(t *testing.T) {
	withGateway(t, gatewayPlan{backends: 2}, func(t *testing.T, g *gateway) {
		c, start := g.dial().send(get("/1")), chunkedReply()+inChunk("a")
		g.accept().answer("/1", start).crash()
		v := g.up[1].accept().answer("/1")
		pass(time.Second)
		c.silent()
		v.send(sizedReply("one"))
		c.ok("one")

		pass(balance.FirstRest)
		c.send(get("/2"))
		g.accept().answer("/2", start).send("0\r\n\r\n")
		c.ok("a")
		c.send(get("/3"))
		pass(time.Second)
		c.silent()
	})
}
