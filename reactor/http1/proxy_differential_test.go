package http1

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/reactortest"
)

// A script is one exchange: what the client sends, and what the upstream answers.
type script struct {
	method, request, reply string
	hangsUp                bool // the upstream closes after the reply
}

// A sighting is a message as its receiver understood it, without its framing.
type sighting struct {
	Line            string // the method, target and host, or the statuses
	Header, Trailer http.Header
	Body            string
	Cut             bool
}

func sight(line string, header http.Header, body io.Reader, trailer *http.Header) sighting {
	text, err := io.ReadAll(body)
	s := sighting{Line: line, Header: header, Body: string(text), Cut: err != nil}
	if header.Del("Content-Length"); len(*trailer) > 0 {
		s.Trailer = *trailer
	}
	return s
}

// A subject is a proxy between a scripted upstream and a client.
type subject struct {
	*rig
	addr    string
	c       *client
	scripts chan script
	seen    chan sighting
}

// newSubjects returns our proxy, and httputil's set up to do the same job.
func newSubjects(t *testing.T, s *rig, streams bool) (ours, theirs *subject) {
	ours, upstream := newSubject(t, s)
	s.serve(mustProxy(s, nil, upstream.String()), &Config{StreamBody: func(*Request) bool { return streams }})
	ours.addr = s.addr

	theirs, theirUpstream := newSubject(t, s)
	transport := &http.Transport{
		DisableCompression: true, ResponseHeaderTimeout: time.Minute,
		DialContext: func(_ context.Context, network, addr string) (net.Conn, error) {
			return reactortest.Dial(t, network, addr)
		},
	}
	quiet := log.New(io.Discard, "", 0)
	reference := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(theirUpstream)
			r.SetXForwarded()
			r.Out.Host = r.In.Host
		},
	}
	server := &http.Server{ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise the start of the reply closes the request's body, in a race with the transport's last read.
		assert.NoError(t, http.NewResponseController(w).EnableFullDuplex())
		reference.ServeHTTP(w, r)
	})}
	ln, err := reactortest.Listen(t, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go server.Serve(ln) //nolint:errcheck // It ends with its listener.
	t.Cleanup(func() { _ = server.Close(); transport.CloseIdleConnections() })
	theirs.addr = ln.Addr().String()
	return ours, theirs
}

func newSubject(t *testing.T, s *rig) (*subject, *url.URL) {
	p := &subject{rig: s, scripts: make(chan script, 1), seen: make(chan sighting, 1)}
	ln, err := reactortest.Listen(t, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			go p.playUpstream(c)
		}
	}()
	return p, &url.URL{Scheme: "http", Host: ln.Addr().String(), Path: "/base"}
}

func (p *subject) playUpstream(c net.Conn) {
	defer c.Close()
	for in := bufio.NewReader(c); ; {
		req, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		p.seen <- sight(req.Method+" "+req.RequestURI+" "+req.Host, req.Header, req.Body, &req.Trailer)
		s := <-p.scripts
		if _, err := io.WriteString(c, s.reply); err != nil || s.hangsUp {
			return
		}
	}
}

// play returns what the upstream and the client saw.
func (p *subject) play(s script) (up, down sighting) {
	if p.c == nil {
		c, err := reactortest.Dial(p.t, "tcp", p.addr)
		require.NoError(p.t, err)
		p.c = &client{c, p.t, bufio.NewReader(c)}
	}
	p.scripts <- s
	p.c.send(s.request)
	hints := ""
	res, err := http.ReadResponse(p.c.in, &http.Request{Method: s.method})                                                      //nolint:bodyclose // It is read to its end.
	for ; err == nil && res.StatusCode < http.StatusOK; res, err = http.ReadResponse(p.c.in, &http.Request{Method: s.method}) { //nolint:bodyclose // The same.
		hints += fmt.Sprint(res.StatusCode, res.Header, " ")
	}
	if down.Cut = err != nil; !down.Cut {
		down = sight(hints+strconv.Itoa(res.StatusCode), res.Header, res.Body, &res.Trailer)
		down.Header.Del("Connection") // Each server has its own say on whether it keeps the connection.
	}
	if down.Cut || res.Close {
		require.NoError(p.t, p.c.Close())
		p.c = nil
	}
	if down.Cut {
		down = sighting{Cut: true} // How much got through before the cut depends on timing.
	}
	pass(time.Second) // A connection that the upstream has closed leaves the pool.
	return <-p.seen, down
}

