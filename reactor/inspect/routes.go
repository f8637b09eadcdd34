package inspect

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"

	"github.com/evloop/evloop/reactor/internal/httpstats"
)

// maxCopies is how many clients may be reading a recording at once. Each holds a copy of it until it has read it all.
const maxCopies = 8

//go:embed page
var embedded embed.FS

// ServeHTTP answers GET and HEAD requests for the page, /metrics and /trace.json. To serve them under
// a path such as /debug/loop/, use [http.StripPrefix]. That path must end in a slash.
func (in *Inspector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	httpstats.Exempt(r.Context())
	h := w.Header()
	h.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	in.routes.ServeHTTP(w, r)
}

func (in *Inspector) newRoutes() http.Handler {
	page, _ := fs.Sub(embedded, "page") // fails only for a malformed name
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /metrics", in.serveMetrics)
	mux.HandleFunc("GET /live.json", in.serveLive)
	copies := make(chan struct{}, maxCopies)
	mux.HandleFunc("GET /trace.json", limited(copies, in.serveTrace))
	mux.HandleFunc("GET /recording.json", limited(copies, in.serveRecording))
	return mux
}

// limited refuses a request while every slot is taken.
func limited(slots chan struct{}, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			next(w, r)
		default:
			http.Error(w, "Too many clients are reading the recording. Try again shortly.", http.StatusServiceUnavailable)
		}
	}
}

func serveJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
