package http1

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
	"github.com/evloop/evloop/reactor/reactortest"
)

func TestClientWritesRequests(t *testing.T) {
	const agent = "User-Agent: evloop\r\n"
	for name, test := range map[string]struct {
		req  ClientRequest
		want string
	}{
		"least":      {ClientRequest{URL: "HTTP://Site"}, "GET / HTTP/1.1\r\nHost: Site\r\n" + agent + "\r\n"},
		"escapes":    {ClientRequest{URL: "http://site/a b%2F?q=x y#part"}, "GET /a%20b/?q=x%20y HTTP/1.1\r\nHost: site\r\n" + agent + "\r\n"},
		"empty post": {ClientRequest{Method: "POST", URL: "http://site:80"}, "POST / HTTP/1.1\r\nHost: site:80\r\n" + agent + "Content-Length: 0\r\n\r\n"},
		"password":   {ClientRequest{URL: "http://me:pw@site"}, "GET / HTTP/1.1\r\nHost: site\r\n" + agent + "Authorization: Basic bWU6cHc=\r\n\r\n"},
		"headers": {
			ClientRequest{Method: "PUT", URL: "http://site", Body: []byte("abc"), Header: http.Header{
				"host": {"other"}, "User-Agent": {""}, "B": {"1", "2\r\nC: 3"}, "A": {"0"}, "Transfer-Encoding": {"chunked"}, "Content-Length": {"3"},
			}},
			"PUT / HTTP/1.1\r\nHost: other\r\nA: 0\r\nB: 1\r\nB: 2  C: 3\r\nContent-Length: 3\r\n\r\nabc",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCaller(t, nil, func(t *testing.T, c *caller) {
				reactortest.SetHost(t, "site", "192.0.2.1")
				site := backendAt(t, "tcp", "192.0.2.1:80")
				call := c.do(test.req)
				v := site.accept()
				assert.Equal(t, test.want, readText(t, v.in, len(test.want)))
				v.send(sizedReply("hi"))
				call.ok("hi")
			})
		})
	}
}

func TestClientNamesWhatIsWrongWithARequest(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		for want, req := range map[string]ClientRequest{
			"must begin with http://":   {URL: "site/path"},
			"has no host":               {URL: "http:///path"},
			"port must be":              {URL: "http://me:secret@site:65536"},
			"invalid URL escape":        {URL: "http://me:secret@site/%zz"},
			`cannot send the method "G`: {URL: "/", Method: "GET /"},
			"CONNECT":                   {URL: "/", Method: "CONNECT"},
			"not a valid header name":   {URL: "/", Header: http.Header{"A B": {"c"}}},
			"both Body and StreamBody":  {URL: "/", Body: []byte("a"), StreamBody: true},
			`Content-Length "2"`:        {URL: "/", Body: []byte("a"), Header: http.Header{"Content-Length": {"2"}}},
		} {
			err := c.do(req).err
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "secret")
		}
		assert.Zero(t, c.dialed())
		assert.Panics(t, func() { c.client.Do(t.Context(), ClientRequest{}, nil) })
	})
}

func TestClientFindsTheEndOfEachKindOfReply(t *testing.T) {
	for name, test := range map[string]struct {
		method, reply string
		status        int
		body          string
		kept          bool
	}{
		"sized":            {"GET", sizedReply("abc"), 200, "abc", true},
		"chunked":          {"GET", chunkedReply() + inChunk("a") + inChunk("bc") + "0\r\n\r\n", 200, "abc", true},
		"HEAD":             {"HEAD", replyHead(200, "Content-Length: 99999999999"), 200, "", true},
		"HEAD in chunks":   {"HEAD", chunkedReply(), 200, "", true},
		"204":              {"GET", replyHead(204), 204, "", true},
		"204 with length":  {"GET", replyHead(204, "Content-Length: 3"), 204, "", false},
		"304":              {"GET", replyHead(304, "Content-Length: 3"), 304, "", true},
		"bare LFs":         {"GET", "HTTP/1.1 404\ncontent-length:3\n\nabc", 404, "abc", true},
		"close":            {"GET", sizedReply("abc", "Connection: Close"), 200, "abc", false},
		"HTTP/1.0":         {"GET", "HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nabc", 200, "abc", false},
		"HTTP/1.0, kept":   {"GET", "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 3\r\n\r\nabc", 200, "abc", true},
		"a reply too many": {"GET", sizedReply("abc") + sizedReply("forged"), 200, "abc", false},
	} {
		for _, size := range []int{1, 1 << 10} {
			t.Run(name, func(t *testing.T) {
				withCaller(t, nil, func(t *testing.T, c *caller) {
					call := c.do(ClientRequest{Method: test.method, URL: "/"})
					v := c.accept().answer("/")
					for rest := test.reply; rest != ""; rest = rest[min(size, len(rest)):] {
						_, _ = io.WriteString(v, rest[:min(size, len(rest))]) // The client need not wait for bytes too many.
						synctest.Wait()
					}
					call.is(test.status, test.body)
					assert.Equal(t, test.kept, v.state() == "open")
				})
			})
		}
	}
}

