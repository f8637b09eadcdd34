package inspect

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"

	"github.com/evloop/evloop/reactor/internal/httpstats"
)

//go:embed page
var embedded embed.FS

// ServeHTTP serves the page, /trace.json and /metrics, to GET and HEAD only. The page's links are
// relative, so it can be mounted under a path that ends in a slash, with [http.StripPrefix].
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
	mux.HandleFunc("GET /trace.json", in.serveTrace)
	mux.HandleFunc("GET /live.json", in.serveLive)
	mux.HandleFunc("GET /recording.json", in.serveRecording)
	return mux
}

func serveJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
