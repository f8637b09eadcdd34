package http1

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A journal writes down what OnDone is told.
type journal struct {
	lines    []string
	outcomes []Outcome
}

func (j *journal) note(r *Request, o Outcome) {
	j.lines = append(j.lines, fmt.Sprintf("%s %s [%s] %d %d %v", r.Method(), r.Target(), r.Header("Tag"), o.Status, o.Bytes, o.Duration))
	j.outcomes = append(j.outcomes, o)
	_ = r.Path() + r.RawQuery() + r.Host() + r.Conn().RemoteAddr().String() // None may panic.
}

func TestOnDoneHearsOfEveryExchangeOnce(t *testing.T) {
	for name, c := range map[string]struct {
		send   string
		reset  bool
		want   []string
		reason string // in the last one's error
	}{
		"in order":        {get("/ms/20", "Tag: a") + get("/b") + requestText("HEAD", "/c"), false, []string{"GET /ms/20 [a] 200 6 20ms", "GET /b [] 200 2 20ms", "HEAD /c [] 200 0 20ms"}, ""},
		"upgrade":         {upgradeRequest("/later"), false, []string{"GET /later [] 101 0 1s"}, ""},
		"bad field":       {get("/a?b", "Tag: a", "X : 1"), false, []string{"GET /a?b [a] 400 53 0s"}, "colon"},
		"bad escape":      {get("/%z"), false, []string{"GET /%z [] 400 48 0s"}, "hexadecimal"},
		"bad target":      {"\r\nGET /a\x00", false, []string{"GET  [] 400 56 0s"}, "percent-encoded"},
		"bad method":      {"\r\nG(", false, []string{"  [] 400 86 0s"}, "request line"},
		"slow head":       {getHead, false, []string{"  [] 408 34 10s"}, "in time"},
		"large body":      {requestText("PUT", "/", "Content-Length: 99999999"), false, []string{"PUT / [] 413 22 0s"}, "too large"},
		"left in a body":  {requestText("PUT", "/", "Content-Length: 9"), true, []string{"PUT / [] 0 0 0s"}, "has gone"},
		"left in a reply": {get("/hold") + get("/b"), true, []string{"GET /hold [] 0 0 0s", "GET /b [] 0 0 0s"}, "has gone"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *rig) {
				var j journal
				start := time.Now()
				client := s.serve(s.upgrading(new(shouter)), &Config{OnDone: j.note}).dial().send(c.send)
				if synctest.Wait(); c.reset {
					require.NoError(t, client.Reset())
				}
				pass(time.Hour)
				require.Equal(t, c.want, j.lines)
				last := j.outcomes[len(j.outcomes)-1]
				assert.Equal(t, start, last.Start)
				if c.reason == "" {
					assert.NoError(t, last.Err)
				} else {
					assert.ErrorContains(t, last.Err, c.reason)
				}
			})
		})
	}
}

func TestOnDoneWaitsForALargeReplyToLeave(t *testing.T) {
	for _, header := range []string{"Connection: keep-alive", "Connection: close"} {
		simulate(t, func(t *testing.T, s *rig) {
			var j journal
			body := pattern(1 << 20)
			s.serve(steps("write "+body), &Config{OnDone: j.note})
			reader, leaver := s.dial().send(get("/read", header)), s.dial().send(get("/left", header))
			pass(time.Second)
			require.Empty(t, j.lines)
			require.NoError(t, leaver.Reset())
			pass(time.Second)
			reader.ok(body)
			require.NoError(t, reader.Close())
			synctest.Wait()
			// The client that left was sent only what the network holds.
			sent := j.outcomes[0].Bytes
			require.InDelta(t, 128<<10, sent, 1<<10)
			require.Equal(t, []string{fmt.Sprintf("GET /left [] 200 %d 1s", sent), "GET /read [] 200 1048576 2s"}, j.lines)
			assert.ErrorIs(t, j.outcomes[0].Err, ErrClientGone)
			assert.NoError(t, j.outcomes[1].Err)
		})
	}
}

func TestOnDoneSaysWhyAReplyFailed(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		var j journal
		s.serve(func(w *Response, r *Request) {
			if s.routes(w, r); r.Path() == "/short" {
				w.SetHeader("Content-Length", "99")
			}
		}, &Config{OnDone: j.note})
		s.dial().send(get("/panic")).expect(http.StatusInternalServerError, "the handler failed\n")
		s.takePanic()
		_, err := io.ReadAll(s.dial().send(get("/short")).begin("GET").Body)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		s.dial().refused(message.ErrSlowHeader)
		synctest.Wait()
		require.Len(t, j.outcomes, 3)
		assert.ErrorAs(t, j.outcomes[0].Err, new(*reactor.PanicError))
		assert.ErrorIs(t, j.outcomes[1].Err, exchange.ErrCutOff)
		assert.ErrorIs(t, j.outcomes[2].Err, os.ErrDeadlineExceeded)
		assert.NotErrorIs(t, j.outcomes[2].Err, ErrBodyRefused)
	})
}

func TestPanicInOnDoneCostsNoReply(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, &Config{OnDone: func(r *Request, _ Outcome) { panic(r.Path()) }}).dial()
		for _, path := range []string{"/a", "/ms/1"} {
			c.send(get(path)).ok(path)
			assert.Equal(t, path, s.takePanic())
		}
	})
}