func TestClientTakesABodyThatEndsWithTheConnectionOnlyIfThatWasOrderly(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call := c.get("/")
		c.accept().answer("/", replyHead(200), "abc").hangUp()
		call.ok("abc")

		call = c.get("/")
		c.accept().answer("/", replyHead(200), "abc").crash()
		call.fails(io.ErrUnexpectedEOF)
		call.fails(syscall.ECONNRESET)
	})
}

func TestClientFailsAReplyThatIsCutAtAnyByte(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		for _, reply := range []string{sizedReply("abc"), replyHead(103) + chunkedReply() + inChunk("abc") + "0\r\nA: b\r\n\r\n"} {
			for n := range len(reply) {
				call := c.get("/")
				c.accept().answer("/", reply[:n]).hangUp()
				call.fails(io.ErrUnexpectedEOF)
			}
		}
		assert.Zero(t, c.dialed())
	})
}

func TestClientFailsABadReplyAndSaysWhy(t *testing.T) {
	withCaller(t, &ClientConfig{MaxHeader: 200, MaxBody: 10}, func(t *testing.T, c *caller) {
		for reply, why := range map[string]string{
			"SSH-2.0": "status line",
			sizedReply("a", "Transfer-Encoding: chunked"):         "must not be used together",
			sizedReply("a", "Content-Length: 2"):                  "single decimal number",
			chunkedReply() + "x":                                  "size in hexadecimal",
			replyHead(200, "A: "+pattern(200)):                    "too large",
			strings.Repeat(replyHead(102), 10):                    "too large",
			replyHead(200, "Content-Length: 11"):                  "body is too large",
			chunkedReply() + inChunk("123456") + inChunk("12345"): "body is too large",
			replyHead(101, "Connection: upgrade", "Upgrade: a"):   "a protocol that was asked for",
		} {
			call := c.get("/")
			v := c.accept().answer("/", reply)
			call.fails(ErrBadReply)
			assert.ErrorContains(t, call.err, why)
			assert.Equal(t, "reset", v.state())
		}
		call := c.get("/")
		c.accept().answer("/", sizedReply("1234567890"))
		call.ok("1234567890")
	})
}

func TestClientDeliversAReplyInOrder(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		var events []string
		var pieces [][]byte
		call := c.do(ClientRequest{
			URL:       "/",
			OnInterim: func(r *Reply) { events = append(events, http.StatusText(r.Status)+r.Header.Get("link")) },
			OnReply:   func(r *Reply) { events = append(events, r.Header.Values("a")...) },
			OnBody:    func(piece []byte) { pieces = append(pieces, piece) },
		})
		v := c.accept().answer("/", replyHead(100), replyHead(103, "Link: </a>"), chunkedReply("A: 1", "a: 2"))
		assert.Equal(t, []string{"Continue", "Early Hints</a>", "1", "2"}, events)
		v.send(inChunk("one")).send(inChunk("two"))
		call.pending()
		v.send("0\r\nSum: 6\r\n\r\n")
		assert.Equal(t, map[string]string{"Sum": "6"}, maps.Collect(call.ok("").Trailer.All()))
		assert.Equal(t, [][]byte{[]byte("one"), []byte("two")}, pieces, "pieces are the caller's to keep")
	})
}

func TestFetchSettlesAPromise(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		var results []promise.Result[*Reply]
		c.onLoop(func() {
			all := promise.AllSettled(c.loop,
				c.client.Fetch(t.Context(), ClientRequest{URL: c.url}),
				c.client.Fetch(t.Context(), ClientRequest{URL: "http://127.0.0.1:1"}),
				c.client.Fetch(t.Context(), ClientRequest{URL: c.url, StreamBody: true}))
			promise.Then(all, func(r []promise.Result[*Reply]) (bool, error) { results = r; return true, nil })
		})
		c.accept().answer("/", sizedReply("hi"))
		require.Len(t, results, 3)
		assert.Equal(t, "hi", string(results[0].Value.Body))
		assert.ErrorIs(t, results[1].Err, syscall.ECONNREFUSED)
		assert.ErrorContains(t, results[2].Err, "use Do")
	})
}

func TestAFetchThatIsGivenUpIsCancelled(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		var failure error
		c.onLoop(func() {
			timed := promise.Timeout(c.client.Fetch(t.Context(), ClientRequest{URL: c.url}), time.Second)
			timed.Catch(func(err error) (*Reply, error) { failure = err; return nil, nil })
		})
		v := c.accept().answer("/")
		pass(time.Second)
		assert.ErrorIs(t, failure, context.DeadlineExceeded)
		assert.Equal(t, "reset", v.state())
	})
}

func TestEveryTimeoutOfACallMatchesOneError(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		reactortest.Blackhole(t, "192.0.2.1")
		silent, unreachable := c.get("/"), c.get("http://192.0.2.1/")
		pass(time.Minute)
		silent.fails(context.DeadlineExceeded)
		unreachable.fails(context.DeadlineExceeded)
	})
}

