package http1

import (
	"io"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASlowClientHoldsItsUpstreamBackAndIsNotTimedOut(t *testing.T) {
	text := pattern(1 << 20)
	withGateway(t, gatewayPlan{proxy: ProxyConfig{ClientConfig: ClientConfig{Timeout: 5 * time.Second}}}, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/"))
		v, reply := g.accept().answer("/"), sizedReply(text)
		poured := pour(t, v, reply)
		assert.Less(t, poured, 512<<10)
		go io.WriteString(v, reply[poured:]) //nolint:errcheck // The client would miss the bytes.
		body := c.begin(http.MethodGet).Body
		for at := 0; at < len(text); at += 32 << 10 {
			pass(20 * time.Second)
			require.Equal(t, text[at:at+32<<10], readText(t, body, 32<<10))
		}
	})
}

func TestASlowUpstreamHoldsItsClientBackAndIsNotTimedOut(t *testing.T) {
	text := pattern(1 << 20)
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		c, request := g.dial(), requestText("PUT", "/", "Content-Length: 1048576")+text
		poured := pour(t, c, request)
		assert.Less(t, poured, 512<<10)
		go io.WriteString(c, request[poured:]) //nolint:errcheck // The upstream would miss the bytes.
		v := g.accept()
		v.head()
		for at := 0; at < len(text); at += 32 << 10 {
			if at < len(text)-128<<10 { // The rest is in the upstream's kernel, where we cannot see it being read.
				pass(50 * time.Second)
			}
			require.Equal(t, text[at:at+32<<10], readText(t, v.in, 32<<10))
		}
		v.send(sizedReply("stored"))
		c.ok("stored")
	})
}

func TestProxyStreamsBothWaysAtOnce(t *testing.T) {
	withGateway(t, gatewayPlan{backends: 2}, func(t *testing.T, g *gateway) {
		c, start := g.dial().send(requestText("POST", "/", "Transfer-Encoding: chunked")), time.Now()
		v := g.accept()
		req, err := http.ReadRequest(v.in)
		require.NoError(t, err)
		v.send(chunkedReply())
		res := c.begin(http.MethodPost)
		for _, word := range []string{"one", "two"} {
			c.send(inChunk(word))
			v.send(inChunk(readText(t, req.Body, 3)))
			assert.Equal(t, word, readText(t, res.Body, 3))
		}
		assert.Zero(t, time.Since(start))
	})
}

func TestTheUpstreamAnswersExpect(t *testing.T) {
	head := requestText("POST", "/", "Expect: 100-continue", "Content-Length: 3")
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		c := g.dial().send(head)
		v := g.accept()
		assert.Contains(t, v.head(), "Expect: 100-continue")
		c.silent()
		v.send(replyHead(100))
		c.expect(http.StatusContinue, "")
		c.send("abc")
		v.send(sizedReply(readText(t, v.in, 3)))
		c.ok("abc")

		// Not every server knows Expect.
		c.send(head).expect(http.StatusContinue, "")
		c.send("def")
		v.answer("/", sizedReply("stored"))
		c.ok("stored")

		c.send(head)
		v.head()
		v.send(replyHead(401, "Content-Length: 0"))
		assert.True(t, c.expect(http.StatusUnauthorized, "").Close)
	})
}

func TestARefusalReachesAClientThatIsStillUploading(t *testing.T) {
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		c, request := g.dial(), post("/", pattern(2<<20))
		poured := pour(t, c, request)
		v := g.accept()
		_, err := io.WriteString(v, replyHead(413, "Content-Length: 2")+"no")
		require.NoError(t, err)
		v.hangUp()
		c.send(request[poured:]).expect(http.StatusRequestEntityTooLarge, "no")
	})
}

func TestAReplyThatIsFollowedByAResetReachesASlowClient(t *testing.T) {
	text := pattern(224 << 10)
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/"))
		v := g.accept().answer("/", chunkedReply())
		for at := 0; at < len(text); at += 8 << 10 {
			v.send(inChunk(text[at : at+8<<10]))
		}
		v.send("0\r\n\r\n").crash()
		pass(10 * time.Second)
		c.ok(text)
	})
}

func TestWhatIsKeptToRepeatARequestIsCounted(t *testing.T) {
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		c := g.dial().send(requestText("PUT", "/", "Content-Length: 50000"), pattern(50_000))
		v := g.accept().answer("/")
		assert.GreaterOrEqual(t, g.loop.Stats().Held, int64(50_000))
		v.send(sizedReply("stored"))
		c.ok("stored")
		assert.Zero(t, g.loop.Stats().Held)
	})
}

func TestATunnelGoesOnThroughTheGraceAndIsThenResetOnBothSides(t *testing.T) {
	plan := gatewayPlan{proxy: ProxyConfig{ModifyReply: func(reply *Reply, _ *Request) {
		reply.Status, reply.Body = http.StatusOK, []byte("a 101 has no other status, and no body")
		reply.Header.Set("Seen", "yes")
	}}}
	withGateway(t, plan, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/", "Connection: upgrade", "Upgrade: a"))
		v := g.accept().answer("/")
		g.loop.Shutdown(time.Minute)
		pass(10 * time.Second)
		v.send(replyHead(101, "Connection: upgrade", "Upgrade: a"))
		assert.Equal(t, "yes", c.expect(http.StatusSwitchingProtocols, "").Header.Get("Seen"))
		pass(10 * time.Second)
		c.send("up")
		assert.Equal(t, "up", readText(t, v.in, 2))
		v.send("down")
		got, err := io.ReadAll(c.in)
		assert.Equal(t, "down", string(got))
		assert.ErrorIs(t, err, syscall.ECONNRESET)
		assert.Equal(t, "reset", v.state())
	})
}

func TestAnUpgradedUpstreamIsFreedIfItsClientLeavesBeforeThe101(t *testing.T) {
	plan := gatewayPlan{wrap: func(_ *rig, proxy Handler) Handler {
		return func(w *Response, r *Request) {
			_, _ = r.Conn().WriteString(pattern(1 << 20)) // It stands for earlier replies that the client has not read.
			proxy(w, r)
		}
	}}
	withGateway(t, plan, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/", "Connection: upgrade", "Upgrade: a"))
		v := g.accept().answer("/", replyHead(101, "Connection: upgrade", "Upgrade: a"))
		g.loop.Shutdown(time.Minute)
		assert.Equal(t, "open", v.state(), "a shutdown leaves it for its client")
		require.NoError(t, c.Reset())
		assert.Equal(t, "reset", v.state())
	})
}

func TestProxyTellsTheUpstreamThatItsClientHasTLS(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		b := newBackend(t)
		c, secured := s.serveTLS(mustProxy(s, &ProxyConfig{ClientConfig: ClientConfig{Timeout: -1}}, b.url), nil)()
		_, err := io.WriteString(secured, get("/"))
		require.NoError(t, err)
		v := b.accept()
		assert.Contains(t, v.head(), "\r\nX-Forwarded-Proto: https\r\n")
		pass(time.Hour) // The timeout is off.
		v.send(sizedReply("hi"))
		c.ok("hi")
	})
}
