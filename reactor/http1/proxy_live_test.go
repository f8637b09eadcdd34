package http1

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1/internal/balance"
)

// A moodyServer is an upstream that answers with its name, until it is told to do otherwise.
type moodyServer struct {
	*backend
	mu           sync.Mutex
	reply        string // empty to hang
	open, checks int
}

func (m *moodyServer) say(reply string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reply = reply
}

func (m *moodyServer) count(n *int, by int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	*n += by
	return *n
}

func (m *moodyServer) conns() int {
	synctest.Wait()
	return m.count(&m.open, 0)
}

func (m *moodyServer) serve(c net.Conn) {
	m.count(&m.open, 1)
	defer m.count(&m.open, -1)
	defer c.Close()
	for in := bufio.NewReader(c); ; {
		req, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, req.Body)
		m.mu.Lock()
		reply := m.reply
		m.mu.Unlock()
		switch req.URL.Path {
		case "/health":
			m.count(&m.checks, 1)
		case "/slow":
			time.Sleep(time.Second)
		case "/socket":
			reply = replyHead(101, "Connection: upgrade", "Upgrade: echo")
		}
		_, _ = io.WriteString(c, reply)
	}
}

// A liveGateway is a Proxy with the upstreams a, b and c, of which it may list only some.
type liveGateway struct {
	*rig
	proxy  *Proxy
	up     map[string]*moodyServer
	health []string // what OnHealth was told
}

func withLiveGateway(t *testing.T, listed string, cfg ProxyConfig, test func(t *testing.T, g *liveGateway)) {
	simulate(t, func(t *testing.T, s *rig) {
		g, names := &liveGateway{rig: s, up: map[string]*moodyServer{}}, map[string]string{}
		for _, name := range []string{"a", "b", "c"} {
			m := &moodyServer{backend: newBackend(t), reply: sizedReply(name)}
			g.up[name], names[m.url] = m, name
			go func() {
				for c := range m.accepted {
					go m.serve(c)
				}
			}()
			t.Cleanup(func() { close(m.accepted) })
		}
		cfg.OnHealth = func(url string, err error) {
			if err == nil {
				g.health = append(g.health, names[url]+" is back")
			} else {
				g.health = append(g.health, names[url]+": "+err.Error())
			}
		}
		var err error
		g.proxy, err = OpenProxy(s.loop, g.upstreams(listed), &cfg)
		require.NoError(t, err)
		s.serve(g.proxy.Serve, nil)
		synctest.Wait()
		test(t, g)
	})
}

func (g *liveGateway) upstreams(names string) (list []Upstream) {
	for name := range strings.SplitSeq(names, "") {
		list = append(list, Upstream{URL: g.up[name].url})
	}
	return list
}

func (g *liveGateway) list(names string) {
	g.onLoop(func() { assert.NoError(g.t, g.proxy.SetUpstreams(g.upstreams(names))) })
	synctest.Wait()
}

// tally sends a request n times, and counts the replies by their bodies.
func (g *liveGateway) tally(n int, request string) map[string]int {
	counts, c := map[string]int{}, g.dial()
	defer c.Close()
	for range n {
		body, err := io.ReadAll(c.send(request).begin(http.MethodGet).Body)
		require.NoError(g.t, err)
		counts[strings.TrimSpace(string(body))]++
	}
	return counts
}

var unavailable = replyHead(503, "Content-Length: 4") + "busy"

func TestFailuresStopOnceAnUpstreamIsOutAndItsTrialsCostNoClient(t *testing.T) {
	for reply, want := range map[string]map[string]int{
		unavailable: {"busy": balance.Run, "b": 20 - balance.Run},
		"nonsense":  {"Bad Gateway": 1, "b": 19},
		"":          {"Gateway Timeout": 1, "b": 19},
	} {
		withLiveGateway(t, "ab", ProxyConfig{}, func(t *testing.T, g *liveGateway) {
			g.up["a"].say(reply)
			assert.Equal(t, want, g.tally(20, post("/", "x")))
			for range 70 {
				pass(time.Second)
				require.Equal(t, map[string]int{"b": 1}, g.tally(1, post("/", "x")))
				require.Equal(t, map[string]int{"b": 1}, g.tally(1, get("/")))
			}
			g.up["a"].say(sizedReply("a"))
			pass(balance.LongestRest)
			assert.Equal(t, map[string]int{"a": 5, "b": 5}, g.tally(10, get("/")))
			require.Len(t, g.health, 2)
			assert.Equal(t, "a is back", g.health[1])
		})
	}
}

func TestTheOnlyUpstreamsOwnRefusalsArePassedOn(t *testing.T) {
	withLiveGateway(t, "a", ProxyConfig{}, func(t *testing.T, g *liveGateway) {
		g.up["a"].say(unavailable)
		assert.Equal(t, map[string]int{"busy": 20}, g.tally(20, get("/")))
		assert.Empty(t, g.health)
	})
}

