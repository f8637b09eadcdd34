package http1

import (
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const oldHold = "GET /hold HTTP/1.0\r\n\r\n"

func TestDepartureIsNoticedHoweverTheReplyIsFramed(t *testing.T) {
	for _, c := range []struct {
		request string
		start   Handler
	}{
		{get("/hold"), steps("flush", "write a")},
		{get("/hold"), steps("set Content-Length=9", "flush", "write a")},
		{oldHold, steps("flush", "write a")},
	} {
		simulate(t, func(t *testing.T, s *rig) {
			client := s.serve(s.routes, nil).dial().send(c.request)
			s.onLoop(func() { c.start(s.held[0], nil) })
			readText(t, client.begin("GET").Body, 1)
			require.NoError(t, client.Close())
			pass(goneAfter)
			require.Len(t, s.aborts, 1)
			assert.ErrorIs(t, s.aborts[0], ErrClientGone)
		})
	}
}

func TestHalfClosedClientThatTookAWriteKeepsItsQuietStream(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(oldHold)
		s.onLoop(func() { s.held[0].Flush() })
		closeWrite(c)
		pass(time.Second)
		s.onLoop(func() { _, _ = s.held[0].WriteString("a") })
		pass(time.Minute)
		s.onLoop(func() { say(s.held[0], "b") })
		c.ok("ab")
	})
}

func TestCutStreamThatOnlyItsEndDelimitsEndsInAReset(t *testing.T) {
	for name, cut := range map[string]func(*rig, *client){
		"abort":       func(s *rig, _ *client) { s.onLoop(s.held[0].Abort) },
		"half-closed": func(_ *rig, c *client) { closeWrite(c) },
		"idle": func(s *rig, c *client) {
			closeWrite(c)
			s.onLoop(func() { _, _ = s.held[0].WriteString("!") })
		},
		"end of grace": func(s *rig, _ *client) { s.loop.Shutdown(time.Second) },
		"loop closed": func(s *rig, _ *client) {
			s.loop.Stop()
			<-s.stopped
			assert.NoError(t, s.loop.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *rig) {
				c := s.serve(s.routes, nil).dial().send(oldHold)
				s.onLoop(func() { steps("flush", "write half")(s.held[0], nil) })
				cut(s, c)
				got, err := io.ReadAll(c)
				assert.Contains(t, string(got), "half")
				assert.ErrorIs(t, err, syscall.ECONNRESET)
			})
		})
	}
}

func TestRequestBehindASlowOneIsNotTimedOut(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(s.routes, nil)
		c, leaver := s.dial().send(get("/ms/300000"), post("/b", "!")), s.dial().send(get("/hold"), get("/", "Upgrade: x"))
		synctest.Wait()
		require.NoError(t, leaver.Close())
		c.ok("/ms/300000")
		c.ok("/b!")
		assert.Len(t, s.aborts, 1, "a departure behind unread input is noticed too")
	})
}

func TestResetBehindUnreadQuestionsAbortsAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, &Config{MaxInFlight: 1}).dial().send(get("/hold"), get("/hold"))
		synctest.Wait()
		require.NoError(t, c.Reset())
		assert.Zero(t, s.openConns())
		require.Len(t, s.aborts, 1)
		assert.ErrorIs(t, s.aborts[0], syscall.ECONNRESET)
	})
}

func TestPipelinedPostsOutlastTheirClient(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(strings.Repeat(post("/ms/100", "event"), 100))
		synctest.Wait()
		require.NoError(t, c.Close())
		pass(time.Minute)
		assert.Len(t, s.served, 100)
		assert.Zero(t, s.openConns())
	})
}

func TestPausedBodyOutlastsAReset(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		var got string
		c := s.serve(func(w *Response, r *Request) {
			s.routes(w, r)
			s.loop.SetTimeout(time.Minute, r.ResumeBody)
			r.OnBody(func(piece []byte, _ bool) {
				got += string(piece)
				r.PauseBody()
			})
		}, &Config{StreamBody: streamAll}).dial().send(requestText("PUT", "/hold", "Content-Length: 9"), "abc")
		synctest.Wait()
		c.send("def")
		synctest.Wait()
		require.NoError(t, c.Reset())
		pass(time.Hour)
		assert.Equal(t, "abcdef", got)
		require.Len(t, s.aborts, 1)
		assert.ErrorIs(t, s.aborts[0], syscall.ECONNRESET)
	})
}

func TestResetIsReportedToAHandlerThatWillNotTakeItsBody(t *testing.T) {
	for after, h := range map[time.Duration]Handler{0: echoPieces, goneAfter: steps()} {
		simulate(t, func(t *testing.T, s *rig) {
			c := s.serve(func(w *Response, r *Request) {
				s.routes(w, r)
				h(w, r)
			}, &Config{StreamBody: streamAll}).dial()
			c.send(requestText("PUT", "/hold", "Content-Length: 99999999")).flood("x", 8<<20)
			require.NoError(t, c.Reset())
			pass(after + time.Millisecond)
			assert.Len(t, s.aborts, 1)
		})
	}
}