func TestCancellingACallResetsItsConnection(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call := c.get("/")
		v := c.accept().answer("/", chunkedReply())
		c.onLoop(func() { call.Cancel(); call.Cancel() })
		call.fails(context.Canceled)
		assert.Equal(t, "reset", v.state())

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		call = c.doWith(ctx, ClientRequest{URL: "/"})
		v = c.accept()
		pass(time.Second)
		call.fails(context.DeadlineExceeded)
		assert.Equal(t, "reset", v.state())

		c.doWith(ctx, ClientRequest{URL: "/"}).fails(context.DeadlineExceeded)
		assert.Zero(t, c.dialed())
	})
}

func TestCallbacksMayCancelOrPanic(t *testing.T) {
	for _, hook := range []string{"OnInterim", "OnReply", "OnBody", "OnDrain"} {
		for _, panics := range []bool{false, true} {
			withCaller(t, nil, func(t *testing.T, c *caller) {
				var call *Call
				var errs []error
				calls := 0
				at := func(name string) {
					if name != hook {
						return
					}
					if calls++; panics {
						panic("boom")
					}
					call.Cancel()
				}
				c.onLoop(func() {
					call = c.client.Do(t.Context(), ClientRequest{
						URL: c.url, StreamBody: true,
						OnInterim: func(*Reply) { at("OnInterim") }, OnReply: func(*Reply) { at("OnReply") },
						OnBody: func([]byte) { at("OnBody") }, OnDrain: func() { at("OnDrain") },
					}, func(_ *Reply, err error) { errs = append(errs, err) })
				})
				_, _ = io.WriteString(c.accept(), replyHead(100)+replyHead(100)+chunkedReply()+inChunk("a")+inChunk("b")+"0\r\n\r\n")
				synctest.Wait()
				require.Len(t, errs, 1, hook)
				var panicked *reactor.PanicError
				assert.Equal(t, panics, errors.As(errs[0], &panicked), hook)
				assert.Equal(t, !panics, errors.Is(errs[0], context.Canceled), hook)
				assert.Equal(t, panics, len(c.reported) == 1, hook)
				assert.Equal(t, 1, calls, hook)
				c.reported = nil
			})
		}
	}
}

func TestClientTimesOutOnlySilence(t *testing.T) {
	withCaller(t, &ClientConfig{Timeout: 10 * time.Second}, func(t *testing.T, c *caller) {
		call := c.get("/")
		v := c.accept().answer("/")
		for _, part := range []string{replyHead(102), chunkedReply(), inChunk("a"), "0\r\n\r\n"} {
			pass(9 * time.Second)
			v.send(part)
		}
		call.ok("a")

		pass(9 * time.Second)
		call = c.get("/")
		pass(9 * time.Second)
		call.pending()
		pass(4 * time.Second)
		call.fails(os.ErrDeadlineExceeded)
		var failure *url.Error
		require.ErrorAs(t, call.err, &failure)
		assert.True(t, failure.Timeout())
		assert.Equal(t, "reset", v.state())
		assert.Zero(t, c.dialed(), "a request that timed out is not repeated")

		reactortest.Blackhole(t, "192.0.2.1")
		call = c.get("http://192.0.2.1")
		pass(10 * time.Second)
		call.fails(os.ErrDeadlineExceeded)
	})
}

func TestClientHandsOverAnUpgradedConnection(t *testing.T) {
	withCaller(t, &ClientConfig{MaxConns: 1}, func(t *testing.T, c *caller) {
		offer := ClientRequest{URL: "/", Header: http.Header{"Upgrade": {"one", "two"}}}
		call := c.do(offer)
		v := c.accept()
		assert.Contains(t, v.head(), "\r\nConnection: Upgrade\r\nUpgrade: one, two\r\n")
		v.send(replyHead(101, "Connection: Upgrade", "Upgrade: TWO"), "early")
		conn := call.is(101, "").Conn
		pass(time.Hour)
		c.onLoop(func() { conn.SetHandler(mirror{}); conn.ResumeRead() })
		assert.Equal(t, "early", readText(t, v.in, 5))

		call = c.do(offer)
		refuser := c.accept().answer("/", replyHead(403, "Content-Length: 2"), "no")
		assert.Nil(t, call.is(403, "no").Conn)
		call = c.do(offer)
		refuser.answer("/", replyHead(101, "Connection: Upgrade", "Upgrade: three"))
		call.fails(ErrBadReply)
	})
}

// A mirror sends back what it gets.
type mirror struct{ reactor.BaseHandler }

func (mirror) OnData(c *reactor.Conn, data []byte) int {
	_, _ = c.Write(data)
	return len(data)
}

func TestFieldsAreValues(t *testing.T) {
	var a Fields
	a.Add("One", "1")
	a.Add("Two", "2\r\nThree: 3")
	b := a
	b.Set("ONE", "first")
	b.Del("two")
	b.Del("absent")
	a.Add("one", "again")
	assert.Equal(t, []string{"1", "again"}, a.Values("One"))
	assert.Equal(t, "2  Three: 3", a.Get("two"))
	assert.Equal(t, map[string]string{"ONE": "first"}, maps.Collect(b.All()))
	assert.Panics(t, func() { a.Add("a b", "") })
}
