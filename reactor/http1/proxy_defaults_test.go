package http1

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestProxyRefusesAPathThatAnUpstreamCouldResolveToAnother(t *testing.T) {
	withGateway(t, gatewayPlan{}, func(t *testing.T, g *gateway) {
		c := g.dial()
		for why, targets := range map[string][]string{
			`the path must not have a "." or ".." segment`: {
				"/..", "/../a", "/a/./b", "/%2e%2E/a", "/.%2e?q", "/..%2fa", "/a%2F..%2Fb", "/..%5ca", "/a%5C..", "/..;/a", "/..%3bx/a",
				"/..%20/a", "/..%00/a", "http://a/../b", "//../a",
			},
			"a backslash in the path must be written as %5C": {`/a\b`, `/..\a`},
			"the path has a segment with no name":            {"/%2fadmin", "/%5Cadmin", "//%2fadmin", "/;a/admin", "/a/;/b"},
		} {
			for _, target := range targets {
				c.send(get(target)).expect(http.StatusBadRequest, why+"\n")
			}
		}
		for target, want := range map[string]string{"//admin": "/admin", "/a///b//?c=//": "/a/b/?c=//"} {
			reply := c.send(get(target)).expect(http.StatusTemporaryRedirect, "the path has a double slash\n")
			assert.Equal(t, want, reply.Header.Get("Location"))
		}
		assert.Zero(t, g.up[0].dialed())
	})
}

func TestProxyPassesOnOrdinaryPathsUnchanged(t *testing.T) {
	for keep, targets := range map[bool][]string{
		false: {
			"/a%2Fb", "/queues/%2F/a", "/a..b/.../.c", "/a?b=/../", "/fetch/https://a/b", "/https%3A%2F%2Fa", "/a/;id=1", "/a;b/c",
			"/a%5Cb", "/%252e%252e/a", "/%20/a",
		},
		true: {"//a", "/a//b"},
	} {
		withGateway(t, gatewayPlan{proxy: ProxyConfig{KeepSlashes: keep}}, func(t *testing.T, g *gateway) {
			for _, target := range targets {
				c := g.dial().send(get(target))
				g.accept().answer(target, sizedReply("hi", "Connection: close"))
				c.ok("hi")
			}
		})
	}
}

func TestRewriteCannotLeadOutOfTheBasePath(t *testing.T) {
	rewrite := func(out *ProxyRequest, r *Request) { out.Target = strings.TrimPrefix(r.Path(), "/api") }
	withGateway(t, gatewayPlan{proxy: ProxyConfig{Rewrite: rewrite}}, func(t *testing.T, g *gateway) {
		for _, target := range []string{"/api../a", "/api/%252e%252e/a", "/api/..%3Fa"} {
			assert.Equal(t, http.StatusBadRequest, g.dial().send(get(target)).begin(http.MethodGet).StatusCode, target)
		}
		assert.Zero(t, g.up[0].dialed())
	})
}

// presetting sets headers before it calls the proxy.
func presetting(lines ...string) func(*rig, Handler) Handler {
	return func(_ *rig, proxy Handler) Handler {
		return func(w *Response, r *Request) {
			for _, line := range lines {
				name, value, _ := strings.Cut(line, ": ")
				w.AddHeader(name, value)
			}
			proxy(w, r)
		}
	}
}

func TestAPresetHeaderReplacesTheUpstreamsUnlessItIsAList(t *testing.T) {
	for _, hook := range []func(*Reply, *Request){nil, func(*Reply, *Request) {}} {
		wrap := presetting("X-Frame-Options: DENY", "Set-Cookie: a=1", "Vary: Origin", "Cache-Control: max-age=60", "Expires: never")
		withGateway(t, gatewayPlan{wrap: wrap, proxy: ProxyConfig{ModifyReply: hook}}, func(t *testing.T, g *gateway) {
			c := g.dial().send(get("/"))
			v := g.accept().answer("/", sizedReply("", "x-frame-options: SAMEORIGIN", "Set-Cookie: b=2", "Vary: Accept", "Cache-Control: max-age=1"))
			header := c.ok("").Header
			assert.Equal(t, []string{"DENY"}, header["X-Frame-Options"])
			assert.Equal(t, []string{"a=1", "b=2"}, header["Set-Cookie"])
			assert.Equal(t, []string{"Origin", "Accept"}, header["Vary"])
			assert.Equal(t, []string{"max-age=60"}, header["Cache-Control"])

			c.send(get("/"))
			v.answer("/", sizedReply("", "Cache-Control: private"))
			assert.Contains(t, c.ok("").Header["Cache-Control"], "private")

			c.send(get("/"))
			v.answer("/", "nonsense")
			header = c.fails(http.StatusBadGateway).Header
			assert.Equal(t, []string{"no-store"}, header["Cache-Control"])
			assert.Empty(t, header["Expires"])
			assert.Equal(t, []string{"DENY"}, header["X-Frame-Options"])
		})
	}
}

func TestModifyReplyKeepsAnEncodingThatItSetsForItsOwnBody(t *testing.T) {
	hook := func(reply *Reply, _ *Request) {
		reply.Body = []byte("packed")
		reply.Header.Set("content-encoding", "br")
	}
	withGateway(t, gatewayPlan{proxy: ProxyConfig{ModifyReply: hook}}, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/"))
		g.accept().answer("/", sizedReply("theirs", "Content-Encoding: br"))
		assert.Equal(t, []string{"br"}, c.ok("packed").Header["Content-Encoding"])
	})
}

func TestAReplyHasADateAfterAFailover(t *testing.T) {
	withGateway(t, gatewayPlan{backends: 2}, func(t *testing.T, g *gateway) {
		c := g.dial().send(get("/"))
		g.accept().answer("/", chunkedReply("Date: then")).crash()
		g.up[1].accept().answer("/", sizedReply("second"))
		res, err := http.ReadResponse(c.in, nil)
		if assert.NoError(t, err) {
			defer res.Body.Close()
			assert.Equal(t, time.Now().UTC().Format(http.TimeFormat), res.Header.Get("Date"))
		}
	})
}
