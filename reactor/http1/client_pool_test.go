package http1

import (
	"io"
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	calls "github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// warm leaves one idle connection in the pool.
func (c *caller) warm(headers ...string) *visitor {
	c.t.Helper()
	call := c.get("/warm")
	v := c.accept().answer("/warm", sizedReply("", headers...))
	call.ok("")
	return v
}

func TestClientRepeatsOnlyIdempotentRequestsThatAStaleConnectionLost(t *testing.T) {
	for method, repeated := range map[string]bool{"GET": true, "PUT": true, "DELETE": true, "OPTIONS": true, "POST": false, "PATCH": false, "get": false} {
		for _, die := range []func(*visitor){(*visitor).hangUp, (*visitor).crash} {
			withCaller(t, nil, func(t *testing.T, c *caller) {
				stale := c.warm()
				call := c.do(ClientRequest{Method: method, URL: "/", Body: []byte("abc")})
				die(stale.answer("/"))
				if !repeated {
					call.fails(io.ErrUnexpectedEOF)
					assert.Zero(t, c.dialed())
					return
				}
				v := c.accept()
				_, body := v.request()
				v.send(sizedReply(body))
				call.ok("abc")
			})
		}
	}
}

func TestClientRepeatsARequestOnceAndOnlyBeforeItsReply(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		stale := c.warm()
		call := c.get("/")
		stale.answer("/").hangUp()
		c.accept().answer("/").hangUp()
		call.fails(stream.ErrNoReply)

		stale = c.warm()
		call = c.get("/")
		stale.answer("/", "H").hangUp()
		call.fails(stream.ErrCutShort)
		assert.Zero(t, c.dialed())
	})
}

func TestClientRepeatsAStreamedBodyOnlyIfItStillHasAllOfIt(t *testing.T) {
	for size, repeated := range map[int]bool{calls.MaxRepeated - 100: true, calls.MaxRepeated + 1: false} {
		withCaller(t, nil, func(t *testing.T, c *caller) {
			stale, text := c.warm(), pattern(size)
			call := c.do(ClientRequest{Method: "PUT", URL: "/", StreamBody: true})
			c.onLoop(func() { _, _ = io.WriteString(call, text) })
			stale.crash()
			c.onLoop(func() { _, _ = io.WriteString(call, "end"); call.End() })
			if !repeated {
				call.fails(io.ErrUnexpectedEOF)
				return
			}
			_, body := c.accept().request()
			assert.Equal(t, text+"end", body)
		})
	}
}

func TestClientDropsAnIdleConnectionThatEndsOrSpeaks(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		for _, spoil := range []func(*visitor){(*visitor).hangUp, (*visitor).crash, func(v *visitor) { v.send(sizedReply("forged")) }} {
			spoil(c.warm())
			assert.Zero(t, c.loop.Stats().Conns)
		}
	})
}

func TestClientClosesIdleConnectionsInTime(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"A: b": 30 * time.Second, "Keep-Alive: timeout=5": 4 * time.Second, "Keep-Alive: timeout=1": time.Second / 2,
		"Keep-Alive: timeout=9223372036854775807": 30 * time.Second,
	} {
		withCaller(t, &ClientConfig{IdleTimeout: 30 * time.Second}, func(t *testing.T, c *caller) {
			v := c.warm(header)
			pass(want - time.Millisecond)
			assert.Equal(t, "open", v.state(), header)
			pass(time.Millisecond)
			assert.Equal(t, "closed", v.state(), header)
		})
	}
}

func TestClientKeepsTheLatestIdleConnectionsOfAllOrigins(t *testing.T) {
	withCaller(t, &ClientConfig{MaxIdle: 2}, func(t *testing.T, c *caller) {
		var visitors []*visitor
		var backends []*backend
		for range 3 {
			c.backend = newBackend(t)
			backends, visitors = append(backends, c.backend), append(visitors, c.warm())
		}
		assert.Equal(t, []string{"closed", "open", "open"}, []string{visitors[0].state(), visitors[1].state(), visitors[2].state()})
		call := c.get(backends[1].url)
		visitors[1].answer("/", sizedReply("second"))
		call.ok("second")
	})
}

