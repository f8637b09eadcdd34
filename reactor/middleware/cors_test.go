package middleware

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor/http1"
)

func TestCORSShowsRepliesOnlyToItsOrigins(t *testing.T) {
	onBothProtocols(t, func(r *rig) {
		r.serve(CORS(func(w *http1.Response, req *http1.Request) {
			w.SetHeader("Access-Control-Allow-Origin", "*") // as an upstream might
			if req.Path() == "/fail" {
				w.Abort()
			}
		}, CORSConfig{Origins: []string{"HTTPS://App.test:443/", "https://*.b.test"}, Credentials: true, Expose: []string{"Etag"}}), nil)
		for origin, allowed := range map[string]bool{
			"https://app.test": true, "https://x.y.b.test": true,
			"": false, "null": false, "http://app.test": false, "https://app.test:8443": false, "https://app.test.other.test": false,
			"https://b.test": false, "https://ab.test": false, "http://x.b.test": false,
		} {
			for _, path := range []string{"/", "/fail"} {
				got, want := r.get(path, "Origin: "+origin), [3][]string{}
				if allowed {
					want = [3][]string{{origin}, {"true"}, {"Etag"}}
				}
				assert.Equal(r, want, [3][]string{
					got.Values("Access-Control-Allow-Origin"), got.Values("Access-Control-Allow-Credentials"), got.Values("Access-Control-Expose-Headers"),
				}, origin+path)
				assert.Equal(r, "Origin", got.Get("Vary"))
			}
		}
	})
}

func TestCORSAnswersPreflightsItself(t *testing.T) {
	onBothProtocols(t, func(r *rig) {
		r.serve(CORS(saying("next"), CORSConfig{Origins: []string{"https://a.test"}, Methods: []string{"put"}, Headers: []string{"X-Key"}}), nil)
		preflight := func(origin, method, headers string) reply {
			return r.ask(http.MethodOptions, "/", "Origin: "+origin, "Access-Control-Request-Method: "+method, "Access-Control-Request-Headers: "+headers)
		}
		got := preflight("https://a.test", "PUT", "x-key")
		assert.Equal(r, http.StatusNoContent, got.status)
		for name, want := range map[string]string{"Allow-Origin": "https://a.test", "Allow-Methods": "PUT", "Allow-Headers": "x-key", "Max-Age": "600", "Allow-Credentials": ""} {
			assert.Equal(r, want, got.Get("Access-Control-"+name))
		}
		for reason, got := range map[string]reply{
			"origin":               preflight("https://b.test", "PUT", ""),
			"GET, HEAD, POST, PUT": preflight("https://a.test", "DELETE", ""),
			"X-Key":                preflight("https://a.test", "POST", "x-key,x-other"),
		} {
			assert.Equal(r, http.StatusForbidden, got.status)
			assert.Contains(r, got.body, reason)
			assert.Empty(r, got.Get("Access-Control-Allow-Origin"))
		}
		assert.Equal(r, "next", r.ask(http.MethodOptions, "/", "Origin: https://a.test").body)
	})
}

func TestCORSRefusesAConfigThatCannotWorkOrIsUnsafe(t *testing.T) {
	assert.Panics(t, func() { CORS(saying(""), CORSConfig{}) })
	assert.Panics(t, func() { CORS(saying(""), CORSConfig{Origins: []string{"*"}, Credentials: true}) })
	for _, origin := range []string{"a.test", "localhost:3000", "https://a.test/app", "https://*a.test", "https://a.*", "null"} {
		assert.Panics(t, func() { CORS(saying(""), CORSConfig{Origins: []string{origin}}) }, origin)
	}
}
