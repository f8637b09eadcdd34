package websocket

import (
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1"
)

func handshakeWith(lines ...string) []byte {
	return []byte(handshakeUnended + strings.Join(append(lines, "\r\n"), "\r\n"))
}

func TestHandshakeInAnyLetterCaseAndPadding(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c := s.dial()
		c.write([]byte("GET /ws?room=1 HTTP/1.1\r\nhost: Chat.Test\r\nUPGRADE:  h2c, WebSocket \r\n" +
			"connection: keep-alive\r\nconnection: UPGRADE\r\nsec-websocket-version:\t13 \r\norigin: HTTP://chat.TEST\r\n" +
			"SEC-WEBSOCKET-KEY:  dGhlIHNhbXBsZSBub25jZQ== \r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n"))

		header := c.expectUpgrade()
		header.Del("Date")
		assert.Equal(t, http.Header{
			"Upgrade":              {"websocket"},
			"Connection":           {"Upgrade"},
			"Sec-Websocket-Accept": {handshakeAcceptKey},
		}, header)
	})
}

func TestBadHandshakeIsRefusedWithTheReason(t *testing.T) {
	for name, tc := range map[string]struct {
		old, new string
		status   int
		reason   string
		header   [2]string
	}{
		"POST":            {"GET", "POST", 405, "GET", [2]string{"Allow", "GET"}},
		"HTTP/1.0":        {"HTTP/1.1", "HTTP/1.0", 400, "HTTP/1.1", [2]string{}},
		"plain request":   {"Upgrade: websocket\r\n", "", 426, "Upgrade: websocket", [2]string{"Upgrade", "websocket"}},
		"other protocol":  {"websocket", "websockets", 426, "Upgrade: websocket", [2]string{"Connection", "Upgrade"}},
		"no Connection":   {"Connection: Upgrade", "Connection: keep-alive", 400, "Connection", [2]string{}},
		"a body":          {"\r\n\r\n", "\r\nContent-Length: 2\r\n\r\nhi", 400, "body", [2]string{}},
		"no version":      {"Sec-WebSocket-Version: 13\r\n", "", 400, "Version", [2]string{}},
		"two versions":    {": 13", ": 13\r\nSec-WebSocket-Version: 8", 400, "Version", [2]string{}},
		"old version":     {": 13", ": 8", 426, "13", [2]string{"Sec-WebSocket-Version", "13"}},
		"no key":          {handshakeKey, "", 400, "Key", [2]string{}},
		"two keys":        {handshakeKey, handshakeKey + handshakeKey, 400, "Key", [2]string{}},
		"short key":       {"ZQ==", "", 400, "Key", [2]string{}},
		"long key":        {"ZQ==", "ZQA=", 400, "Key", [2]string{}},
		"key not base64":  {"dGhl", "d!hl", 400, "Key", [2]string{}},
		"another origin":  {handshakeKey, handshakeKey + "Origin: http://evil.test\r\n", 403, "Origin", [2]string{}},
		"an empty origin": {handshakeKey, handshakeKey + "Origin:\r\n", 403, "Origin", [2]string{}},
		"two origins":     {handshakeKey, handshakeKey + "Origin: http://chat.test\r\nOrigin: http://evil.test\r\n", 400, "Origin", [2]string{}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{}, func(t *testing.T, s *rig) {
				c := s.dial()
				c.write([]byte(strings.Replace(handshakeRequest, tc.old, tc.new, 1)))

				status, header, body := c.response()
				synctest.Wait()
				assert.Equal(t, tc.status, status)
				assert.Contains(t, body, tc.reason)
				assert.Equal(t, tc.header[1], header.Get(tc.header[0]))
				assert.Empty(t, header.Get("Sec-WebSocket-Accept"))
				assert.ErrorIs(t, s.upgradeErr, ErrHandshake)
				assert.Empty(t, s.sessions)
			})
		})
	}
}

func TestOwnOrigin(t *testing.T) {
	for _, tc := range []struct {
		origin, host string
		secure, own  bool
	}{
		{"http://a.test", "a.test", false, true},
		{"http://a.test", "a.test:80", false, true},
		{"https://a.test:443", "a.test", true, true},
		{"https://a.test", "a.test", false, true},
		{"http://[::1]:8080", "[::1]:8080", false, true},
		{"http://a.test", "a.test", true, false},
		{"http://a.test", "a.test:443", false, false},
		{"http://a.test:8080", "a.test", false, false},
		{"http://a.test:8080", "a.test:8081", false, false},
		{"http://b.a.test", "a.test", false, false},
		{"http://a.test.evil.test", "a.test", false, false},
		{"http://a.test@evil.test", "a.test", false, false},
		{"ftp://a.test", "a.test", false, false},
		{"a.test", "a.test", false, false},
		{"null", "null", false, false},
	} {
		assert.Equal(t, tc.own, isOwnOrigin(tc.origin, tc.host, tc.secure), "%+v", tc)
	}
}

