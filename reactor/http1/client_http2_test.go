package http1

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/reactortest"
)

// getMany starts calls for /0, /1 and so on, in one callback.
func (c *caller) getMany(url string, n int) (calls []*result) {
	c.onLoop(func() {
		for i := range n {
			r := &result{caller: c, t: c.t}
			r.Call = c.client.Do(c.t.Context(), ClientRequest{URL: url + "/" + strconv.Itoa(i)}, func(reply *Reply, err error) {
				r.dones, r.reply, r.err = r.dones+1, reply, err
			})
			calls = append(calls, r)
		}
	})
	return calls
}

func TestClientWritesRequestsInHTTP2(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		header := http.Header{"Host": {"site"}, "Connection": {"close"}, "Keep-Alive": {"5"}, "Te": {"trailers"}, "Content-Length": {"3"}}
		call := c.do(ClientRequest{Method: "PUT", URL: c.h2c() + "/a?b", Header: header, StreamBody: true})
		c.onLoop(func() {
			_, _ = io.WriteString(call, "abc")
			call.AddTrailer("Sum", "1")
			call.AddTrailer("Host", "other")
			call.End()
		})
		p := c.accept().speakHTTP2()
		assert.Equal(t, []string{
			":method: PUT|:scheme: http|:authority: site|:path: /a?b|te: trailers|user-agent: evloop|content-length: 3|", "abc|", "sum: 1|end",
		}, p.heard())
		p.headers(1, false, ":status: 200", "content-length: 2", "a: b")
		p.data(1, false, "hi")
		p.headers(1, true, "sum: 2")
		reply := call.ok("hi")
		assert.Equal(t, "b 2", reply.Header.Get("A")+" "+reply.Trailer.Get("Sum"))
	})
}

func TestCallsShareConnectionsUpToTheServersLimit(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		calls := c.getMany(c.h2c(), 7)
		assert.Equal(t, 1, c.dialed(), "until the limit is known")
		first := c.accept().speakHTTP2(maxStreamsSetting, 3)
		assert.Equal(t, []string{"/0", "/1", "/2"}, first.asked())
		assert.Equal(t, 2, c.dialed())
		second, third := c.accept().speakHTTP2(maxStreamsSetting, 3), c.accept().speakHTTP2(maxStreamsSetting, 3)
		assert.Len(t, append(second.asked(), third.asked()...), 4)
		assert.Zero(t, c.dialed())

		first.ok(3, "one")
		calls[1].ok("one")
		c.onLoop(calls[0].Cancel)
		assert.Equal(t, []string{"reset 8"}, first.heard())
		first.ok(5, "two")
		calls[2].ok("two")
	})
}

func TestCallsWaitForAStreamAtMaxConns(t *testing.T) {
	withCaller(t, &ClientConfig{MaxConns: 1, MaxWaiting: 2}, func(t *testing.T, c *caller) {
		calls := c.getMany(c.h2c(), 4)
		calls[3].fails(ErrClientBusy)
		p := c.accept().speakHTTP2(maxStreamsSetting, 1)
		for i, call := range calls[:3] {
			assert.Equal(t, []string{"/" + strconv.Itoa(i)}, p.asked())
			p.ok(uint32(2*i+1), "hi")
			call.ok("hi")
		}
	})
}

