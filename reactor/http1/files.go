package http1

import (
	"net/http"
	"os"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/files"
)

// FilesKeptOpen is how many descriptors a handler from [Files] may hold, beside one for each download.
const FilesKeptOpen = files.KeptOpen

// FilesConfig says what [FilesWith] serves, and how. Set either Root or Dir.
type FilesConfig struct {
	// Root is an open directory. Keep it open while the loop runs.
	Root *os.Root

	// Dir is the name of a directory. It is looked up anew as files are opened, so the handler follows a
	// symbolic link that is switched to a new release, or a directory that is removed and built again.
	Dir string

	// Prefix is the part of the request's path that stands for the directory, such as "/static/". Default "/".
	Prefix string

	// ShowHidden serves and lists names that begin with a dot. Without it, only .well-known is.
	ShowHidden bool

	// NoListings makes a directory without index.html count as missing.
	NoListings bool

	// Fallback names a file, such as "index.html", to serve in place of a missing one, as a single-page
	// application needs. It implies NoListings. A path with an extension gets it only if the client accepts
	// text/html by name, as a browser does for a page, so a missing script or image is still a miss.
	Fallback string

	// NotFound gets, in place of a 404, each request for which there is no file, and each that is not a GET or HEAD.
	// It runs as by [Response.Continue].
	NotFound Handler
}

// Files returns a Handler, for servers on l, that answers GET and HEAD with the files under root. prefix is
// the part of the request's path that stands for root, such as "/" or "/static/". Keep root open while l runs.
//
// It answers as [http.FileServer] does, with ranges, conditional requests, index.html and listings, and adds
// an ETag. A client that accepts brotli or gzip gets NAME.br or NAME.gz in place of NAME, unless that is older.
// Headers that were set on the [Response] beforehand are kept, unless they describe the file;
// Cache-Control is dropped if the file cannot be served.
// Hidden files, pipes and devices are not served, and no path or symbolic link leads out of root.
// A name must have the letter case that it has on the disk, on every system.
//
// Files are opened off the loop, and remembered for half a second, so a change is seen within one.
func Files(l *reactor.Loop, root *os.Root, prefix string) Handler {
	return FilesWith(l, FilesConfig{Root: root, Prefix: prefix})
}

// FilesWith is [Files] with more choices. It panics unless exactly one of cfg.Root and cfg.Dir is set.
func FilesWith(l *reactor.Loop, cfg FilesConfig) Handler {
	server := files.NewServer(l, cfg.site())
	serveFile := func(w *Response, _ *Request) {
		if x := w.handle().Use("http1.Files' Handler"); x != nil && x.Drafting() {
			server.Serve(x)
		}
	}
	if cfg.NotFound == nil {
		return serveFile
	}
	server.NotFound = func(h *exchange.Handle) { (*Response)(h).Continue(cfg.NotFound) }
	return Streaming(serveFile) // Whether a body is gathered is for the next handler to say.
}

// FileServer gives the answers of [Files] as a net/http handler, for a router of net/http. It keeps no cache.
func FileServer(root *os.Root, prefix string) http.Handler {
	return FilesConfig{Root: root, Prefix: prefix}.site().Handler()
}

func (cfg FilesConfig) site() *files.Site {
	if (cfg.Root == nil) == (cfg.Dir == "") {
		panic("http1: files are served from either a Root or a Dir")
	}
	return &files.Site{
		Root: cfg.Root, Dir: cfg.Dir, Prefix: files.CleanPrefix(cfg.Prefix),
		ShowHidden: cfg.ShowHidden, NoListings: cfg.NoListings, Fallback: cfg.Fallback,
	}
}
