package http1

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

func TestHandlerLearnsThatItsClientHasGone(t *testing.T) {
	for name, leave := range map[string]func(*rig, *client) error{
		"reset": func(_ *rig, c *client) error { return c.Reset() },
		"close": func(_ *rig, c *client) error { return c.Close() },
		"close in a quiet stream": func(s *rig, c *client) error {
			s.onLoop(s.held[0].Flush)
			c.begin("GET")
			return c.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *rig) {
				c := s.serve(s.routes, nil).dial().send(get("/hold"), get("/hold"))
				synctest.Wait()
				require.NoError(t, leave(s, c))
				pass(400 * time.Millisecond)
				require.Len(t, s.aborts, 2)
				assert.ErrorIs(t, s.aborts[0], ErrClientGone)
				assert.ErrorIs(t, s.aborts[1], ErrClientGone)
				assert.Zero(t, s.openConns())
				assert.Zero(t, s.loop.Stats().Timers)
			})
		})
	}
}

func TestHalfClosedClientGetsItsReplies(t *testing.T) {
	for _, flushAfter := range []time.Duration{0, 250 * time.Millisecond, time.Minute} {
		simulate(t, func(t *testing.T, s *rig) {
			c := s.serve(s.routes, nil).dial().send(get("/hold"), post("/next", "!"))
			require.NoError(t, c.CloseWrite())
			pass(flushAfter)
			s.onLoop(s.held[0].Flush)
			pass(2 * time.Second)
			s.onLoop(func() { say(s.held[0], "late") })
			c.ok("late")
			c.ok("/next!")
			c.closed()

			c = s.dial().send(get("/hold"), get("/next"))
			require.NoError(t, c.CloseWrite())
			pass(flushAfter)
			s.onLoop(s.held[1].Flush)
			pass(2 * time.Second)
			s.onLoop(func() { _, _ = s.held[1].WriteString("late") })
			pass(time.Minute)
			s.onLoop(s.held[1].End)
			c.ok("late")
			c.ok("/next")
			c.closed()
			assert.Empty(t, s.aborts)
		})
	}
}

func TestHalfClosedClientIsNotKeptForEver(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		require.NoError(t, s.serve(s.routes, nil).dial().send(get("/hold")).CloseWrite())
		pass(2 * time.Minute)
		assert.Equal(t, []error{ErrClientGone}, s.aborts)
		assert.Zero(t, s.openConns())
	})
}

func TestShutdownClosesIdleConnectionsAndFinishesBusyOnes(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(s.routes, nil)
		unused, idle, straggler := s.dial(), s.dial(), s.dial()
		idle.send(get("/")).ok("/")
		busy := s.dial().send(get("/ms/2000"), get("/ms/2500"))
		uploading := s.dial().send(requestText("PUT", "/", "Content-Length: 2"), "a")
		starting, dawdling := s.dial().send(getHead), s.dial().send(getHead)
		synctest.Wait()
		s.loop.Shutdown(5 * time.Second)

		start := time.Now()
		pass(shutdownMoment - time.Millisecond)
		assert.True(t, straggler.send(get("/")).ok("/").Close)
		assert.Empty(t, unused.rest()+idle.rest())
		assert.Equal(t, shutdownMoment, time.Since(start))
		assert.True(t, starting.send("\r\n").ok("/").Close)
		dawdling.refused(message.ErrSlowHeader)
		assert.False(t, busy.ok("/ms/2000").Close)
		assert.True(t, busy.ok("/ms/2500").Close)
		assert.True(t, uploading.send("b").ok("/ab").Close)
		for _, c := range []*client{unused, idle, straggler, starting, dawdling, busy, uploading} {
			c.closed()
			require.NoError(t, c.Close())
		}
		<-s.stopped
		assert.NoError(t, s.runErr)
	})
}

func TestShutdownTellsEndlessStreams(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(func(w *Response, r *Request) {
			w.Defer()
			listen := func() { w.OnShutdown(func() { say(w, "bye") }) }
			if r.Path() == "/late" {
				s.loop.SetTimeout(time.Second, listen)
				return
			}
			listen()
		}, nil)
		early, starting, late := s.dial().send(get("/")), s.dial().send(getHead), s.dial().send(get("/late"))
		synctest.Wait()
		s.loop.Shutdown(5 * time.Second)
		early.ok("bye")
		starting.send("\r\n").ok("bye")
		late.ok("bye")
		<-s.stopped
		assert.NoError(t, s.runErr)
	})
}

func TestEndOfGraceAbortsDeferredReplies(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(s.routes, nil).dial().send(get("/hold"))
		synctest.Wait()
		s.loop.Shutdown(time.Second)
		<-s.stopped
		assert.ErrorIs(t, s.runErr, reactor.ErrShutdown)
		require.Len(t, s.aborts, 1)
		assert.ErrorIs(t, s.aborts[0], reactor.ErrShutdown)
	})
}

func TestShutdownDoesNotWaitForARefusedUpload(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, &Config{MaxBody: 1}).dial().send(requestText("PUT", "/", "Content-Length: 2"))
		c.refused(httpwire.ErrBodySize.Refusal())
		start := time.Now()
		s.loop.Shutdown(time.Minute)
		<-s.stopped
		assert.Less(t, time.Since(start), time.Second)
	})
}

func TestShutdownServesRequestsThatWereLeftUnread(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(post("/ms/1000", "a"), post("/ms/1000", "b"), get("/c"), post("/d", "!"), "\r\n")
		synctest.Wait()
		s.loop.Shutdown(time.Minute)
		for _, body := range []string{"/ms/1000a", "/ms/1000b", "/c"} {
			assert.False(t, c.ok(body).Close)
		}
		assert.True(t, c.ok("/d!").Close)
		c.closed()
	})
}

func TestShutdownEndsAPipelineThatIsKeptFull(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(get("/ms/100"))
		pass(50 * time.Millisecond)
		s.loop.Shutdown(time.Minute)
		synctest.Wait()
		assert.False(t, c.send(get("/ms/100")).ok("/ms/100").Close)
		assert.True(t, c.send(get("/ms/100")).ok("/ms/100").Close)
		c.closed()
	})
}

func TestClientThatWasPromisedKeepAliveGetsItsMoment(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(get("/hold"))
		s.onLoop(func() { s.held[0].Flush() })
		s.loop.Shutdown(time.Minute)
		pass(time.Second)
		s.onLoop(s.held[0].End)
		assert.False(t, c.ok("").Close)
		assert.True(t, c.send(post("/", "a")).ok("/a").Close)
	})
}

func TestServerWithOnlyIdleClientsStopsWithinASecond(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(s.routes, nil).dial().send(get("/")).ok("/")
		start := time.Now()
		s.loop.Shutdown(time.Minute)
		<-s.stopped
		assert.Less(t, time.Since(start), time.Second)
	})
}