func TestOneDialFindsOutAnHTTPSServersProtocol(t *testing.T) {
	for _, protocol := range []string{"h2", "http/1.1"} {
		serverTLS, clientTLS := siteTLS(t)
		serverTLS.NextProtos = []string{protocol}
		withCaller(t, &ClientConfig{Dial: reactor.DialConfig{ConnConfig: reactor.ConnConfig{TLS: clientTLS}}}, func(t *testing.T, c *caller) {
			reactortest.SetHost(t, "site", "192.0.2.1")
			site := backendAt(t, "tcp", "192.0.2.1:443")
			calls := c.getMany("https://site", 5)
			c.onLoop(calls[0].Cancel) // The others still need its dial.
			assert.Equal(t, 1, site.dialed())
			secured := tls.Server(site.accept().Conn, serverTLS)
			require.NoError(t, secured.Handshake())
			if protocol != "h2" {
				assert.Equal(t, 3, site.dialed())
				return
			}
			p := newFramePeer(t, secured, bufio.NewReader(secured))
			readText(t, p.in, 24)
			p.settings()
			frames := p.take()
			require.Len(t, frames, 4)
			assert.Equal(t, "https", frames[0].field(":scheme"))
			assert.Zero(t, site.dialed())

			c.do(ClientRequest{URL: "https://site", Header: http.Header{"Upgrade": {"websocket"}}})
			serverTLS.NextProtos = []string{"h2", "http/1.1"}
			secured = tls.Server(site.accept().Conn, serverTLS)
			require.NoError(t, secured.Handshake())
			assert.Equal(t, "http/1.1", secured.ConnectionState().NegotiatedProtocol)
		})
	}
}

func TestCallsThatWaitForADialFailWithIt(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		reactortest.Blackhole(t, "192.0.2.1")
		calls := c.getMany("h2c://192.0.2.1", 5)
		pass(10 * time.Second)
		for _, call := range calls {
			call.fails(os.ErrDeadlineExceeded)
		}
	})
}

func TestAnUnprocessedRequestIsSentAgainWhateverItsMethod(t *testing.T) {
	for _, streamed := range []bool{false, true} {
		withCaller(t, nil, func(t *testing.T, c *caller) {
			text := pattern(300 << 10)
			req := ClientRequest{Method: "POST", URL: c.h2c(), Body: []byte(text)}
			if streamed {
				req.Body, req.StreamBody = nil, true
			}
			call := c.do(req)
			c.onLoop(func() { _, _ = io.WriteString(call, text); call.End() })
			p := c.accept().speakHTTP2()
			assert.True(t, text == p.body(1))
			p.numbers(resetFrame, 1, refusedCode)
			assert.True(t, text == p.body(3))
			p.numbers(goAwayFrame, 0, 1, 0)
			p = c.accept().speakHTTP2()
			assert.True(t, text == p.body(1))
			p.ok(1, "stored")
			call.ok("stored")
		})
	}
}

func TestManyStreamedBodiesAreKeptAtOnce(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		const uploads, size = 20, 70 << 10
		for range uploads {
			call := c.do(ClientRequest{Method: "POST", URL: c.h2c(), StreamBody: true})
			c.onLoop(func() { _, _ = call.Write(make([]byte, size)); call.End() })
		}
		p := c.accept().speakHTTP2(windowSetting, size)
		p.numbers(windowFrame, 0, uploads*size)
		require.Len(t, p.asked(), uploads)
		p.numbers(goAwayFrame, 0, 0, 0)
		assert.Len(t, c.accept().speakHTTP2().asked(), uploads)
	})
}

func TestAConnectionIsReplacedBeforeItsCancellationsLookLikeAFlood(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		bystander := c.do(ClientRequest{Method: "POST", URL: c.h2c()})
		p, resets := c.accept().speakHTTP2(), 0
		for p.gather(); c.dialed() == 0; resets++ {
			require.Less(t, resets, 1000)
			call := c.get(c.h2c())
			synctest.Wait()
			if c.dialed() == 0 {
				c.onLoop(call.Cancel)
			}
			p.gather()
		}
		assert.Greater(t, resets, 500)
		p.ok(1, "done")
		bystander.ok("done")
	})
}

func TestAStreamedBodyPastTheBoundIsNotSentAgain(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call := c.do(ClientRequest{Method: "POST", URL: c.h2c(), StreamBody: true})
		c.onLoop(func() { _, _ = call.Write(make([]byte, 1<<20+1)) })
		p := c.accept().speakHTTP2()
		assert.Len(t, p.body(1), 1<<20+1)
		assert.Less(t, c.loop.Stats().Held, int64(200<<10))
		p.numbers(resetFrame, 1, refusedCode)
		call.fails(stream.ErrUnprocessed)
	})
}

