package http1

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProxySendsOnlyCleanRequests(t *testing.T) {
	const start = " HTTP/1.1\r\nHost: a\r\n"
	for name, test := range map[string]struct{ sent, want string }{
		"the target as it came": {get("/a%2Fb/..caf\xc3\xa9?x=%zz;y&&"), "GET /a%2Fb/..caf\xc3\xa9?x=%zz;y&&" + start + forwardedFields + "\r\n"},
		"a whole URL":           {"GET http://a?q HTTP/1.1\r\nHost: other\r\n\r\n", "GET /?q" + start + forwardedFields + "\r\n"},
		"a star":                {requestText("OPTIONS", "*"), "OPTIONS *" + start + forwardedFields + "\r\n"},
		"as typed into nc":      {"\nGET / HTTP/1.0\nx-b:\t2 \nhost:a\nX-A:\n\n", "GET /" + start + "x-b: 2\r\nX-A: \r\n" + forwardedFields + "\r\n"},
		"hop-by-hop fields": {
			get("/", "Secret: 1", "Connection: secret, HOST,x-forwarded-for", "connection: Other", "other: 2", "Keep-Alive: 5", "Kept: 3",
				"Proxy-Connection: a", "Proxy-Authorization: b", "TE: gzip, trailers", "Trailer: c", "Upgrade: unasked"),
			"GET /" + start + "Kept: 3\r\nTE: trailers\r\n" + forwardedFields + "\r\n",
		},
		"claims about the client": {
			get("/", "X-Forwarded-For: 10.0.0.1", "x_forwarded_proto: https", "X-Forwarded-Prefix: /b", "Forwarded: for=c"),
			"GET /" + start + forwardedFields + "\r\n",
		},
		"a length that Connection names": {
			post("/", "abc", "Connection: Content-Length"), "POST /" + start + forwardedFields + "Content-Length: 3\r\n\r\nabc",
		},
		"a length of 0":   {get("/", "Content-Length: 0"), "GET /" + start + forwardedFields + "Content-Length: 0\r\n\r\n"},
		"no length":       {requestText("POST", "/"), "POST /" + start + forwardedFields + "\r\n"},
		"a padded length": {requestText("GET", "/", "content-length:  003") + "abc", "GET /" + start + forwardedFields + "Content-Length: 3\r\n\r\nabc"},
		"chunks and trailers": {
			requestText("POST", "/", "Transfer-Encoding: Chunked", "Trailer: Sum") + "003;a=\"b\"\r\nabc\r\n0\r\nSum:1\r\nContent-Length: 9\r\nX-Forwarded-For: b\r\n\r\n",
			"POST /" + start + "Trailer: Sum\r\n" + forwardedFields + "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\nSum: 1\r\n\r\n",
		},
		"h2c": {get("/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AA"), "GET /" + start + forwardedFields + "\r\n"},
	} {
		for _, whole := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				withGateway(t, gatewayPlan{whole: whole}, func(t *testing.T, g *gateway) {
					c := g.dial().send(test.sent)
					v := g.accept()
					assert.Equal(t, test.want, readText(t, v.in, len(test.want)))
					assert.Zero(t, v.in.Buffered())
					v.send(sizedReply("hi"))
					c.ok("hi")
				})
			})
		}
	}
}

func TestProxyAddressesEachKindOfUpstream(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		tcp, unix := newBackend(t), backendAt(t, "unix", "/run/app.sock")
		s.serve(mustProxy(s, nil, " "+strings.ToUpper(tcp.url)+"/v%201/ ", "unix:///run/app.sock"), nil)
		s.dial().send("GET /x HTTP/1.0\r\n\r\n")
		assert.Equal(t, "GET /v%201/x HTTP/1.1\r\nHost: "+tcp.ln.Addr().String()+"\r\nX-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Proto: http\r\n\r\n", tcp.accept().head())
		s.dial().send("GET /x HTTP/1.1\r\nHost: /run/gateway.sock\r\n\r\n")
		assert.Contains(t, unix.accept().head(), "GET /x HTTP/1.1\r\nHost: localhost\r\n")
		s.dial().send("GET /x HTTP/1.1\r\nHost: :8080\r\n\r\n")
		assert.Contains(t, tcp.accept().head(), "\r\nHost: "+tcp.ln.Addr().String()+"\r\n")
	})
}

func TestNewProxyNamesABadUpstream(t *testing.T) {
	for text, why := range map[string]string{
		"localhost:8080":   "must begin with unix:, http:// or https://",
		"ftp://host":       "must begin with http://",
		"http://":          "no host",
		"http://host:port": "invalid port",
		"http://host:0":    "port must be",
		"http://host?a":    "no user, query or fragment",
		"unix:":            "no path",
	} {
		_, err := NewProxy(nil, []string{"http://good", text}, nil)
		assert.ErrorContains(t, err, `"`+text+`"`)
		assert.ErrorContains(t, err, why)
	}
	_, err := NewProxy(nil, nil, nil)
	assert.ErrorContains(t, err, "needs an upstream")
}