// A scriptwriter makes random exchanges that have none of the deliberate differences but for trailers.
type scriptwriter struct {
	*rand.Rand
	largest int // body
}

func (w scriptwriter) oneOf(choices ...string) string { return choices[w.IntN(len(choices))] }

// lines picks some fields, in any order and letter case, and with any spacing.
func (w scriptwriter) lines(fields ...string) (text string) {
	for _, i := range w.Perm(len(fields))[:w.IntN(len(fields)+1)] {
		name, value, _ := strings.Cut(fields[i], ": ")
		text += w.oneOf(name, strings.ToLower(name), strings.ToUpper(name)) + w.oneOf(":", ": ", ": \t") + value + w.oneOf("", " ") + "\r\n"
	}
	return text
}

// framed returns the end of a head and a body, sized or in chunks.
func (w scriptwriter) framed(mayChunk bool) (head, body string) {
	text := pattern([]int{0, 1, 100, 1500, 5000, w.largest}[w.IntN(w.IntN(6)+1)])
	if !mayChunk || w.IntN(2) == 0 {
		return "Content-Length: " + strconv.Itoa(len(text)) + "\r\n\r\n", text
	}
	for text += "."; text != ""; {
		n := 1 + w.IntN(len(text))
		body, text = body+fmt.Sprintf(w.oneOf("%x", "%X", "00%x", "%x;a=b")+"\r\n%s\r\n", n, text[:n]), text[n:]
	}
	if w.IntN(2) == 0 {
		return "Transfer-Encoding: chunked\r\n\r\n", body + "0\r\n\r\n"
	}
	return "Trailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n", body + "0\r\nSum: 1\r\nsum: 2\r\n\r\n"
}

func (w scriptwriter) script() (s script) {
	s.method = w.oneOf("GET", "GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PROPFIND")
	version := w.oneOf("1.1", "1.1", "1.1", "1.0")
	s.request = s.method + " " + w.oneOf("", "", "http://whole:81") + w.oneOf("/", "/a/..b/c/", "/a%2F%41%20", "/a;b=c", "/*") +
		w.oneOf("", "?", "?b=1&a=%20+") + " HTTP/" + version + "\r\nHost: " + w.oneOf("a", "A.example:8080", "[::1]") + "\r\n" +
		w.lines("User-Agent: test", "Accept-Encoding: gzip", "Cookie: a=1", "Cookie: b=2", "Empty: ", "Text: caf\xc3\xa9,\t\"x\"",
			"Authorization: a", "Connection: keep-alive, Private", "Private: 1", "Keep-Alive: 3", "Proxy-Authorization: b", "Proxy-Connection: c",
			"TE: "+w.oneOf("trailers", "gzip", "gzip, Trailers"), "Upgrade: unasked", "X-Forwarded-For: 10.0.0.1", "X-Forwarded-Proto: https",
			"X-Forwarded-Host: b", "Forwarded: for=c")
	if head, body := w.framed(version == "1.1"); w.IntN(2) == 0 {
		s.request += head + body
	} else {
		s.request += "\r\n"
	}
	w.addReply(&s)
	return s
}

func (w scriptwriter) addReply(s *script) {
	if !strings.Contains(s.request, "HTTP/1.0") && w.IntN(5) == 0 {
		s.reply = replyHead(103, "Link: </a>", "Link: </b>") + w.oneOf("", replyHead(102))
	}
	status := w.oneOf("200", "200", "201", "204", "206", "301", "304", "404", "500", "503", "799")
	s.reply += "HTTP/1.1 " + status + w.oneOf("", " ", " Any reason") + "\r\nDate: then\r\n" +
		w.lines("Set-Cookie: a=1", "Set-Cookie: b=2", "Location: http://inner/", "Content-Encoding: gzip", "Empty: ", "Server: inner",
			"Connection: Private", "Private: 1", "Keep-Alive: timeout=60", "Proxy-Authenticate: a", "Upgrade: h2")
	if status == "204" || status == "304" {
		s.reply += "\r\n"
		return
	}
	s.reply += "Content-Type: " + w.oneOf("text/html", "text/event-stream") + "\r\n"
	head, body := w.framed(s.method != http.MethodHead && !strings.Contains(s.request, "HTTP/1.0"))
	switch ending := w.IntN(8); {
	case s.method == http.MethodHead:
		s.reply += head
	case ending == 0:
		s.reply, s.hangsUp = s.reply+"\r\n"+body, true
	case ending == 1 && body != "":
		s.reply, s.hangsUp = s.reply+head+body[:w.IntN(len(body))], true
	default:
		s.reply, s.hangsUp = s.reply+head+body, ending == 2
	}
}