func TestClientsThatLeaveAndQuietEventStreamsSayNothingOfAnUpstream(t *testing.T) {
	withLiveGateway(t, "ab", ProxyConfig{}, func(t *testing.T, g *liveGateway) {
		for range 4 * balance.Run {
			c := g.dial().send(get("/slow"))
			synctest.Wait()
			require.NoError(t, c.Close())
		}
		pass(5 * time.Second)
		g.up["a"].say(chunkedReply("Content-Type: text/event-stream"))
		g.dial().send(get("/"))
		g.dial().send(get("/"))
		pass(2 * time.Minute)
		assert.Empty(t, g.health)
	})
}

func TestAnUpgradedConnectionIsLoadUntilItCloses(t *testing.T) {
	withLiveGateway(t, "ab", ProxyConfig{}, func(t *testing.T, g *liveGateway) {
		socket := g.dial().send(get("/socket", "Connection: upgrade", "Upgrade: echo"))
		assert.Equal(t, http.StatusSwitchingProtocols, socket.begin(http.MethodGet).StatusCode)
		g.list("ba")
		assert.Equal(t, map[string]int{"b": 4}, g.tally(4, get("/")))
		require.NoError(t, socket.Close())
		synctest.Wait()
		assert.Equal(t, map[string]int{"a": 2, "b": 2}, g.tally(4, get("/")))
	})
}

func TestHealthChecksTakeAnUpstreamOutWithoutARequest(t *testing.T) {
	for reply, cause := range map[string]string{unavailable: "it answered 503", "": "no reply within 2s", replyHead(404, "Content-Length: 0"): "it answered 404"} {
		withLiveGateway(t, "ab", ProxyConfig{Health: HealthCheck{Path: "/health"}}, func(t *testing.T, g *liveGateway) {
			pass(11 * time.Second)
			assert.Equal(t, 3, g.up["b"].count(&g.up["b"].checks, 0))
			assert.Zero(t, g.up["b"].conns())
			g.up["a"].say(reply)
			pass(10 * time.Second)
			assert.Equal(t, map[string]int{"b": 10}, g.tally(10, post("/", "x")))
			g.up["a"].say(sizedReply("a"))
			pass(5 * time.Second)
			assert.Equal(t, map[string]int{"a": 5, "b": 5}, g.tally(10, post("/", "x")))
			assert.Equal(t, []string{"a: its health check failed: " + cause, "a is back"}, g.health)
		})
	}
}

func TestANewUpstreamGetsNoRequestsBeforeItIsReady(t *testing.T) {
	withLiveGateway(t, "a", ProxyConfig{Health: HealthCheck{Path: "/health"}}, func(t *testing.T, g *liveGateway) {
		g.up["b"].say("")
		g.up["c"].say(replyHead(415, "Content-Type: application/grpc", "Content-Length: 1") + "c")
		g.list("abc")
		assert.Equal(t, map[string]int{"a": 2, "c": 2}, g.tally(4, get("/")))
	})
}

func TestWeightsAndKeys(t *testing.T) {
	cfg := ProxyConfig{Key: func(r *Request) string { return r.Header("User") }}
	withLiveGateway(t, "a", cfg, func(t *testing.T, g *liveGateway) {
		list := []Upstream{{URL: g.up["a"].url, Weight: 2}, {URL: g.up["b"].url}, {URL: " " + strings.ToUpper(g.up["a"].url) + "/"}}
		g.onLoop(func() { assert.NoError(t, g.proxy.SetUpstreams(list)) })
		assert.Equal(t, map[string]int{"a": 30, "b": 10}, g.tally(40, get("/")))
		assert.Len(t, g.tally(8, get("/", "User: ann")), 1)
	})
}

func TestReplacedUpstreamsFinishTheirRequestsAndThoseThatStayKeepTheirConnections(t *testing.T) {
	withLiveGateway(t, "ab", ProxyConfig{Health: HealthCheck{Path: "/health"}}, func(t *testing.T, g *liveGateway) {
		slow := g.dial().send(get("/slow"))
		synctest.Wait()
		g.tally(1, get("/"))
		g.list("bc")
		assert.Equal(t, []int{1, 1}, []int{g.up["a"].conns(), g.up["b"].conns()})
		assert.Equal(t, map[string]int{"b": 2, "c": 2}, g.tally(4, get("/")))
		slow.ok("a")
		pass(10 * time.Second)
		assert.Zero(t, g.up["a"].conns())
		assert.Equal(t, 1, g.up["a"].count(&g.up["a"].checks, 0))
	})
}

