package http1

import (
	"io"
	"net/http"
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
		c, request := g.dial(), message("PUT", "/", "Content-Length: 1048576")+text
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
		c, start := g.dial().send(message("POST", "/", "Transfer-Encoding: chunked")), time.Now()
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
	head := message("POST", "/", "Expect: 100-continue", "Content-Length: 3")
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
		c := g.dial().send(message("PUT", "/", "Content-Length: 50000"), pattern(50_000))
		v := g.accept().answer("/")
		assert.GreaterOrEqual(t, g.loop.Stats().Held, int64(50_000))
		v.send(sizedReply("stored"))
		c.ok("stored")
		assert.Zero(t, g.loop.Stats().Held)
	})
}
