package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// upstream starts a server that says its name and what it was asked, and returns its URL.
func upstream(t *testing.T, name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s%s", name, r.RequestURI, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestProxySharesTheLoadAndRoutesTheRest(t *testing.T) {
	v, lines := start(t, "proxy", "-to", upstream(t, "a"), "-route", "/api="+upstream(t, "api"), "-to", upstream(t, "b"), "-access-log", "-")
	assert.Equal(t, "api /api/%41?q=1 sent", v.fetch(http.MethodPost, "/api/%41?q=1", unsized(" sent")).body)
	require.True(t, lines.Scan())
	assert.Contains(t, lines.Text(), `"POST /api/%41?q=1 HTTP/1.1" 200 21 `)

	served := map[string]int{}
	for range 10 {
		served[v.get("/apiary").body]++
	}
	assert.Equal(t, map[string]int{"a /apiary": 5, "b /apiary": 5}, served)
}

func TestProxyRefusesWhatHasNoRouteOrIsTooLarge(t *testing.T) {
	v, _ := start(t, "proxy", "-route", "/api/="+upstream(t, "api"), "-max-body", "4", "-loops", "2")
	assert.Equal(t, page{http.StatusNotFound, plainText, "no route matches this host and path\n"}, v.get("/"))
	assert.Equal(t, "api /api/1234", v.fetch(http.MethodPut, "/api/", strings.NewReader("1234")).body)
	assert.Equal(t, http.StatusRequestEntityTooLarge, v.fetch(http.MethodPut, "/api/", strings.NewReader("12345")).status)
}

func TestRequestTakesTheMostSpecificRoute(t *testing.T) {
	var table routeTable
	for _, route := range []string{
		"/api=api", "/=rest", " Docs.Example./ =docs ", "/api/v2/=v2", "docs.example/a%20b=spaced", "[::1]/=six", "//api=api again",
	} {
		require.NoError(t, table.add(strings.Replace(route, "=", "=unix:", 1), ""))
	}
	for request, want := range map[string]string{
		"a /":                      "rest",
		"a *":                      "rest",
		"a /apiary":                "rest",
		"a /API":                   "rest",
		"a /api/../x":              "rest",
		"www.docs.example /":       "rest",
		" /api":                    "api,api again",
		"a /api/v2":                "api,api again",
		"a //x/../api/":            "api,api again",
		"a /api/v2/":               "v2",
		"a /api/v2/x/..":           "v2",
		"DOCS.example.:80 /api/v2": "docs",
		"docs.example /a b/c":      "spaced",
		"[::1]:8080 /":             "six",
	} {
		host, path, _ := strings.Cut(request, " ")
		var names []string
		for _, u := range table[table.find(host, path)].upstreams {
			names = append(names, strings.TrimPrefix(u.URL, "unix:"))
		}
		assert.Equal(t, want, strings.Join(names, ","), request)
	}
}

func TestATargetThatUpstreamsWouldRouteDifferentlyIsFound(t *testing.T) {
	var table routeTable
	require.NoError(t, table.add("/=unix:rest", ""))
	require.NoError(t, table.add("/api/admin=unix:admin", ""))
	for target, want := range map[string]bool{
		"/api%2Fadmin": true, "/api%5cadmin/x": true, "/api;a/admin": true, "/api/admin;a": true, "http://a/api/admin%2fx": true,
		"/api/admin/a%2Fb": false, "/api/%61dmin/x;a": false, "/a%2Fb?/api/admin": false, "/api/admin": false,
	} {
		u, err := url.ParseRequestURI(target)
		require.NoError(t, err)
		assert.Equal(t, want, table.dependsOnReading(table.find("a", u.Path), "a", target), target)
	}
}
