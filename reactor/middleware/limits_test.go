package middleware

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/route"
)

func TestTimeoutAnswersForEachKindOfHandlerThatWaits(t *testing.T) {
	assert.Panics(t, func() { Timeout(saying(""), 0) })
	dir := t.TempDir()
	for _, name := range []string{"deferred", "Async", "proxy", "files", "adapter"} {
		t.Run(name, func(t *testing.T) {
			onBothProtocols(t, func(r *rig) {
				ended := r.serveCounting(Timeout(kinds[name](r, dir), time.Second/2))
				for range 2 {
					got := r.get("/missing")
					assert.Equal(r, http.StatusServiceUnavailable, got.status)
					assert.Equal(r, "there was no reply within 500ms\n", got.body)
				}
				ended(2)
			})
		})
	}
}

func TestTimeoutDropsAnUnsentDraftAndLeavesAStreamAlone(t *testing.T) {
	onBothProtocols(t, func(r *rig) {
		aborted := 0
		r.serve(Timeout(func(w *http1.Response, req *http1.Request) {
			w.Defer()
			w.OnAbort(func(error) { aborted++ })
			w.SetHeader("Cache-Control", "max-age=3600")
			_, _ = w.WriteString("half")
			if req.Path() == "/stream" {
				w.Flush()
			}
			r.loop.SetTimeout(5*time.Second, w.End)
		}, time.Second), nil)
		assert.Equal(r, "half", r.get("/stream").body)
		got := r.get("/")
		assert.Equal(r, []string{"there was no reply within 1s\n", ""}, []string{got.body, got.Get("Cache-Control")})
		pass(10 * time.Second)
		assert.Equal(r, 1, aborted)
	})
}

func TestMaxBodyRaisesOrLowersTheLimitForOneRoute(t *testing.T) {
	assert.Panics(t, func() { MaxBody(saying(""), -1) })
	onBothProtocols(t, func(r *rig) {
		size := func(w *http1.Response, r *http1.Request) { _, _ = w.WriteString(strconv.Itoa(len(r.Body()))) }
		mux := route.New()
		mux.Handle("/10", MaxBody(size, 10))
		mux.Handle("/100", size)
		mux.Handle("/1000", MaxBody(size, 1000))
		r.serve(mux.Serve, &http1.Config{MaxBody: 100})
		for _, limit := range []int{10, 100, 1000} {
			for _, isSized := range []bool{true, false} {
				post := func(n int) reply {
					var body io.Reader = strings.NewReader(page[:n])
					if !isSized {
						body = io.MultiReader(body)
					}
					return r.do(r.request(r.Context(), http.MethodPost, "/"+strconv.Itoa(limit), body))
				}
				assert.Equal(r, strconv.Itoa(limit), post(limit).body)
				assert.Equal(r, http.StatusRequestEntityTooLarge, post(limit+1).status)
			}
		}
	})
}