func TestRequestsWaitInOrderForAConnection(t *testing.T) {
	withCaller(t, &ClientConfig{MaxConns: 1, MaxWaiting: 4}, func(t *testing.T, c *caller) {
		var calls []*result
		for i := range 6 {
			calls = append(calls, c.get("/"+strconv.Itoa(i)))
		}
		calls[5].fails(ErrClientBusy)
		c.onLoop(calls[1].Cancel)
		assert.Equal(t, 1, c.dialed())

		c.accept().answer("/0", sizedReply("0")).answer("/2", sizedReply("2", "Connection: close"))
		calls[0].ok("0")
		calls[2].ok("2")
		v := c.accept().answer("/3", chunkedReply())
		pass(40 * time.Second)
		v.send(inChunk("still busy"))
		pass(20 * time.Second)
		calls[4].fails(ErrClientBusy)

		next := c.get("/next")
		c.onLoop(calls[3].Cancel)
		c.accept().answer("/next", sizedReply("next"))
		next.ok("next")
	})
}

func TestEveryWaitingRequestHearsThatTheServerIsDown(t *testing.T) {
	withCaller(t, &ClientConfig{MaxConns: 2}, func(t *testing.T, c *caller) {
		refused := 0
		c.onLoop(func() {
			for range 10 {
				c.client.Do(t.Context(), ClientRequest{URL: "http://127.0.0.1:1"}, func(_ *Reply, err error) {
					assert.ErrorIs(t, err, syscall.ECONNREFUSED)
					refused++
				})
			}
		})
		assert.Equal(t, 10, refused)
	})
}

func TestOnlyCallsKeepTheLoopAlive(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		v := c.warm()
		call := c.get("/")
		c.release()
		pass(time.Second)
		require.Empty(t, c.stopped)
		v.answer("/", sizedReply("hi"))
		call.ok("hi")
		require.Len(t, c.stopped, 1)
	})
}

func TestShutdownWaitsForCallsAndNotForIdleConnections(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		first, second := c.get("/1"), c.get("/2")
		idle, busy := c.accept().answer("/1", sizedReply("1")), c.accept()
		first.ok("1")
		var late *Reply
		c.onLoop(func() {
			c.loop.OnShutdown(func() {
				c.client.Do(t.Context(), ClientRequest{Method: http.MethodDelete, URL: newBackendURL(t, "farewell")}, func(r *Reply, _ error) { late = r })
			})
		})
		c.loop.Shutdown(time.Minute)
		pass(time.Second)
		require.Empty(t, c.stopped)
		busy.answer("/2", sizedReply("2"))
		second.ok("2")
		require.Len(t, c.stopped, 1, "neither server has closed its end")
		assert.NoError(t, <-c.stopped)
		assert.Equal(t, "closed closed", idle.state()+" "+busy.state())
		require.NotNil(t, late, "a call that was still dialing goes on too")
		assert.Equal(t, "farewell", string(late.Body))
	})
}

// newBackendURL starts a server that answers one request.
func newBackendURL(t *testing.T, body string) string {
	b := newBackend(t)
	go func() { _, _ = io.WriteString(<-b.accepted, sizedReply(body)) }()
	return b.url
}

func TestEveryCallEndsWhenTheLoopDoes(t *testing.T) {
	withCaller(t, &ClientConfig{MaxConns: 1}, func(t *testing.T, c *caller) {
		v := c.warm()
		sent, waiting := c.get("/"), c.get("/")
		c.loop.Shutdown(time.Second)
		pass(time.Second)
		sent.fails(reactor.ErrShutdown)
		waiting.fails(reactor.ErrShutdown)
		assert.Equal(t, "reset", v.state())

		require.NoError(t, c.loop.Close())
		var errs []error
		c.client.Do(t.Context(), ClientRequest{URL: c.url}, func(_ *Reply, err error) { errs = append(errs, err) })
		synctest.Wait()
		require.Len(t, errs, 1)
		assert.ErrorIs(t, errs[0], reactor.ErrClosed)
	})
}

