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
	"github.com/evloop/evloop/reactor/reactortest"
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
		pass(restTime)
		assert.Equal(t, "acacac", c.poll(6))
		assert.Len(t, g.failures, 2)

		nameServer(backendAt(t, "tcp", g.up[1].ln.Addr().String()), "b")
		pass(restTime)
		assert.Equal(t, "abcabc", c.poll(6))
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
		pass(restTime)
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
		"in the body":         {get("/"), half, holdTime - 1, "second"},
		"between chunks":      {get("/"), chunkedReply("First: 1") + inChunk("first"), 0, "second"},
		"a PUT":               {message("PUT", "/", "Content-Length: 1") + "a", half, 0, "second"},
		"a POST":              {post("/", "a"), "", 0, "Bad Gateway\n"},
		"a POST, in the body": {post("/", "a"), half, 0, "first, cut"},
		"after a bad reply":   {get("/"), "nonsense", 0, "Bad Gateway\n"},
		"after a timeout":     {get("/"), "", 2 * time.Minute, "Gateway Timeout\n"},
		"after the hold":      {get("/"), half, holdTime, "first, cut"},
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
	withGateway(t, gatewayPlan{backends: maxLosses + 1}, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/"))
		for _, b := range g.up[:maxLosses] {
			b.accept().answer("/").crash()
		}
		c.fails(http.StatusBadGateway)
		assert.Zero(t, g.up[maxLosses].dialed())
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
		"in a sized body":  {message("POST", "/", "Content-Length: 9") + "abc", ""},
		"between chunks":   {message("POST", "/", "Transfer-Encoding: chunked") + inChunk("abc"), ""},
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
		c := g.dial().send(message("POST", "/", "Transfer-Encoding: chunked"), inChunk("abc"))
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
		uploader := g.dial().send(message("PUT", "/upload", "Content-Length: 6"), "abc")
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

func TestAReplyThatIsStillWaitingItsTurnCanBeTakenBack(t *testing.T) {
	for _, second := range []string{sizedReply("two"), "nonsense"} {
		withGateway(t, gatewayPlan{backends: 2, wrap: besideHold}, func(t *testing.T, g *gateway) {
			c := g.dial().send(get("/hold"), get("/2"))
			dying := g.accept().answer("/2", chunkedReply("Dead: 1"), inChunk("lost"))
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
