package http1

import (
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// forwardedInHTTP2 is forwardedFields as a framePeer hears it.
const forwardedInHTTP2 = "x-forwarded-for: 127.0.0.1|x-forwarded-proto: http|x-forwarded-host: a|"

// withBothBodies runs a test with streamed uploads, and with whole ones.
func withBothBodies(t *testing.T, h2c bool, test func(t *testing.T, g *gateway)) {
	t.Helper()
	for _, whole := range []bool{false, true} {
		withGateway(t, gatewayPlan{whole: whole, h2c: h2c}, test)
	}
}

func TestProxyTranslatesARequestFromHTTP1ToHTTP2(t *testing.T) {
	const start = "|:scheme: http|:authority: a|:path: /|"
	for sent, want := range map[string][]string{
		get("/", "Connection: a", "A: 1", "Keep-Alive: 1", "TE: gzip, trailers", "Cookie: b=2"): {
			":method: GET" + start + "cookie: b=2|te: trailers|" + forwardedInHTTP2 + "end",
		},
		post("/", "abc"): {":method: POST" + start + forwardedInHTTP2 + "content-length: 3|", "abc|end"},
		requestText("POST", "/", "Transfer-Encoding: chunked", "Trailer: Sum") + inChunk("abc") + "0\r\nSum: 1\r\nTE: x\r\n\r\n": {
			":method: POST" + start + "trailer: Sum|" + forwardedInHTTP2, "abc|", "sum: 1|end",
		},
	} {
		withBothBodies(t, true, func(t *testing.T, g *gateway) {
			g.dial().send(sent)
			assert.Equal(t, want, g.accept().speakHTTP2().heard())
		})
	}
}

func TestProxyTranslatesARequestFromHTTP2ToHTTP1(t *testing.T) {
	const start = " / HTTP/1.1\r\nHost: a\r\n"
	for want, send := range map[string]func(*framePeer){
		"GET" + start + "cookie: a=1; b=2\r\nTE: trailers\r\n" + forwardedFields + "\r\n": func(p *framePeer) {
			p.ask(1, true, "GET", "/", "cookie: a=1", "te: trailers", "cookie: b=2")
		},
		"POST" + start + forwardedFields + "Content-Length: 3\r\n\r\nabc": func(p *framePeer) {
			p.ask(1, false, "POST", "/", "content-length: 3")
			p.data(1, true, "abc")
		},
		"POST" + start + "trailer: sum\r\n" + forwardedFields + "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\nsum: 1\r\n\r\n": func(p *framePeer) {
			p.ask(1, false, "POST", "/", "content-length: 3", "trailer: sum")
			p.data(1, false, "abc")
			p.headers(1, true, "sum: 1", "x-forwarded-for: b")
		},
	} {
		withBothBodies(t, false, func(t *testing.T, g *gateway) {
			send(g.dial().speakHTTP2())
			v := g.accept()
			assert.Equal(t, want, readText(t, v.in, len(want)))
			assert.Zero(t, v.in.Buffered())
		})
	}
}

func TestNothingInHTTP2CanSplitAnHTTP1Request(t *testing.T) {
	withBothBodies(t, false, func(t *testing.T, g *gateway) {
		for _, fields := range [][]string{
			{":method: GET / HTTP/1.1\r\nA", ":authority: a", ":path: /"},
			{":method: GET", ":authority: a\r\nB:c", ":path: /"},
			{":method: GET", ":authority: a", ":path: / HTTP/1.0"},
			{":method: GET", ":authority: a", ":path: /?a\r\nB:c"},
			{":method: GET", ":authority: a", ":path: http://other/"},
			{":method: GET", ":authority: a", ":path: /", "a: b\r\nc:d"},
			{":method: GET", ":authority: a", ":path: /", "a:b\nc: d"},
			{":method: GET", ":authority: a", ":path: /", "transfer-encoding: chunked"},
			{":method: GET", ":authority: a", ":path: /", "content-length: 5"},
			{":method: GET", ":authority: a", ":path: /", "host: other"},
		} {
			p := g.dial().speakHTTP2()
			p.headers(1, true, append([]string{":scheme: http"}, fields...)...)
			assert.NotEmpty(t, p.heard(), "%q", fields)
			assert.Zero(t, g.up[0].dialed(), "%q", fields)
		}
	})
}

func TestAnUpstreamNeverSeesMoreOrLessThanTheLengthAsWhole(t *testing.T) {
	for _, rest := range []string{"", "cGET /smuggled HTTP/1.1\r\n\r\n"} {
		withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
			p := g.dial().speakHTTP2()
			p.ask(1, false, "POST", "/", "content-length: 3")
			p.data(1, false, "ab")
			v := g.accept()
			p.data(1, true, rest)
			seen, err := io.ReadAll(v.in)
			assert.Error(t, err)
			assert.True(t, strings.HasSuffix(string(seen), "\r\n\r\nab"), "%q", seen)
		})
	}
}

