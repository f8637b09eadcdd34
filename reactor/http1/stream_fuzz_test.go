package http1

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/reactortest"
)

func wantsPieces(r *Request) bool { return strings.Contains(r.Target(), "pieces") }

// describe replies with all it knows of the request: at once, later, or as a
// stream, as the target says.
func (s *rig) describe(w *Response, r *Request) {
	target := r.Target()
	s.served = append(s.served, r.Method())
	var body []byte
	finish := func() {
		if strings.Contains(target, "flush") {
			w.Flush()
		}
		w.SetHeader("Path", r.Path())
		say(w, fmt.Sprintln(target, r.Host(), r.RawQuery(), maps.Collect(r.Headers()), maps.Collect(r.Trailers()), string(body)))
	}
	switch {
	case wantsPieces(r):
		r.OnBody(func(piece []byte, last bool) {
			if body = append(body, piece...); last {
				finish()
			}
		})
	case strings.Contains(target, "later"):
		w.Defer()
		body = r.Body()
		s.loop.SetTimeout(time.Duration(len(target))*10*time.Millisecond, finish)
	default:
		body = r.Body()
		finish()
	}
}

// converse sends the pieces and an EOF, and returns the replies and the methods that were served.
func converse(t *testing.T, faults *reactortest.Faults, pieces ...string) (replies string, methods []string) {
	synctest.Test(t, func(t *testing.T) {
		if faults != nil {
			reactortest.Inject(t, *faults)
		}
		s, cfg := newRig(t), &Config{MaxTarget: 100, MaxHeader: 400, MaxBody: 1000}
		cfg.MaxInFlight, cfg.HeaderTimeout, cfg.BodyTimeout = 3, never, never
		cfg.StreamBody = wantsPieces
		c := s.serve(s.describe, cfg).dial()
		go func() {
			for _, piece := range pieces {
				_, _ = io.WriteString(c, piece) // The server may have closed.
				synctest.Wait()
			}
			_ = c.CloseWrite()
		}()
		replies = c.rest()
		pass(time.Minute)
		require.Zero(t, s.openConns())
		methods = s.served
	})
	return replies, methods
}

var conversation = get("/later") + get("/flush?a") + requestText("HEAD", "/%41") + post("/later", "hi", "Expect: 100-continue") +
	"\r\n" + requestText("PUT", "/pieces", chunked) + "2;a=b\r\nhi\r\n0\r\nSum: 1\r\n\r\n" +
	"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n" + get("/", "Upgrade: x") + get("/", "Bad : 1")

func TestSplitAtAnyOffsetGivesTheSameReplies(t *testing.T) {
	want, _ := converse(t, nil, conversation)
	require.Equal(t, 7, strings.Count(want, "HTTP/1.1 200 OK"))
	require.True(t, strings.HasSuffix(want, httpwire.ErrFieldName.Refusal().Reason+"\n"))
	for at := 1; at < len(conversation); at++ {
		got, _ := converse(t, nil, conversation[:at], conversation[at:])
		require.Equal(t, want, got, "split at %d", at)
	}
}

func FuzzServerRepliesAlikeOnAFaultyNetwork(f *testing.F) {
	for seed := range uint64(10) {
		f.Add(conversation, seed)
	}
	f.Add(strings.Repeat(get("/later/flush"), 4)+get("/flush"), uint64(218)) // a stream that ends before its turn
	for _, request := range []string{
		"\n" + getHead + "\r\n", "GET / HTTP/1.1\nHost: a\n\n", getHead + "\n", "GET / HTTP/1.0\r\n\r\n",
		requestText("OPTIONS", "*"), get("http://b?q"), get("/", "Content-Length: 2") + "hi",
		chunkedHead + "2;a=b\r\nhi\r\n0\r\nSum: 1\r\n\r\n",
	} {
		f.Add(request+post("/pieces/flush", "hi")+strings.Repeat(get("/later/flush"), 4), uint64(0))
	}
	f.Fuzz(func(t *testing.T, stream string, seed uint64) {
		if len(stream) > 8<<10 {
			t.Skip("it would outlast the linger of a closed connection")
		}
		want, methods := converse(t, nil, stream)
		got, _ := converse(t, &reactortest.Faults{Seed: seed, SplitReads: 0.9, ShortWrites: 0.5, MaxDelay: time.Millisecond}, stream)
		require.Equal(t, want, got)

		in := bufio.NewReader(strings.NewReader(got))
		for len(methods) > 0 {
			res, err := http.ReadResponse(in, &http.Request{Method: methods[0]})
			require.NoError(t, err)
			_, err = io.Copy(io.Discard, res.Body)
			require.NoError(t, errors.Join(err, res.Body.Close()))
			if res.StatusCode != http.StatusContinue {
				methods = methods[1:]
			}
			if res.Close {
				require.Empty(t, methods, "a request was served, and never answered")
			}
		}
	})
}
