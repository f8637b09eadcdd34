package route

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A visitor is a client of a server on virtual time.
type visitor struct {
	t    *testing.T
	conn io.Writer
	in   *bufio.Reader
}

func visit(t *testing.T, h http1.Handler) visitor {
	l := reactortest.New(t)
	ln, err := l.Listen("tcp", "127.0.0.1:0", http1.NewServer(l, h, nil).NewHandler, nil)
	require.NoError(t, err)
	addr, stopped := ln.Addr().String(), make(chan error)
	go func() { stopped <- l.Run(t.Context()) }()
	t.Cleanup(func() { <-stopped })
	c, err := reactortest.Dial(t, "tcp", addr)
	require.NoError(t, err)
	return visitor{t, c, bufio.NewReader(c)}
}

// An outcome is what two routers must agree on.
type outcome struct {
	status                 int
	location, allow, match string
	body                   string
}

func outcomeOf(status int, header http.Header, body []byte) outcome {
	return outcome{status, header.Get("Location"), header.Get("Allow"), header.Get("Match"), string(body)}
}

func (v visitor) send(text string) {
	_, err := io.WriteString(v.conn, text)
	require.NoError(v.t, err)
}

func (v visitor) receive(method string) outcome {
	res, err := http.ReadResponse(v.in, &http.Request{Method: method})
	require.NoError(v.t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	require.NoError(v.t, err)
	return outcomeOf(res.StatusCode, res.Header, body)
}

func (v visitor) ask(method, host, target string) outcome {
	v.send(method + " " + target + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n")
	return v.receive(method)
}

func describeMatch(pattern string, value func(string) string) string {
	return fmt.Sprintf("%q %q %q %q", pattern, value("x"), value("y"), value("z"))
}

func tellMatch(w *http1.Response, r *http1.Request) {
	w.SetHeader("Match", describeMatch(r.Pattern(), r.PathValue))
}

func panics(fn func()) (did bool) {
	defer func() { did = recover() != nil }()
	fn()
	return false
}

type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) pattern() string {
	if d.IntN(15) == 0 {
		return d.pick("", "a", "GET", "G,T /", "GET /a/../b", "GET //", "/a{x}", "/{x}a", "/{}", "/{1x}", "/{x...}/a", "/{$}/a", "{x}/",
			"/{...}", "/{type}", "/{é1}", " /a", "GET\t /b", "/%zz", "/a}", "/{x/y}")
	}
	p := d.pick("", "", "", "GET ", "GET ", "HEAD ", "POST ", "PURGE ") + d.pick("", "", "", "", "a.test", "b.test")
	for i := range d.IntN(4) {
		p += "/" + d.pick("a", "a", "b", "%61", "a%2Fb", ".a", "{"+"xyx"[i:i+1]+"}", "{"+"xyx"[i:i+1]+"}")
	}
	return p + d.pick("", "", "", "/", "/{$}", "/{z...}")
}

func (d dice) target() (target string) {
	for range d.IntN(5) {
		target += "/" + d.pick("a", "a", "a", "a", "b", "b", "c", "%61", "a%2Fb", ".a", "%25", d.pick("", ".", "..", "..."))
	}
	if target == "" || d.IntN(3) == 0 {
		target += "/"
	}
	return target + d.pick("", "", "?q=1&r")
}

func TestMuxAgreesWithServeMux(t *testing.T) {
	statuses, conflicts := map[int]bool{}, 0
	for seed := range uint64(150) {
		synctest.Test(t, func(t *testing.T) {
			d, ours, theirs := dice{rand.New(rand.NewPCG(seed, 1))}, New(), http.NewServeMux()
			var patterns []string
			for range 1 + d.IntN(30) {
				p := d.pattern()
				refused := panics(func() {
					theirs.HandleFunc(p, func(w http.ResponseWriter, r *http.Request) {
						w.Header().Set("Match", describeMatch(r.Pattern, r.PathValue))
					})
				})
				require.Equal(t, refused, panics(func() { ours.Handle(p, tellMatch) }), "seed %d: %q after %q", seed, p, patterns)
				if refused {
					conflicts++
				} else {
					patterns = append(patterns, p)
				}
			}
			v := visit(t, ours.Serve)
			for range 100 {
				method, host, target := d.pick("GET", "GET", "HEAD", "POST", "PUT"), d.pick("a.test", "a.test:80", "b.test", "c.test", "[::1]:80"), d.target()
				w := httptest.NewRecorder()
				theirs.ServeHTTP(w, httptest.NewRequest(method, "http://"+host+target, nil))
				if method == http.MethodHead {
					w.Body.Reset()
				}
				want, got := outcomeOf(w.Code, w.Header(), w.Body.Bytes()), v.ask(method, host, target)
				if got.location != "" && strings.Contains(target, "%") { // ServeMux does not keep the escapes as they were.
					got.location, got.body = want.location, want.body
				}
				require.Equal(t, want, got, "seed %d: %s %s%s with %q", seed, method, host, target, patterns)
				statuses[got.status] = true
			}
		})
	}
	assert.Equal(t, []int{200, 307, 404, 405}, slices.Sorted(maps.Keys(statuses)))
	assert.Greater(t, conflicts, 100)
}
