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
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

func (s *rig) heldBytes() int {
	synctest.Wait()
	return int(s.loop.Stats().Held)
}

func TestWhatARequestHoldsIsChargedUntilItEnds(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c, body := s.serve(s.routes, nil).dial(), pattern(1<<20)
		request := post("/hold", body)
		c.send(request[:len(request)-1])
		assert.GreaterOrEqual(t, s.heldBytes(), len(body)-1)
		c.send(request[len(request)-1:])
		s.onLoop(func() { s.held[0].End() })
		c.ok("")
		assert.Zero(t, s.heldBytes())

		c.send(get("/hold", "Cookie: "+body[:20_000]), get("/hold"))
		s.onLoop(func() { say(s.held[2], body) })
		assert.Greater(t, s.heldBytes(), len(body)+20_000)
		s.onLoop(s.held[1].End)
		c.ok("")
		c.ok(body)
		c.send(getHead)
		synctest.Wait()
		c.send("\r\n").ok("/")
		assert.Zero(t, s.heldBytes())
	})
}

func TestThoseThatHoldMostGet503(t *testing.T) {
	body := pattern(600 << 10)
	for name, request := range map[string]string{
		"an unfinished upload": requestText("PUT", "/", "Content-Length: 9999999") + body,
		"a deferred request":   post("/hold", body),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newRig(t, reactor.WithMemoryLimit(3<<19))
				var j journal
				heavy := s.serve(s.routes, &Config{OnDone: j.note}).dial().send(request)
				synctest.Wait()
				var light []*client
				for s.loop.Stats().Shed == 0 {
					light = append(light, s.dial().send(requestText("PUT", "/", "Content-Length: 50001"), body[:50000]))
					synctest.Wait()
				}
				heavy.refused(message.ErrMemory)
				light[0].send("!").ok("/" + body[:50000] + "!")
				assert.ErrorIs(t, j.outcomes[0].Err, reactor.ErrMemoryLimit)
				assert.Equal(t, http.StatusServiceUnavailable, j.outcomes[0].Status)
			})
		})
	}
}

func TestShedStreamIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRig(t, reactor.WithMemoryLimit(1<<19))
		s.serve(s.routes, nil).dial().send(get("/hold"))
		s.onLoop(func() { _, _ = s.held[0].WriteString(pattern(1 << 20)) })
		require.Len(t, s.aborts, 1)
		assert.ErrorIs(t, s.aborts[0], reactor.ErrMemoryLimit)
	})
}

func TestPipelinedRepliesStayWithinMaxQueued(t *testing.T) {
	listen := &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{MaxQueued: 1 << 20}}
	body := pattern(200 << 10)
	simulate(t, func(t *testing.T, s *rig) {
		s.serveOn(s.routes, nil, listen).dial().send(strings.Repeat(get("/hold"), 20))
		for i := range 20 {
			s.onLoop(func() { say(s.held[i], body) })
			require.Less(t, s.heldBytes(), 2<<20)
		}
		require.NotEmpty(t, s.aborts)
		assert.ErrorIs(t, s.aborts[0], reactor.ErrQueueFull)
	})
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serveOn(func(w *Response, r *Request) {
			w.Defer()
			s.loop.SetTimeout(time.Second, func() { pump(body, new(int))(w, r) })
		}, nil, listen).dial().send(strings.Repeat(get("/"), 20))
		pass(2 * time.Second)
		assert.Less(t, s.heldBytes(), 1<<20, "those that heed Full share one allowance")
		for range 20 {
			c.ok(body)
		}
	})
}