func TestProxyPassesRepliesOn(t *testing.T) {
	for name, test := range map[string]struct{ method, reply, want string }{
		"hop-by-hop fields": {
			"GET", sizedReply("hi", "Date: then", "b:1", "Connection: x-inner", "X-Inner: 2", "Keep-Alive: timeout=5", "Proxy-Authenticate: a", "B: 3", "Content-Length: 2"),
			"HTTP/1.1 200 OK\r\nDate: then\r\nb: 1\r\nB: 3\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi",
		},
		"HEAD": {"HEAD", replyHead(404, "Content-Length: 100000"), "HTTP/1.1 404 Not Found\r\nContent-Length: 100000\r\nConnection: close\r\n\r\n"},
		"hints": {
			"GET", replyHead(100) + replyHead(103, "Link: </a>", "Keep-Alive: 1") + replyHead(204),
			"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n",
		},
		"trailers": {
			"GET", chunkedReply("Trailer: Sum") + inChunk("hi") + "0\r\nSum: 2\r\nContent-Length: 7\r\n\r\n",
			"HTTP/1.1 200 OK\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n2\r\nhi\r\n0\r\nSum: 2\r\n\r\n",
		},
		"until close": {"GET", "HTTP/1.0 200 OK\n\nhi", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n2\r\nhi\r\n0\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
				c := g.dial().send(requestText(test.method, "/", "Connection: close"))
				g.accept().answer("/", test.reply).hangUp()
				assert.Equal(t, test.want, c.rest())
			})
		})
	}
}

func TestAPipelineTakesOneUpstreamConnection(t *testing.T) {
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/1"), get("/2"), get("/3"))
		v := g.accept().answer("/1")
		pass(50 * time.Second)
		v.send(sizedReply("1")).answer("/2", sizedReply("2")).answer("/3", sizedReply("3"))
		for _, body := range []string{"1", "2", "3"} {
			c.ok(body)
		}
		assert.Zero(t, g.up[0].dialed())
	})
}

func TestAReplyThatWaitsItsTurnHoldsItsUpstreamBack(t *testing.T) {
	withGateway(t, gatewayPlan{wrap: besideHold}, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/hold"), get("/"))
		v, reply := g.accept().answer("/"), sizedReply(pattern(1<<20))
		poured := pour(t, v, reply)
		assert.Less(t, poured, 512<<10)
		c.silent()
		g.onLoop(func() { say(g.held[0], "first") })
		c.ok("first")
		go io.WriteString(v, reply[poured:]) //nolint:errcheck // The client would miss the bytes.
		c.ok(pattern(1 << 20))
	})
}

func TestProxyHooksChangeBothWays(t *testing.T) {
	plan := gatewayPlan{
		proxy: ProxyConfig{
			Rewrite: func(out *ProxyRequest, r *Request) {
				out.Method, out.Target = "PUT", strings.TrimPrefix(r.Path(), "/api/")
				out.Header.Del("host")
				out.Header.Set("X-Forwarded-For", r.Header("X-Forwarded-For")+", "+out.Header.Get("X-Forwarded-For"))
				out.Header.Set("Content-Length", "99")
				out.Header.Set("Transfer-Encoding", "chunked")
			},
			ModifyReply: func(reply *Reply, r *Request) {
				reply.Header.Del("Server")
				reply.Header.Set("Content-Length", "99")
				reply.Header.Set("For", r.Method())
				if reply.Status == http.StatusNotFound {
					reply.Status, reply.Body = http.StatusGone, []byte("our own page")
				}
			},
		},
		wrap: func(_ *rig, proxy Handler) Handler {
			return func(w *Response, r *Request) { w.SetHeader("Id", "7"); proxy(w, r) }
		},
	}
	withGateway(t, plan, func(t *testing.T, g *gateway) {
		c := g.dial().send(post("/api/a%20b%0D%0A", "abc", "X-Forwarded-For: 10.0.0.1"))
		v := g.accept()
		req, body := v.request()
		assert.Equal(t, []string{"PUT", "/a%20b%0D%0A", g.up[0].ln.Addr().String(), "10.0.0.1, 127.0.0.1", "abc"},
			[]string{req.Method, req.RequestURI, req.Host, req.Header.Get("X-Forwarded-For"), body})
		v.send(sizedReply("hi", "Server: inner", "Date: then"))
		assert.Equal(t, http.Header{"Id": {"7"}, "For": {"POST"}, "Date": {"then"}, "Content-Length": {"2"}}, c.ok("hi").Header)

		c.send(get("/api/"))
		v.answer("/", replyHead(404, "Content-Encoding: gzip", "Content-Length: 3"), "abc")
		assert.Empty(t, c.expect(http.StatusGone, "our own page").Header.Get("Content-Encoding"))

		c.send(get("/api/"))
		g.accept().answer("/", "nonsense")
		header := c.fails(http.StatusBadGateway).Header
		assert.Equal(t, "7 GET", header.Get("Id")+" "+header.Get("For"))
	})
}

