package http1

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

func TestProxyAnswersForAnUpstreamThatCannot(t *testing.T) {
	withGateway(t, gatewayPlan{proxy: ProxyConfig{ClientConfig: ClientConfig{MaxConns: 1, MaxWaiting: 1}}}, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/"))
		g.accept().answer("/", sizedReply("ab", "Content-Length: 3"))
		c.fails(http.StatusBadGateway)
		assert.ErrorIs(t, g.lastOutcome().Err, ErrBadReply)

		c.send(get("/"))
		g.accept().answer("/", chunkedReply("Inner: 1"), inChunk("a"), "nonsense")
		assert.Empty(t, c.fails(http.StatusBadGateway).Header.Get("Inner"))

		c.send(get("/"))
		silent := g.accept()
		pass(time.Second)
		waiting := g.dial().send(get("/waiting"))
		synctest.Wait()
		g.dial().send(get("/")).fails(http.StatusServiceUnavailable)
		require.NoError(t, waiting.Reset())
		c.fails(http.StatusGatewayTimeout)
		assert.ErrorIs(t, g.lastOutcome().Err, os.ErrDeadlineExceeded)
		assert.Equal(t, "reset", silent.state())
		assert.Zero(t, g.up[0].dialed(), "the request of a client that has left is not sent")

		require.NoError(t, g.up[0].ln.Close())
		c.send(post("/", "abc")).fails(http.StatusBadGateway)
		assert.ErrorIs(t, g.lastOutcome().Err, syscall.ECONNREFUSED)
		assert.ErrorContains(t, g.lastOutcome().Err, g.up[0].url)

		// The only upstream serves as soon as it is back.
		back := backendAt(t, "tcp", g.up[0].ln.Addr().String())
		c.send(get("/"))
		back.accept().answer("/", sizedReply("back"))
		c.ok("back")
	})
}

func TestAClientCanTellThatAReplyWasCut(t *testing.T) {
	breaks := []func(*visitor){(*visitor).crash, (*visitor).hangUp, func(*visitor) { pass(2 * time.Minute) }}
	for _, request := range []string{get("/"), "GET / HTTP/1.0\r\n\r\n"} {
		for _, start := range []string{replyHead(200, "Content-Length: 9") + "abc", chunkedReply() + inChunk("abc"), replyHead(200) + "abc"} {
			for i, breakOff := range breaks {
				withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
					c := g.dial().send(request)
					v := g.accept().answer("/", start)
					res := c.begin(http.MethodGet)
					assert.Equal(t, "abc", readText(t, res.Body, 3), "what has arrived is passed on at once")
					breakOff(v)
					_, err := io.ReadAll(res.Body)
					whole := start == replyHead(200)+"abc" && i == 1
					assert.Equal(t, whole, err == nil, "%q %q %d", request, start, i)
					assert.Equal(t, whole, g.lastOutcome().Err == nil)
				})
			}
		}
	}
}

func TestAnUpstreamCanTellThatItsClientHasGone(t *testing.T) {
	for name, test := range map[string]struct{ request, reply string }{
		"before the reply": {get("/"), ""},
		"in a stream":      {get("/"), chunkedReply()},
		"in a sized body":  {requestText("POST", "/", "Content-Length: 9") + "abc", ""},
		"between chunks":   {requestText("POST", "/", "Transfer-Encoding: chunked") + inChunk("abc"), ""},
		"in a tunnel":      {get("/", "Connection: upgrade", "Upgrade: a"), replyHead(101, "Connection: upgrade", "Upgrade: a")},
	} {
		t.Run(name, func(t *testing.T) {
			withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
				c := g.dial().send(test.request)
				v := g.accept().send(test.reply)
				require.NoError(t, c.Close())
				pass(2 * time.Second)
				assert.Equal(t, "reset", v.state())
				assert.Empty(t, g.failures)
			})
		})
	}
}

func TestAnUpstreamNeverSeesTheEndOfABadBody(t *testing.T) {
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		c := g.dial().send(requestText("POST", "/", "Transfer-Encoding: chunked"), inChunk("abc"))
		v := g.accept()
		c.send("0\n\n", get("/smuggled"))
		assert.Equal(t, http.StatusBadRequest, c.begin(http.MethodPost).StatusCode)
		seen, err := io.ReadAll(v.in)
		assert.ErrorIs(t, err, syscall.ECONNRESET)
		assert.True(t, strings.HasSuffix(string(seen), "\r\n\r\n"+inChunk("abc")), "%q", seen)
	})
}

func TestProxyFinishesRequestsInFlightAtShutdown(t *testing.T) {
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		uploader := g.dial().send(requestText("PUT", "/upload", "Content-Length: 6"), "abc")
		stale := g.accept()
		reader := g.dial().send(get("/stream"))
		stream := g.accept().answer("/stream", chunkedReply(), inChunk("one"))
		early := g.dial().send(get("/early"))
		idle := g.accept().answer("/early", sizedReply(""))
		early.ok("")

		g.loop.Shutdown(time.Minute)
		pass(10 * time.Second)
		uploader.send("def")
		_, body := stale.request()
		stale.send(sizedReply(body))
		assert.True(t, uploader.ok("abcdef").Close)
		stream.send(inChunk("two"), "0\r\n\r\n")
		reader.ok("onetwo")
		require.NoError(t, uploader.Close())
		require.NoError(t, reader.Close())

		start := time.Now()
		<-g.stopped
		assert.NoError(t, g.runErr)
		assert.Less(t, time.Since(start), 100*time.Millisecond, "idle upstream connections do not delay it")
		assert.Equal(t, "closed", idle.state())
	})
}

func TestTheEndOfTheGraceReportsNoReplyThatWasNotSent(t *testing.T) {
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		g.dial().send(get("/"))
		g.accept().answer("/")
		g.loop.Shutdown(time.Second)
		<-g.stopped
		assert.Zero(t, g.lastOutcome().Status)
		assert.ErrorIs(t, g.lastOutcome().Err, reactor.ErrShutdown)
		assert.Empty(t, g.failures, "the upstream is not to blame")
	})
}

func TestTheEndOfTheGraceCutsBothSidesVisibly(t *testing.T) {
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		c := g.dial().send("GET / HTTP/1.0\r\n\r\n")
		v := g.accept().answer("/", chunkedReply(), inChunk("one"))
		g.loop.Shutdown(time.Second)
		_, err := io.ReadAll(c.begin(http.MethodGet).Body)
		assert.ErrorIs(t, err, syscall.ECONNRESET)
		assert.Equal(t, "reset", v.state())
		<-g.stopped
		assert.ErrorIs(t, g.runErr, reactor.ErrShutdown)
	})
}
