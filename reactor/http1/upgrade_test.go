package http1

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// A shouter is another protocol. It writes down what happens to it.
type shouter struct {
	reactor.BaseHandler
	events  []string
	panicky bool
}

func (h *shouter) OnOpen(c *reactor.Conn) {
	if h.events = append(h.events, "open"); h.panicky {
		panic("boom")
	}
	_, _ = c.WriteString("HELLO ")
}

func (h *shouter) OnData(c *reactor.Conn, data []byte) int {
	_, _ = c.WriteString(strings.ToUpper(string(data)))
	return len(data)
}

func (h *shouter) OnEOF(c *reactor.Conn, _ []byte) {
	h.events = append(h.events, "eof")
	_ = c.Close()
}

func (h *shouter) OnShutdown(c *reactor.Conn) {
	h.events = append(h.events, "shutdown")
	_ = c.Close()
}

func (h *shouter) OnClose(*reactor.Conn, error) { h.events = append(h.events, "close") }

// upgrading upgrades /now at once and /later after a second, or answers 426.
func (s *rig) upgrading(h reactor.Handler) Handler {
	return func(w *Response, r *Request) {
		upgrade := func() {
			w.SetHeader("X", "1")
			if err := w.Upgrade("shout", h); err != nil {
				assert.ErrorIs(s.t, err, ErrNotUpgradable)
				w.SetStatus(http.StatusUpgradeRequired)
				w.End()
			}
		}
		switch r.Path() {
		case "/now":
			upgrade()
		case "/later":
			w.Defer()
			s.loop.SetTimeout(time.Second, upgrade)
		default:
			s.routes(w, r)
		}
	}
}

const switched = "HTTP/1.1 101 Switching Protocols\r\nX: 1\r\nUpgrade: shout\r\nConnection: Upgrade\r\n\r\nHELLO "

func upgradeRequest(target string) string {
	return get(target, "Connection: keep-alive, UPGRADE", "Upgrade: other, Shout")
}

func TestBytesAfterAnUpgradeGoToTheNextHandler(t *testing.T) {
	for _, target := range []string{"/now", "/later"} {
		for _, following := range []string{"", "\r\n", "hi", get("/hidden")} {
			simulate(t, func(t *testing.T, s *rig) {
				h := new(shouter)
				c := s.serve(s.upgrading(h), nil).dial().send(get("/ms/5"), upgradeRequest(target), following)
				c.ok("/ms/5")
				assert.Equal(t, "shout", c.expect(http.StatusSwitchingProtocols, "").Header.Get("Upgrade"))
				want := "HELLO " + strings.ToUpper(following)
				assert.Equal(t, want, readText(t, c.in, len(want)))
				pass(time.Hour) // No timeout of HTTP's is left.
				require.NoError(t, c.send("more").CloseWrite())
				assert.Equal(t, "MORE", c.rest())
				synctest.Wait()
				assert.Equal(t, []string{"open", "eof", "close"}, h.events)
			})
		}
	}
}

func TestEOFBeforeAnUpgradeIsPassedOn(t *testing.T) {
	for _, following := range []string{"", "\r", "hi"} {
		simulate(t, func(t *testing.T, s *rig) {
			h := new(shouter)
			c := s.serve(s.upgrading(h), nil).dial().send(upgradeRequest("/later"), following)
			require.NoError(t, c.CloseWrite())
			assert.Equal(t, switched+strings.ToUpper(following), c.rest())
			synctest.Wait()
			assert.Equal(t, []string{"open", "eof", "close"}, h.events)
		})
	}
}

func TestShutdownBeforeAnUpgradeIsPassedOn(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		h := new(shouter)
		c := s.serve(s.upgrading(h), nil).dial().send(upgradeRequest("/later"))
		synctest.Wait()
		s.loop.Shutdown(time.Minute)
		assert.Equal(t, switched, c.rest())
		<-s.stopped
		assert.Equal(t, []string{"open", "shutdown", "close"}, h.events)
	})
}

func TestUpgradeThatWasNotAskedForLeavesHTTPInPlace(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		h := new(shouter)
		c := s.serve(s.upgrading(h), &Config{StreamBody: streamAll}).dial()
		for _, request := range []string{
			get("/now"),
			get("/now", "Upgrade: shout"),
			get("/later", "Connection: upgrade", "Upgrade: h2c"),
			post("/now", "unread", "Connection: upgrade", "Upgrade: shout"),
			"GET /now HTTP/1.0\r\nConnection: upgrade, keep-alive\r\nUpgrade: shout\r\n\r\n",
		} {
			c.send(request, get("/next")).expect(http.StatusUpgradeRequired, "")
			c.ok("/next")
		}
		assert.Empty(t, h.events)
	})
}

func TestPanicInTheNextHandlerEndsOnlyItsConnection(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		h := &shouter{panicky: true}
		s.serve(s.upgrading(h), nil).dial().send(upgradeRequest("/now"))
		assert.Equal(t, "boom", s.takePanic())
		assert.Equal(t, []string{"open", "close"}, h.events)
		s.dial().send(get("/")).ok("/")
	})
}

// A hesitant protocol pauses or aborts as soon as it has the connection.
type hesitant struct {
	shouter
	aborts bool
}

func (h *hesitant) OnOpen(c *reactor.Conn) {
	if h.events = append(h.events, "open"); h.aborts {
		c.Abort(nil)
		return
	}
	c.PauseRead()
	c.Loop().SetTimeout(time.Second, func() {
		h.events = append(h.events, "resume")
		c.ResumeRead()
	})
}

func TestEventsAfterAnUpgradeKeepTheHandlerContract(t *testing.T) {
	for aborts, want := range map[bool][]string{true: {"open", "close"}, false: {"open", "resume", "eof", "close"}} {
		simulate(t, func(t *testing.T, s *rig) {
			h := &hesitant{aborts: aborts}
			closeWrite(s.serve(s.upgrading(h), nil).dial().send(upgradeRequest("/later")))
			pass(time.Minute)
			assert.Equal(t, want, h.events)
		})
	}
}