func TestAFaultyProxyHookCostsOnlyItsRequest(t *testing.T) {
	plan := gatewayPlan{proxy: ProxyConfig{
		Rewrite: func(out *ProxyRequest, r *Request) {
			switch r.Path() {
			case "/panic":
				panic("boom")
			case "/method":
				out.Method = "GET / HTTP/1.1\r\n"
			case "/head":
				out.Method = http.MethodHead
			}
		},
		ModifyReply: func(reply *Reply, r *Request) {
			if r.Path() == "/status" {
				reply.Status = 42
			}
		},
	}}
	withGateway(t, plan, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/panic"))
		c.expect(http.StatusInternalServerError, "the handler failed\n")
		assert.Equal(t, "boom", g.takePanic())
		c.send(get("/method")).fails(http.StatusInternalServerError)
		assert.Zero(t, g.up[0].dialed())

		c.send(get("/status"))
		assert.Equal(t, "reset", g.accept().answer("/status", chunkedReply()).state())
		c.expect(http.StatusInternalServerError, "the handler failed\n")
		assert.Contains(t, g.takePanic(), "42 is not a final status")

		c.send(get("/head"))
		g.accept().answer("/head", replyHead(200, "Content-Length: 5"))
		c.ok("")
	})
}

func TestAHandlerMayProxyLaterAndEndTheReplyItself(t *testing.T) {
	plan := gatewayPlan{wrap: func(s *rig, proxy Handler) Handler {
		return func(w *Response, r *Request) {
			if r.Path() == "/twice" {
				proxy(w, r)
				proxy(w, r)
			}
			w.Defer()
			s.loop.SetTimeout(time.Second, func() { proxy(w, r) })
			s.loop.SetTimeout(2*time.Second, func() { say(w, "too slow") })
			s.loop.SetTimeout(3*time.Second, func() { proxy(w, r) })
		}
	}}
	withGateway(t, plan, func(t *testing.T, g *gateway) {
		c := g.dial().send(post("/", "abc"))
		pass(time.Second)
		v := g.accept()
		_, body := v.request()
		v.send(sizedReply(body))
		c.ok("abc")

		c.send(get("/")).ok("too slow")
		assert.Equal(t, "reset", v.state(), "a late reply must not reach whoever has the exchange next")

		c.send(get("/twice")).expect(http.StatusInternalServerError, "the handler failed\n")
		assert.Contains(t, g.takePanic(), "already begun")
		pass(time.Minute)
		c.silent()
	})
}

func TestProxyRelaysAnUpgrade(t *testing.T) {
	upgrade := get("/", "Connection: keep-alive, Upgrade", "Upgrade: h2c, chat")
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		c := g.dial().send(upgrade, "early")
		v := g.accept()
		assert.Contains(t, v.head(), "\r\nConnection: Upgrade\r\nUpgrade: chat\r\n")
		v.send(replyHead(101, "Connection: upgrade", "Upgrade: chat", "Accept: 1"), "hello")
		res := c.begin(http.MethodGet)
		assert.Equal(t, []string{"101 Switching Protocols", "chat", "1"}, []string{res.Status, res.Header.Get("Upgrade"), res.Header.Get("Accept")})
		assert.Equal(t, "hello", readText(t, c.in, 5))
		pass(time.Hour)
		require.NoError(t, c.send(" and late").CloseWrite())
		got, err := io.ReadAll(v.in)
		require.NoError(t, err)
		assert.Equal(t, "early and late", string(got))
		v.send("bye").hangUp()
		assert.Equal(t, "bye", c.rest())
		assert.Zero(t, g.openConns())

		// After a refusal, what follows is a request like any other.
		c = g.dial().send(upgrade, get("/next", "X-Forwarded-For: forged"))
		v = g.accept().answer("/", replyHead(403, "Content-Length: 2"), "no")
		c.expect(http.StatusForbidden, "no")
		assert.Equal(t, "GET /next HTTP/1.1\r\nHost: a\r\n"+forwardedFields+"\r\n", v.head())
		v.send(replyHead(101, "Connection: upgrade", "Upgrade: chat"))
		c.fails(http.StatusBadGateway)
	})
}