func TestAServerThatRefusesEverythingIsGivenUp(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call := c.get(c.h2c())
		p, tries := c.accept().speakHTTP2(), 0
		for range 200 {
			for _, f := range p.take() {
				tries++
				p.numbers(resetFrame, f.id, refusedCode)
			}
			pass(10 * time.Millisecond)
		}
		assert.Equal(t, 11, tries)
		call.fails(stream.ErrUnprocessed)
	})
}

func TestAServerThatTakesOneRequestOnEachConnectionCostsNone(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		calls := c.getMany(c.h2c(), 30)
		for range calls {
			p := c.accept().speakHTTP2()
			path := p.asked()[0]
			p.numbers(goAwayFrame, 0, 1, 0)
			p.ok(1, path)
		}
		for i, call := range calls {
			call.ok("/" + strconv.Itoa(i))
		}
	})
}

func TestOnlyIdempotentCallsOutliveASharedConnection(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		first := c.get(c.h2c())
		v := c.accept()
		v.speakHTTP2().ok(1, "")
		first.ok("")
		get, post := c.get(c.h2c()+"/get"), c.do(ClientRequest{Method: "POST", URL: c.h2c()})
		v.crash()
		post.fails(io.ErrUnexpectedEOF)
		p := c.accept().speakHTTP2()
		assert.Equal(t, []string{"/get"}, p.asked())
		p.ok(1, "again")
		get.ok("again")
	})
}

func TestAPausedOrPanickingCallHoldsUpNoOther(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		paused := c.do(ClientRequest{URL: c.h2c(), OnBody: func([]byte) {}})
		faulty := c.do(ClientRequest{URL: c.h2c(), OnReply: func(*Reply) { panic("boom") }})
		other := c.get(c.h2c())
		c.onLoop(paused.PauseBody)
		p := c.accept().speakHTTP2()
		assert.Len(t, p.asked(), 3)
		p.headers(1, false, ":status: 200")
		assert.Less(t, p.pour(1, pattern(4<<20)), 1<<20)
		p.ok(3, "")
		var panicked *reactor.PanicError
		assert.ErrorAs(t, faulty.err, &panicked)
		c.reported = nil
		p.ok(5, "fine")
		other.ok("fine")
		paused.pending()
	})
}

func TestAnUpgradeToAnH2CServerUsesHTTP1(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call := c.do(ClientRequest{URL: c.h2c(), Header: http.Header{"Upgrade": {"chat"}}})
		c.accept().answer("/", replyHead(101, "Connection: Upgrade", "Upgrade: chat"))
		assert.NotNil(t, call.is(101, "").Conn)
	})
}

func TestAConnectionTakesNoRequestPastItsLifetime(t *testing.T) {
	withCaller(t, &ClientConfig{MaxLifetime: 2 * time.Second}, func(t *testing.T, c *caller) {
		old, shared := c.get("/"), c.get(c.h2c())
		v := c.accept().answer("/")
		p := c.accept().speakHTTP2()
		pass(2 * time.Second)
		c.get(c.h2c())
		assert.Equal(t, 1, c.dialed())
		p.ok(1, "two")
		v.send(sizedReply("one"))
		old.ok("one")
		shared.ok("two")
		assert.Equal(t, "closed", v.state())
		assert.True(t, p.isClosed())
	})
}

func TestShutdownWaitsForCallsOnASharedConnection(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call := c.doWith(context.Background(), ClientRequest{URL: c.h2c()})
		p := c.accept().speakHTTP2()
		c.loop.Shutdown(time.Minute)
		pass(time.Second)
		require.Empty(t, c.stopped)
		p.ok(1, "late")
		call.ok("late")
		pass(time.Second)
		require.Len(t, c.stopped, 1)
		assert.NoError(t, <-c.stopped)
	})
}

func TestAServerMayAskForHTTP1(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		const http11Required = 0xd
		call := c.do(ClientRequest{Method: "POST", URL: c.h2c(), Body: []byte("abc")})
		c.accept().speakHTTP2().numbers(resetFrame, 1, http11Required)
		v := c.accept()
		_, body := v.request()
		v.send(sizedReply(body))
		call.ok("abc")
	})
}