func TestProxyTranslatesAReplyFromHTTP2ToHTTP1(t *testing.T) {
	const ok, closing = "HTTP/1.1 200 OK\r\n", "Connection: close\r\n\r\n"
	const chunked = "Transfer-Encoding: chunked\r\n" + closing
	withTrailers := func(pause bool, fields ...string) func(*framePeer) {
		return func(p *framePeer) {
			p.headers(1, false, append([]string{":status: 200", "content-length: 2"}, fields...)...)
			p.data(1, false, "hi")
			if pause {
				p.gather()
			}
			p.headers(1, true, "sum: 1")
		}
	}
	for name, test := range map[string]struct {
		method, header string
		reply          func(*framePeer)
		want           string
	}{
		"HEAD": {"HEAD", "A: b", func(p *framePeer) { p.headers(1, true, ":status: 200", "content-length: 9") }, ok + "Content-Length: 9\r\n" + closing},
		"hints": {"GET", "A: b", func(p *framePeer) {
			p.headers(1, false, ":status: 103", "link: a")
			p.headers(1, true, ":status: 204")
		}, "HTTP/1.1 103 Early Hints\r\nlink: a\r\n\r\nHTTP/1.1 204 No Content\r\n" + closing},
		"no length": {"GET", "A: b", func(p *framePeer) {
			p.headers(1, false, ":status: 200")
			p.gather()
			p.data(1, true, "hi")
		}, ok + chunked + "2\r\nhi\r\n0\r\n\r\n"},
		"only trailers": {"GET", "A: b", func(p *framePeer) {
			p.headers(1, false, ":status: 200")
			p.headers(1, true, "sum: 1")
		}, ok + chunked + "0\r\nsum: 1\r\n\r\n"},
		"late trailers": {"GET", "A: b", withTrailers(true), ok + chunked + "2\r\nhi\r\n0\r\nsum: 1\r\n\r\n"},
		"very late trailers": {"GET", "A: b", func(p *framePeer) {
			p.headers(1, false, ":status: 200", "content-length: 2")
			pass(time.Second)
			p.data(1, false, "hi")
			p.headers(1, true, "sum: 1")
		}, ok + chunked + "2\r\nhi\r\n0\r\nsum: 1\r\n\r\n"},
		"a length and no trailers": {"GET", "A: b", func(p *framePeer) {
			p.headers(1, false, ":status: 200", "content-length: 2")
			p.gather()
			p.data(1, true, "hi")
		}, ok + "Content-Length: 2\r\n" + closing + "hi"},
		"announced trailers": {"GET", "A: b", withTrailers(true, "trailer: sum"), ok + "trailer: sum\r\n" + chunked + "2\r\nhi\r\n0\r\nsum: 1\r\n\r\n"},
		"welcome trailers":   {"GET", "TE: trailers", withTrailers(true), ok + chunked + "2\r\nhi\r\n0\r\nsum: 1\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			withGateway(t, gatewayPlan{h2c: true}, func(t *testing.T, g *gateway) {
				c := g.dial().send(requestText(test.method, "/", test.header, "Connection: close"))
				test.reply(g.accept().speakHTTP2())
				assert.Equal(t, test.want, c.rest())
			})
		})
	}
}

