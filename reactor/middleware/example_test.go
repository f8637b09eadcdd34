package middleware_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/middleware"
	"github.com/evloop/evloop/reactor/route"
)

// Routes have their own limits, and the whole router is wrapped in what applies to all of them.
func Example() {
	loop, err := reactor.New()
	if err != nil {
		panic(err)
	}
	defer loop.Close()
	api, err := http1.NewProxy(loop, []string{"http://127.0.0.1:9000"}, nil)
	if err != nil {
		panic(err)
	}
	logins := middleware.NewLimiter(middleware.LimitConfig{Requests: 5, Per: time.Minute})

	mux := route.New()
	mux.Handle("/api/", middleware.Timeout(api, 10*time.Second))
	mux.Handle("POST /api/login", middleware.RateLimit(api, logins))
	mux.Handle("POST /api/photos", middleware.MaxBody(api, 50<<20))

	handler := middleware.CORS(mux.Serve, middleware.CORSConfig{Origins: []string{"https://app.example.com"}})
	server := http1.NewServer(loop, middleware.Compress(handler, nil), nil)
	_ = server // Give server.NewHandler to loop.Listen.
}

// Middleware of your own has the same form. This one refuses a request, or tells the next handler who sent it.
func Example_yourOwn() {
	type userKey struct{}
	users := map[string]string{"Bearer 5f2b": "ada"}

	authenticate := func(next http1.Handler) http1.Handler {
		return http1.Streaming(func(w *http1.Response, r *http1.Request) {
			user, known := users[r.Header("Authorization")]
			if !known {
				w.SetStatus(http.StatusUnauthorized)
				w.SetHeader("WWW-Authenticate", "Bearer")
				return
			}
			r.SetValue(userKey{}, user)
			w.Continue(next)
		})
	}

	route.New().Handle("GET /me", authenticate(func(w *http1.Response, r *http1.Request) {
		fmt.Fprintln(w, r.Value(userKey{}))
	}))
}