func TestProxyAgreesWithHTTPUtil(t *testing.T) {
	for seed := range uint64(12) {
		synctest.Test(t, func(t *testing.T) {
			w := scriptwriter{rand.New(rand.NewPCG(seed, 0)), 100_000}
			if seed%2 == 0 {
				// httputil writes under a mutex, which stops virtual time if the write has to wait for it.
				w.largest = 30_000
				reactortest.Inject(t, reactortest.Faults{Seed: seed, SplitReads: 0.3, ShortWrites: 0.2})
			}
			ours, theirs := newSubjects(t, newRig(t), seed%3 != 0)
			for range 25 {
				s := w.script()
				wantUp, wantDown := theirs.play(s)
				if wantUp.Trailer != nil { // httputil announces a request's trailers, and then loses them.
					wantUp.Trailer = http.Header{"Sum": {"1", "2"}}
				}
				up, down := ours.play(s)
				require.Equal(t, wantUp, up, "%.700q", s.request)
				require.Equal(t, wantDown, down, "%.700q\n%.700q", s.request, s.reply)
			}
		})
	}
}

// Each row shows one thing under both proxies.
func TestProxyDiffersFromHTTPUtilOnPurpose(t *testing.T) {
	target := func(up, _ sighting) string { return up.Line }
	status := func(_, down sighting) string { return down.Line }
	body := func(_, down sighting) string { return down.Body }
	sentUp := func(name string) func(up, down sighting) string {
		return func(up, _ sighting) string { return up.Header.Get(name) }
	}
	sentDown := func(name string) func(up, down sighting) string {
		return func(_, down sighting) string { return down.Header.Get(name) }
	}
	ok := sizedReply("")
	for name, test := range map[string]struct {
		request, reply string
		look           func(up, down sighting) string
		ours, theirs   string
	}{
		"the path is not escaped anew":             {get("/é{"), ok, target, "GET /base/é{ a", "GET /base/%C3%A9%7B a"},
		"the query is not cleaned":                 {get("/?a=1;b&c=2"), ok, target, "GET /base/?a=1;b&c=2 a", "GET /base/?c=2 a"},
		"no X-Forwarded-* is believed":             {get("/", "X-Forwarded-Prefix: /a"), ok, sentUp("X-Forwarded-Prefix"), "", "/a"},
		"nor one with underscores":                 {get("/", "X_forwarded_for: b"), ok, sentUp("X_forwarded_for"), "", "b"},
		"h2c is not offered":                       {get("/", "Connection: upgrade", "Upgrade: h2c"), ok, sentUp("Upgrade"), "", "h2c"},
		"two framings are an error":                {get("/"), chunkedReply("Content-Length: 1") + "0\r\n\r\n", status, "502", "200"},
		"a blank after a chunk's size is an error": {get("/"), chunkedReply() + "0 \r\n\r\n", status, "502", "200"},
		"a request keeps its trailers": {
			requestText("POST", "/", "Transfer-Encoding: chunked", "Trailer: A") + "1\r\na\r\n0\r\nA: b\r\n\r\n", ok,
			func(up, _ sighting) string { return up.Trailer.Get("A") }, "b", "",
		},
		"silence is 504":                {get("/"), "", status, "504", "502"},
		"an error has a body":           {get("/"), "nonsense\r\n", body, "Bad Gateway\n", ""},
		"a 304 keeps its type":          {get("/"), replyHead(304, "Content-Type: a/b"), sentDown("Content-Type"), "a/b", ""},
		"close hides no other option":   {get("/"), sizedReply("", "Connection: close, A", "A: b"), sentDown("A"), "", "b"},
		"hints lose hop-by-hop fields":  {get("/"), replyHead(103, "Keep-Alive: 1") + ok, status, "103 map[] 200", "103 map[Keep-Alive:[1]] 200"},
		"HTTP/1.0 is sent no 1xx reply": {"GET / HTTP/1.0\r\n\r\n", replyHead(102) + ok, status, "200", "102 map[] 200"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *rig) {
				ours, theirs := newSubjects(t, s, true)
				play := script{method: http.MethodGet, request: test.request, reply: test.reply}
				assert.Equal(t, test.ours, test.look(ours.play(play)))
				assert.Equal(t, test.theirs, test.look(theirs.play(play)))
			})
		})
	}
}