func TestProxyTranslatesAReplyFromHTTP1ToHTTP2(t *testing.T) {
	for reply, want := range map[string][]string{
		sizedReply("hi", "Connection: a", "A: 1", "Keep-Alive: 1", "Upgrade: b", "C: 2"): {":status: 200|c: 2|content-length: 2|", "hi|end"},
		replyHead(103, "Link: a") + replyHead(304):                                       {":status: 103|link: a|", ":status: 304|end"},
		chunkedReply() + inChunk("hi") + "0\r\nSum: 1\r\nUpgrade: a\r\n\r\n":             {":status: 200|", "hi|", "sum: 1|end"},
		replyHead(200, "Content-Length: 3") + "hi":                                       {":status: 200|content-length: 3|", "hi|", "reset 2"},
	} {
		withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
			p := g.dial().speakHTTP2()
			p.ask(1, true, "GET", "/")
			g.accept().answer("/", reply).hangUp()
			assert.Equal(t, want, p.heard())
		})
	}
}

func TestAStalledClientHoldsUpNobodyOnASharedUpstreamConnection(t *testing.T) {
	withGateway(t, gatewayPlan{h2c: true}, func(t *testing.T, g *gateway) {
		stalled := g.dial().speakHTTP2()
		stalled.ask(1, true, "GET", "/stalled")
		up := g.accept().speakHTTP2()
		c := g.dial().send(get("/other"))
		assert.Equal(t, []string{"/stalled", "/other"}, up.asked())
		up.headers(1, false, ":status: 200")
		assert.Less(t, up.pour(1, pattern(8<<20)), 1<<20)
		assert.Less(t, g.loop.Stats().Held, int64(1<<20))
		up.ok(3, "hi")
		c.ok("hi")

		stalled.numbers(resetFrame, 1, cancelCode)
		assert.Equal(t, []string{"reset 8"}, up.heard())
		assert.False(t, up.isClosed())
		assert.Empty(t, g.failures)
	})
}

func TestAnUploadGoesAtThePaceOfTheUpstreamsWindow(t *testing.T) {
	withGateway(t, gatewayPlan{h2c: true}, func(t *testing.T, g *gateway) {
		text, front := pattern(8<<20), g.dial().speakHTTP2()
		front.ask(1, false, "POST", "/")
		up := g.accept().speakHTTP2()
		sent := front.pour(1, text)
		assert.Less(t, sent, 2<<20)
		assert.True(t, text[:sent] == up.body(1))
	})
}

func TestAnotherUpstreamGetsAPostThatARestartLeftUnprocessed(t *testing.T) {
	withGateway(t, gatewayPlan{h2c: true, backends: 2}, func(t *testing.T, g *gateway) {
		c := g.dial().send(post("/", "abc"))
		first := g.accept().speakHTTP2()
		assert.Equal(t, "abc", first.body(1))
		require.NoError(t, g.up[0].ln.Close())
		first.numbers(goAwayFrame, 0, 0, 0)
		second := g.up[1].accept().speakHTTP2()
		second.ok(1, second.body(1))
		c.ok("abc")
	})
}

const grpcType = "content-type: application/grpc"

// call starts a gRPC call on stream id.
func (p *framePeer) call(id uint32) { p.ask(id, false, "POST", "/s/m", grpcType, "te: trailers") }

