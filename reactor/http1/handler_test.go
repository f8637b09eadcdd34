package http1

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/internal/routing"
)

// after is middleware that defers the reply, and continues after a wait or, if that is 0, at once.
func (s *rig) after(wait time.Duration, next Handler) Handler {
	return Streaming(func(w *Response, _ *Request) {
		w.Defer()
		if wait == 0 {
			w.Continue(next)
			return
		}
		s.loop.SetTimeout(wait, func() { w.Continue(next) })
	})
}

func TestContinueRunsTheNextHandlerAsTheServerWould(t *testing.T) {
	for _, wait := range []time.Duration{0, time.Minute} {
		onBoth(t, func(t *testing.T, c *asker) {
			c.serve(c.after(wait, c.after(wait, c.routes)), nil)
			assert.Equal(t, "200 /plain", c.ask(http.MethodGet, "/plain", nil))
			assert.Equal(t, "200 /ms/5", c.ask(http.MethodGet, "/ms/5", nil))
			body := pattern(300 << 10)
			assert.Equal(t, "200 /ms/5"+body, c.ask(http.MethodPost, "/ms/5", strings.NewReader(body), "Expect", "100-continue"))
			assert.Equal(t, "500 the handler failed\n", c.ask(http.MethodGet, "/panic", nil))
			assert.Equal(t, "boom", c.takePanic())
		})
	}
}

func TestContinueDoesNothingOnceTheClientHasLeft(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(c.after(time.Second, c.routes), nil)
		c.askAndLeave(http.MethodGet, "/", nil)
		pass(time.Minute)
		assert.Empty(t, c.served)
		assert.Zero(t, c.loop.Stats().Held)
	})
}

func TestUploadsStreamThroughMiddlewareToAnAdaptedHandler(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(c.after(time.Second, Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.CopyN(w, r.Body, 5)
			w.(http.Flusher).Flush()
			_, _ = io.Copy(w, r.Body)
		}), nil)), &Config{MaxBody: 1})
		body, upload := io.Pipe()
		go func() { _, _ = io.WriteString(upload, "first") }()
		res := c.open(http.MethodPost, "/", body)
		assert.Equal(t, "first", readText(t, res.Body, 5))
		_, _ = io.WriteString(upload, "rest")
		require.NoError(t, upload.Close())
		assert.Equal(t, "200 rest", res.text(t))
	})
}

func TestStreamingHandlerCanRefuseAnUploadBeforeItIsSent(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(Streaming(func(w *Response, _ *Request) { w.SetStatus(http.StatusUnauthorized) }), nil)
		s.dial().send(postHead+"Content-Length: 5\r\nExpect: 100-continue\r\n\r\n").expect(http.StatusUnauthorized, "")
	})
}

func TestBodyThatIsAskedForTooSoonIsNotTakenForEmpty(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(Streaming(s.routes), nil).dial().send(post("/", "body")).expect(http.StatusInternalServerError, "the handler failed\n")
		assert.Contains(t, s.takePanic(), "Continue")
	})
}

func TestRequestMayHaveALimitOfItsOwn(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(Streaming(func(w *Response, r *Request) {
			if r.Path() == "/own" {
				r.LimitBody(6)
			}
			w.Continue(c.routes)
		}), &Config{MaxBody: 3})
		const tooLarge = "413 the body is too large\n"
		for _, unsized := range []bool{false, true} {
			send := func(path, text string) string {
				if unsized {
					return c.ask(http.MethodPost, path, io.MultiReader(strings.NewReader(text)))
				}
				return c.ask(http.MethodPost, path, strings.NewReader(text))
			}
			assert.Equal(t, "200 /123", send("/", "123"))
			assert.Equal(t, tooLarge, send("/", "1234"))
			assert.Equal(t, "200 /own123456", send("/own", "123456"))
			assert.Equal(t, tooLarge, send("/own", "1234567"))
		}
	})
}

func TestLimitAppliesToABodyThatIsWholeAlready(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(func(w *Response, r *Request) {
			r.LimitBody(0)
			w.Continue(c.routes)
		}, nil)
		assert.Equal(t, "200 /", c.ask(http.MethodGet, "/", nil))
		assert.Equal(t, "413 the body is too large\n", c.ask(http.MethodPost, "/", strings.NewReader("1")))
	})
}

type userKey struct{}

func TestValuesReachAdaptedHandlersAndOnDone(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		var seen []string
		adapted := Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.Context().Value(userKey{}), " ", r.Pattern, " ", r.PathValue("id"), " ", r.PathValue("rest"))
		}), nil)
		c.serve(func(w *Response, r *Request) {
			ctx := r.Context()
			assert.Nil(t, r.Value(userKey{}))
			routing.SetPattern(r, "GET /users/{id}/{rest...}")
			r.SetValue(userKey{}, "nobody")
			r.SetValue(userKey{}, r.PathValue("id")+r.PathValue("none"))
			w.OnDone(func(o Outcome) { seen = append(seen, fmt.Sprint("first ", o.Status, " ", ctx.Err())) })
			w.OnDone(func(Outcome) { seen = append(seen, fmt.Sprint("second ", ctx.Value(userKey{}))) })
			adapted(w, r)
		}, &Config{OnDone: func(r *Request, _ Outcome) { seen = append(seen, fmt.Sprint(r.Pattern(), " ", r.Value(userKey{}))) }})
		assert.Equal(t, "200 a/b GET /users/{id}/{rest...} a/b c/d", c.ask(http.MethodGet, "/users/a%2Fb/c/d", nil))
		synctest.Wait()
		assert.Equal(t, []string{"first 200 context canceled", "second a/b", "GET /users/{id}/{rest...} a/b"}, seen)
	})
}