func TestARequestGetsItsWholeTimeoutOnAConnectionThatHasIdled(t *testing.T) {
	for _, idled := range []time.Duration{time.Second, time.Minute - time.Microsecond} {
		for _, header := range []string{"A: b", "Keep-Alive: timeout=61"} {
			withCaller(t, nil, func(t *testing.T, c *caller) {
				v := c.warm(header)
				pass(idled)
				call := c.get("/")
				v.answer("/")
				pass(time.Minute - time.Millisecond)
				call.pending()
				pass(time.Millisecond)
				call.fails(stream.ErrSilent)
			})
		}
	}
	withCaller(t, nil, func(t *testing.T, c *caller) {
		v := c.warm("Keep-Alive: timeout=2")
		call := c.get("/")
		pass(30 * time.Second)
		v.answer("/", sizedReply("slow"))
		call.ok("slow")
	})
}

func TestAConnectionIsNotKeptIfItsRequestForbidsThatOrIsStillLeaving(t *testing.T) {
	withCaller(t, &ClientConfig{Dial: reactor.DialConfig{ConnConfig: reactor.ConnConfig{HighWater: 1 << 20}}}, func(t *testing.T, c *caller) {
		call := c.do(ClientRequest{URL: "/", Header: http.Header{"Connection": {"close"}}})
		assert.Equal(t, "closed", c.accept().answer("/", sizedReply("")).state())
		call.ok("")

		text := pattern(300 << 10)
		call = c.do(ClientRequest{Method: "POST", URL: "/", Body: []byte(text)})
		v := c.accept().send(sizedReply("early"))
		call.ok("early")
		_, body := v.request()
		assert.True(t, text == body)
		assert.Equal(t, "closed", v.state())
	})
}

func TestAConnectionThatWasResetInThisTurnIsNotUsed(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		v := c.warm()
		c.onLoop(func() {
			c.loop.SetTimeout(0, func() {
				assert.NoError(t, v.Reset())
				// The check phase comes after the poll that sees the reset, and before OnClose.
				c.loop.SetImmediate(func() {
					c.client.Do(t.Context(), ClientRequest{Method: "POST", URL: c.url}, func(_ *Reply, err error) { assert.NoError(t, err) })
				})
			})
		})
		c.accept().answer("/", sizedReply(""))
	})
}

func TestAKeptConnectionGetsALastLook(t *testing.T) {
	for _, spoil := range []func(*visitor){
		func(v *visitor) { _ = v.Close() },
		func(v *visitor) { _ = v.Reset() },
		func(v *visitor) { _, _ = io.WriteString(v, sizedReply("forged")) },
	} {
		for method, idled := range map[string]time.Duration{"POST": 0, "GET": time.Second} {
			withCaller(t, nil, func(t *testing.T, c *caller) {
				v := c.warm()
				pass(idled)
				call := &result{caller: c, t: t}
				c.onLoop(func() {
					spoil(v) // The loop is busy, and so has not heard of it.
					c.client.Do(t.Context(), ClientRequest{Method: method, URL: c.url}, func(reply *Reply, err error) { call.dones, call.reply, call.err = 1, reply, err })
				})
				c.accept().answer("/", sizedReply("fresh"))
				call.ok("fresh")
			})
		}
	}
}

func TestA408OnAKeptConnectionIsTakenForItsEnd(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		timedOut := replyHead(http.StatusRequestTimeout, "Content-Length: 0", "Connection: close")
		v := c.warm()
		call := c.get("/")
		v.answer("/", timedOut)
		c.accept().answer("/", timedOut)
		call.is(http.StatusRequestTimeout, "")

		v = c.warm()
		call = c.do(ClientRequest{Method: "POST", URL: "/"})
		v.answer("/", timedOut)
		call.is(http.StatusRequestTimeout, "")
		assert.Zero(t, c.dialed())
	})
}

func TestALongJobMaySendInterimRepliesForAsLongAsItLasts(t *testing.T) {
	withCaller(t, &ClientConfig{MaxHeader: 200}, func(t *testing.T, c *caller) {
		call := c.get("/")
		v := c.accept().answer("/")
		for range 100 {
			v.send(replyHead(http.StatusProcessing))
			pass(time.Second / 2)
		}
		v.send(sizedReply("done"))
		call.ok("done")
	})
}