func TestAllowOriginAddsToOurOwn(t *testing.T) {
	allow := func(origin string) bool { return origin == "https://app.test" }
	simulate(t, setup{Config: Config{AllowOrigin: allow}}, func(t *testing.T, s *rig) {
		for origin, want := range map[string]int{"https://App.test": 101, "http://chat.test": 101, "https://evil.test": 403} {
			c := s.dial()
			c.write(handshakeWith("Origin: " + origin))
			status, _, _ := c.response()
			assert.Equal(t, want, status, origin)
		}
	})
}

func TestSubprotocolIsTheServersBestThatIsOffered(t *testing.T) {
	simulate(t, setup{Config: Config{Subprotocols: []string{"v2", "v1"}}}, func(t *testing.T, s *rig) {
		for offered, want := range map[string][]string{
			"v1":                               {"v1"},
			"v1 ,,\tv2":                        {"v2"},
			"v1\r\nSec-WebSocket-Protocol: v2": {"v2"},
			"V2, v3":                           nil,
			"":                                 nil,
		} {
			c := s.dial()
			c.write(handshakeWith("Sec-WebSocket-Protocol: " + offered))
			assert.Equal(t, want, c.expectUpgrade().Values("Sec-WebSocket-Protocol"), offered)
			synctest.Wait()
			assert.Equal(t, strings.Join(want, ""), s.sessions[len(s.sessions)-1].conn.Subprotocol())
		}
	})
}

func TestBytesAfterTheUpgradeRequestAreFrames(t *testing.T) {
	greet := func(c *Conn) { _ = c.Send(Text, []byte("welcome")) }
	simulate(t, setup{onOpen: greet}, func(t *testing.T, s *rig) {
		c := s.dial()
		c.write(append(handshakeWith(), stream(wireFrame{text, "early"}, closeFrame(Normal, ""))...))
		require.NoError(t, c.CloseWrite())

		c.expectUpgrade()
		c.expect(wireFrame{text, "welcome"}, wireFrame{text, "early"}, closeFrame(Normal, ""))
		c.expectEnd()
		synctest.Wait()
		s.sessions[0].requireClosed(Status{Code: Normal}, nil)
	})
}

func upgradeLater(s *rig, w *http1.Response, r *http1.Request) {
	w.Defer()
	w.SetHeader("Set-Cookie", "id=1")
	s.loop.SetTimeout(time.Second, func() { s.upgrade(w, r) })
}

func TestDeferredUpgrade(t *testing.T) {
	simulate(t, setup{route: upgradeLater}, func(t *testing.T, s *rig) {
		accepted, refused, gone := s.dial(), s.dial(), s.dial()
		accepted.write(append(handshakeWith(), stream(wireFrame{text, "early"})...))
		assert.Equal(t, "id=1", accepted.expectUpgrade().Get("Set-Cookie"))
		accepted.expect(wireFrame{text, "early"})

		refused.write(handshakeWith("Origin: null"))
		status, _, _ := refused.response()
		assert.Equal(t, http.StatusForbidden, status)

		gone.write(handshakeWith())
		synctest.Wait()
		require.NoError(t, gone.Reset())
		time.Sleep(time.Second)
		synctest.Wait()
		assert.ErrorIs(t, s.upgradeErr, net.ErrClosed)
		assert.Len(t, s.sessions, 1)
	})
}

func TestUpgradeAfterFlushEndsTheReply(t *testing.T) {
	route := func(s *rig, w *http1.Response, r *http1.Request) {
		w.Defer()
		w.Flush()
		s.upgrade(w, r)
	}
	simulate(t, setup{route: route}, func(t *testing.T, s *rig) {
		s.dial().write(handshakeWith())
		time.Sleep(time.Minute)
		synctest.Wait()
		assert.ErrorIs(t, s.upgradeErr, http1.ErrNotUpgradable)
		assert.Zero(t, s.loop.Stats().Conns)
	})
}

func TestNilHandlerAndConfigKeepTheProtocol(t *testing.T) {
	route := func(_ *rig, w *http1.Response, r *http1.Request) { _ = Upgrade(w, r, nil, nil) }
	simulate(t, setup{route: route}, func(t *testing.T, s *rig) {
		c := s.dial()
		c.write(handshakeWith())
		c.expectUpgrade()
		c.send(wireFrame{text, "ignored"}, wireFrame{pong, ""}, wireFrame{ping, "?"})
		c.write(announce(blob, 16<<20+1))
		c.expect(wireFrame{pong, "?"}, closeFrame(TooLarge, "message too large (the limit is 16777216 bytes)"))
	})
}