func TestCallbacksAddUpAndLateOnesAreStillTold(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		var told []string
		c.serve(func(w *Response, r *Request) {
			note := func(name string) {
				w.OnAbort(func(cause error) {
					assert.ErrorIs(t, cause, ErrClientGone)
					assert.ErrorIs(t, context.Cause(r.Context()), ErrClientGone)
					told = append(told, name+" abort "+r.Method()+" "+r.Target()+" "+string(r.Body()))
				})
				w.OnDone(func(o Outcome) { told = append(told, fmt.Sprint(name, " done ", o.Status)) })
			}
			w.Defer()
			note("1")
			note("2")
			c.loop.SetTimeout(time.Second, func() { note("late") })
		}, nil)
		c.askAndLeave(http.MethodPost, "/a?b", strings.NewReader("c"))
		pass(time.Second)
		assert.Equal(t, []string{
			"1 abort POST /a?b c", "2 abort POST /a?b c", "1 done 0", "2 done 0", "late abort POST /a?b c", "late done 0",
		}, told)
	})
}

func TestEachOnDrainAndOnShutdownIsCalled(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		told, body := map[string]bool{}, pattern(1<<20)
		c.serve(func(w *Response, _ *Request) {
			w.Defer()
			for _, name := range []string{"1", "2"} {
				w.OnDrain(func() { told["drain "+name] = true })
				w.OnShutdown(func() { told["shutdown "+name] = true })
			}
			w.OnShutdown(w.End)
			_, _ = w.WriteString(body)
		}, nil)
		res := c.open(http.MethodGet, "/", nil)
		assert.Equal(t, body, readText(t, res.Body, len(body)))
		synctest.Wait()
		c.loop.Shutdown(time.Minute)
		assert.Equal(t, "200 ", res.text(t))
		assert.Len(t, told, 4)
	})
}

func TestRefuseTakesTheReplyFromItsHandler(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(func(w *Response, r *Request) {
			c.loop.SetTimeout(time.Second, func() { w.Refuse(http.StatusGatewayTimeout, "too slow") })
			steps("set A=1", "set Cache-Control=public", "set Set-Cookie=a", "set Content-Type=a/b", "write half")(w, r)
			if r.RawQuery() == "flush" {
				w.Flush()
			}
			c.routes(w, r)
		}, nil)
		res := c.open(http.MethodGet, "/hold", nil)
		assert.Equal(t, "504 too slow\n", res.text(t))
		res.Header.Del("Date")
		assert.Equal(t, http.Header{"A": {"1"}, "Content-Type": {"text/plain; charset=utf-8"}, "Content-Length": {"9"}}, res.Header)
		_, err := io.ReadAll(c.open(http.MethodGet, "/hold?flush", nil).Body)
		require.Error(t, err)
		synctest.Wait()
		require.Len(t, c.aborts, 2)
		assert.ErrorContains(t, c.aborts[1], "too slow")
	})
}

func TestTrailersThatOnlyAHeaderMayHaveAreLeftOut(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(steps("write a", "trailer Content-Length=9", "trailer Sum=1", "trailer host=b"), nil)
		res := c.open(http.MethodGet, "/", nil)
		assert.Equal(t, "200 a", res.text(t))
		assert.Equal(t, http.Header{"Sum": {"1"}}, res.Trailer)
	})
}

func TestOnlyTrustedProxiesNameTheClient(t *testing.T) {
	for _, test := range []struct {
		trusted string
		chain   []string
		want    string
	}{
		{"10.0.0.0/8", []string{"192.0.2.1"}, "127.0.0.1"},
		{"127.0.0.0/8", nil, "127.0.0.1"},
		{"127.0.0.0/8", []string{"192.0.2.9, 192.0.2.1"}, "192.0.2.1"},
		{"127.0.0.0/8", []string{"192.0.2.9", "192.0.2.1 ,127.0.0.2", "::ffff:127.0.0.3"}, "192.0.2.1"},
		{"127.0.0.0/8", []string{"192.0.2.1:4711"}, "192.0.2.1"},
		{"127.0.0.0/8", []string{"[2001:db8::1]:4711"}, "2001:db8::1"},
		{"127.0.0.0/8", []string{"192.0.2.9, unknown, 127.0.0.2"}, "127.0.0.2"},
	} {
		onBoth(t, func(t *testing.T, c *asker) {
			adapted := Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(w, netip.MustParseAddrPort(r.RemoteAddr).Addr())
			}), nil)
			c.serve(func(w *Response, r *Request) {
				assert.Equal(t, test.want, r.ClientIP().String())
				adapted(w, r)
			}, &Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix(test.trusted)}})
			var header []string
			for _, line := range test.chain {
				header = append(header, "X-Forwarded-For", line)
			}
			assert.Equal(t, "200 "+test.want, c.ask(http.MethodGet, "/", nil, header...))
		})
	}
}
