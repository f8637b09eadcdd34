package route

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1"
)

func muxOf(patterns ...string) *Mux {
	m := New()
	for _, p := range patterns {
		m.Handle(p, tellMatch)
	}
	return m
}

func TestNoSpellingOfAURLLeadsRoundARoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := visit(t, muxOf("/", "/public/", "/admin/", "Admin.test/", "[::1]/").Serve)
		for _, path := range []string{
			"/public/%2e%2e/admin/", "/public/.%2E/admin/", "/public/..%2fadmin/", "/public/x%2f..%2f..%2fadmin", "/%2e/admin/",
			"/public/..%5cadmin/", "/admin/%2e%2e",
		} {
			assert.Equal(t, http.StatusBadRequest, v.ask("GET", "a", path).status, path)
		}
		assert.Contains(t, v.ask("GET", "a", "/%61dmin/%2e%2e%2e/a%2e").match, `"/admin/"`)
		assert.Contains(t, v.ask("GET", "aDMIN.TEST:8080", "/").match, `"Admin.test/"`)
		assert.Contains(t, v.ask("GET", "admin.test.:8080", "/").match, `"Admin.test/"`)
		assert.Contains(t, v.ask("GET", "a", "http://admin.test").match, `"Admin.test/"`)
		assert.Contains(t, v.ask("GET", "[::1]", "/").match, `"[::1]/"`)
		assert.Equal(t, http.StatusBadRequest, v.ask("OPTIONS", "a", "*").status)
	})
}

func TestRedirectKeepsEscapesAndStaysOnTheSite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := visit(t, muxOf("/{dir}/").Serve)
		for target, want := range map[string]string{
			"/a%2Fb?q": "/a%2Fb/?q", "//a%20b/c": "/a%20b/c", "/%2Fother.test": "/%2Fother.test/", `/\other.test`: "/%5Cother.test/",
		} {
			assert.Equal(t, want, v.ask("GET", "a", target).location)
		}
	})
}

func TestRouteDecidesWhetherABodyStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log []string
		inner, outer := New(), New()
		inner.Handle("/whole", func(_ *http1.Response, r *http1.Request) { log = append(log, "whole "+string(r.Body())) })
		inner.Handle("/pieces", http1.Streaming(func(w *http1.Response, r *http1.Request) {
			r.OnBody(func(piece []byte, last bool) {
				log = append(log, string(piece))
				if last {
					w.End()
				}
			})
		}))
		outer.Handle("/", inner.Serve)
		v := visit(t, outer.Serve)
		for _, path := range []string{"/whole", "/pieces"} {
			v.send("POST " + path + " HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nab")
			synctest.Wait()
			v.send("cd")
			assert.Equal(t, http.StatusOK, v.receive("POST").status)
		}
		assert.Equal(t, []string{"whole abcd", "ab", "cd"}, log)
	})
}

func TestHandleSaysWhatIsWrong(t *testing.T) {
	m := muxOf("GET /")
	assert.PanicsWithValue(t, `route: pattern "/a" conflicts with "GET /": some requests match both, and neither is more specific`,
		func() { m.Handle("/a", tellMatch) })
	assert.PanicsWithValue(t, `route: pattern "a": its path must begin with a slash`, func() { m.Handle("a", tellMatch) })
	assert.PanicsWithValue(t, `route: pattern "GET /b" has a nil handler`, func() { m.Handle("GET /b", nil) })
}

// manyPatterns returns n patterns, with wildcards both before and after the literals that tell them apart.
func manyPatterns(n int) (patterns []string) {
	forms := []string{"GET /api/r%d/{id}", "POST /api/r%d/{id}/items", "/static%d/", "DELETE /api/{id}/b/c/d%d", "h%d.test/{$}"}
	for i := range n {
		patterns = append(patterns, fmt.Sprintf(forms[i%len(forms)], i))
	}
	return patterns
}

func TestMatchingAllocatesNothing(t *testing.T) {
	m, method, host := muxOf(manyPatterns(1000)...), []byte("GET"), []byte("H4.test:8080")
	for _, path := range [][]byte{[]byte("/api/r500/42"), []byte("/api/r%3500/a%2Fb"), []byte("/static502/.well-known/a"), []byte("/")} {
		require.NotNil(t, m.decide(method, host, path).route, "%s", path)
		assert.Zero(t, testing.AllocsPerRun(10, func() { m.decide(method, host, path) }), "%s", path)
	}
}

// Each look at a possible rival builds a key, so allocations count the work.
func TestRegisteringTakesWorkInProportionToTheRoutes(t *testing.T) {
	work := func(n int) float64 {
		patterns := manyPatterns(n)
		return testing.AllocsPerRun(1, func() { muxOf(patterns...) })
	}
	assert.Less(t, work(5000), 12*work(500))
}

func BenchmarkMatch(b *testing.B) {
	patterns, r := manyPatterns(1000), httptest.NewRequest(http.MethodGet, "http://example.test/api/r500/42", nil)
	b.Run("route", func(b *testing.B) {
		m, method, host, path := muxOf(patterns...), []byte(r.Method), []byte(r.Host), []byte(r.URL.Path)
		for b.Loop() {
			m.decide(method, host, path)
		}
	})
	b.Run("ServeMux", func(b *testing.B) {
		m := http.NewServeMux()
		for _, p := range patterns {
			m.Handle(p, http.NotFoundHandler())
		}
		for b.Loop() {
			m.Handler(r)
		}
	})
}

func BenchmarkHandle(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			patterns := manyPatterns(n)
			for b.Loop() {
				muxOf(patterns...)
			}
		})
	}
}