func TestGRPCMessagesPassAtOnceHoweverLongTheCallIsQuiet(t *testing.T) {
	withGateway(t, gatewayPlan{h2c: true, backends: 2}, func(t *testing.T, g *gateway) {
		front := g.dial().speakHTTP2()
		front.call(1)
		up := g.accept().speakHTTP2()
		assert.Equal(t, []string{"/s/m"}, up.asked())
		up.headers(1, false, ":status: 200", grpcType)
		assert.Equal(t, []string{":status: 200|" + grpcType + "|"}, front.heard())
		for range 3 {
			for range 200 { // Both sides answer pings meanwhile.
				pass(time.Second)
				up.gather()
				front.gather()
			}
			front.data(1, false, "ping")
			assert.Equal(t, []string{"ping|"}, up.heard())
			up.data(1, false, "pong")
			assert.Equal(t, []string{"pong|"}, front.heard())
		}
		front.data(1, true, "")
		assert.Equal(t, []string{"|end"}, up.heard())
		up.headers(1, true, "grpc-status: 0")
		assert.Equal(t, []string{"grpc-status: 0|end"}, front.heard())

		front.call(3)
		assert.Equal(t, 1, g.up[1].dialed(), "the next call on the connection goes to the next upstream")
	})
}

func TestHowAGRPCCallEnds(t *testing.T) {
	const head, unavailable = ":status: 200|" + grpcType + "|", "grpc-status: 14|grpc-message: Bad Gateway|end"
	begin := func(up *framePeer) {
		up.headers(1, false, ":status: 200", grpcType)
		up.data(1, false, "one")
		up.gather()
	}
	for name, test := range map[string]struct {
		act  func(*framePeer)
		want []string
	}{
		"trailers only":    {func(up *framePeer) { up.headers(1, true, ":status: 200", grpcType, "grpc-status: 5") }, []string{head + "grpc-status: 5|end"}},
		"lost at first":    {func(up *framePeer) { _ = up.conn.Close() }, []string{head + unavailable}},
		"lost in a stream": {func(up *framePeer) { begin(up); _ = up.conn.Close() }, []string{head, "one|", unavailable}},
		"past its deadline": {
			func(up *framePeer) { begin(up); up.numbers(resetFrame, 1, cancelCode) }, []string{head, "one|", "reset 8"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			withGateway(t, gatewayPlan{h2c: true}, func(t *testing.T, g *gateway) {
				front := g.dial().speakHTTP2()
				front.call(1)
				front.data(1, true, "request")
				up := g.accept().speakHTTP2()
				up.gather()
				test.act(up)
				assert.Equal(t, test.want, front.heard())
				assert.Equal(t, strings.HasPrefix(name, "lost"), len(g.failures) == 1)
			})
		})
	}
}

func TestProxyKeepsTheForwardedFieldsOfATrustedProxyOnly(t *testing.T) {
	claims := []string{
		"X-Forwarded-For: 10.0.0.1", "x-forwarded-for: 10.0.0.2, 10.0.0.3", "X-Forwarded-Proto: https", "X-Forwarded-Port: 443",
		"X_Forwarded_Host: b", "Forwarded: for=c",
	}
	for network, want := range map[string]string{
		"127.0.0.0/8": "X-Forwarded-For: 10.0.0.1, 10.0.0.2, 10.0.0.3, 127.0.0.1\r\nX-Forwarded-Proto: https\r\nX-Forwarded-Port: 443\r\nX-Forwarded-Host: a\r\n",
		"10.0.0.0/8":  forwardedFields,
	} {
		withGateway(t, gatewayPlan{trusted: []netip.Prefix{netip.MustParsePrefix(network)}}, func(t *testing.T, g *gateway) {
			c := g.dial().send(get("/", claims...))
			v := g.accept()
			assert.Equal(t, "GET / HTTP/1.1\r\nHost: a\r\n"+want+"\r\n", v.head())
			v.send(replyHead(http.StatusNoContent))
			c.expect(http.StatusNoContent, "")
			assert.Equal(t, g.up[0].url, g.lastOutcome().Upstream)
		})
	}
}