func TestABadListChangesNothing(t *testing.T) {
	withLiveGateway(t, "a", ProxyConfig{}, func(t *testing.T, g *liveGateway) {
		good := Upstream{URL: g.up["b"].url}
		for want, list := range map[string][]Upstream{
			"needs an upstream":       nil,
			"the weight must be":      {good, {URL: good.URL, Weight: -1}},
			"it is a list":            {good, {URL: "http://a/,http://b/"}},
			`"http://...@a": the URL`: {good, {URL: "http://user:secret@a"}},
		} {
			g.onLoop(func() { assert.ErrorContains(t, g.proxy.SetUpstreams(list), want) })
			if list != nil {
				assert.ErrorContains(t, list[1].Validate(), want)
			}
		}
		assert.Equal(t, map[string]int{"a": 2}, g.tally(2, get("/")))
		g.onLoop(func() {
			for _, health := range []HealthCheck{{Path: "health"}, {Interval: time.Second}, {Path: "/", Timeout: -1}} {
				_, err := OpenProxy(g.loop, []Upstream{good}, &ProxyConfig{Health: health})
				assert.ErrorContains(t, err, "health check")
			}
		})
	})
}

func TestAClosedProxyFinishesItsRequestsAndLeavesNothingOpen(t *testing.T) {
	withLiveGateway(t, "abc", ProxyConfig{Health: HealthCheck{Path: "/health"}}, func(t *testing.T, g *liveGateway) {
		g.tally(3, get("/"))
		g.up["c"].say("")
		pass(5 * time.Second) // A check is under way.
		slow := g.dial().send(get("/slow"))
		synctest.Wait()
		g.onLoop(g.proxy.Close)
		g.onLoop(g.proxy.Close)
		assert.Equal(t, []int{1, 0, 0}, []int{g.up["a"].conns(), g.up["b"].conns(), g.up["c"].conns()})
		assert.Equal(t, map[string]int{"Service Unavailable": 1}, g.tally(1, get("/")))
		slow.ok("a")
		require.NoError(t, slow.Close())
		g.onLoop(func() { assert.ErrorIs(t, g.proxy.SetUpstreams(g.upstreams("a")), net.ErrClosed) })
		pass(2 * time.Second)
		assert.Zero(t, g.up["a"].conns())
		assert.Zero(t, g.loop.Stats().Conns)
		assert.Zero(t, g.loop.Stats().Timers)
	})
}

func TestAProxysServeTakesUploadsAsTheyCome(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		b := newBackend(t)
		p, err := OpenProxy(s.loop, []Upstream{{URL: b.url}}, nil)
		require.NoError(t, err)
		s.serve(Streaming(func(w *Response, _ *Request) { w.Continue(p.Serve) }), nil)
		s.dial().send(requestText("POST", "/", "Content-Length: 10") + "half")
		assert.Contains(t, b.accept().head(), "Content-Length: 10")
	})
}

func TestNewSettingsKeepWhatIsKnownOfTheUpstreams(t *testing.T) {
	withLiveGateway(t, "ab", ProxyConfig{Health: HealthCheck{Path: "/health"}}, func(t *testing.T, g *liveGateway) {
		g.up["a"].say("")
		pass(10 * time.Second)
		slow := g.dial().send(get("/slow"))
		synctest.Wait()
		g.onLoop(func() {
			assert.Error(t, g.proxy.SetConfig(&ProxyConfig{Health: HealthCheck{Path: "x"}}))
			assert.NoError(t, g.proxy.SetConfig(&ProxyConfig{Health: HealthCheck{Path: "/health", Interval: time.Hour}}))
		})
		assert.Equal(t, map[string]int{"b": 4}, g.tally(4, get("/")))
		slow.ok("b")
		assert.Equal(t, 1, g.up["b"].conns())

		g.up["a"].say(sizedReply("a"))
		g.onLoop(func() { assert.NoError(t, g.proxy.SetConfig(nil)) })
		assert.Equal(t, map[string]int{"a": 2, "b": 2}, g.tally(4, get("/")), "with no checks, none is unhealthy")
	})
}

func TestAServersNewConfigReachesOpenConnections(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		server := NewServer(s.loop, func(w *Response, r *Request) { _, _ = w.WriteString(r.ClientIP().String()) }, nil)
		s.run(server.NewHandler, nil)
		c, request := s.dial(), get("/", "X-Forwarded-For: 192.0.2.1")
		c.send(request).ok("127.0.0.1")
		s.onLoop(func() {
			server.SetConfig(&Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
		})
		c.send(request).ok("192.0.2.1")
		s.onLoop(func() { server.SetConfig(&Config{DisableHTTP2: true}) })
		c.send(request).ok("127.0.0.1")
	})
}
