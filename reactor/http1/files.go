package http1

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/evloop/evloop/reactor"
)

// FilesKeptOpen is how many descriptors a handler from [Files] may hold, beside one for each download.
const FilesKeptOpen = 16

// Files returns a Handler, for servers on l, that answers GET and HEAD with the files under root. prefix is
// the part of the request's path that stands for root, such as "/" or "/static/". Keep root open while l runs.
//
// It answers as [http.FileServer] does, with ranges, conditional requests, index.html and listings, and adds
// an ETag. A client that accepts brotli or gzip gets NAME.br or NAME.gz in place of NAME, if both exist.
// Headers that were set on the [Response] beforehand are kept, unless they describe the file;
// Cache-Control is dropped if the file cannot be served.
// Hidden files are served, pipes and devices are not, and no path or symbolic link leads out of root.
//
// Files are opened off the loop, and remembered for half a second, so a change is seen within one.
func Files(l *reactor.Loop, root *os.Root, prefix string) Handler {
	s := &fileServer{prefix: cleanPrefix(prefix), rarities: Adapt(FileServer(root, prefix), nil)}
	s.cache = newFileCache(l, folder{root}.load, s.answer)
	return s.serve
}

// FileServer gives the answers of [Files] as a net/http handler, for a router of net/http. It keeps no cache.
func FileServer(root *os.Root, prefix string) http.Handler {
	prefix = cleanPrefix(prefix)
	mux, pattern := http.NewServeMux(), url.URL{Path: prefix + "/"}
	mux.Handle("GET "+pattern.EscapedPath(), http.StripPrefix(prefix, folder{root}))
	return mux
}

// cleanPrefix returns "", or a path with a slash at its start and none at its end.
func cleanPrefix(prefix string) string { return strings.TrimSuffix(path.Clean("/"+prefix), "/") }

// A fileServer answers the usual requests on the loop. It leaves to net/http the rare ones, which take much
// code to get right: redirects, listings, several ranges or a bad one, and the conditions that only writers use.
type fileServer struct {
	prefix   string
	cache    *fileCache
	rarities Handler
}

func (s *fileServer) serve(w *Response, r *Request) {
	x := w.handle().Use("http1.Files' Handler")
	if x == nil || !x.Drafting() {
		return
	}
	for _, name := range fileHeaders {
		x.RemoveHeader(name)
	}
	path, under := strings.CutPrefix(r.Path(), s.prefix)
	method := r.Method()
	if !under || !isPlainPath(path) || method != http.MethodGet && method != http.MethodHead {
		s.rarities(w, r)
		return
	}
	s.cache.get(fileKey{path, acceptedCodings(r.Header("Accept-Encoding"))}, w)
}

// isPlainPath reports whether path is one that net/http would not redirect or refuse on sight.
func isPlainPath(path string) bool {
	name, rooted := strings.CutPrefix(path, "/")
	name = strings.TrimSuffix(name, "/")
	return path == "/" || rooted && name != "." && fs.ValidPath(name) && !strings.HasSuffix(path, "/"+indexPage)
}

// answer ends w with f, or with the reason why there is no such file.
func (s *fileServer) answer(w *Response, f *file, err error) {
	r := (*Request)(w)
	switch {
	case errors.Is(err, errFilesBusy):
		w.SetHeader("Retry-After", "1")
		refuseFile(w, http.StatusServiceUnavailable, errFilesBusy.Error())
	case errors.Is(err, fs.ErrNotExist):
		refuseFile(w, http.StatusNotFound, "404 page not found")
	case err != nil:
		s.rarities(w, r)
	default:
		if part, usual := f.choose(r); usual {
			f.send(w, part)
		} else {
			s.rarities(w, r)
		}
	}
}

func refuseFile(w *Response, status int, reason string) {
	w.handle().Open().RemoveHeader("Cache-Control") // It was meant for the file.
	w.SetStatus(status)
	w.SetHeader("Content-Type", "text/plain; charset=utf-8")
	w.SetHeader("X-Content-Type-Options", "nosniff")
	_, _ = w.WriteString(reason + "\n") // It fails only if the client has gone.
	w.End()
}

func (f *file) send(w *Response, part filePart) {
	defer w.End()
	w.SetStatus(part.status)
	if f.hasTwin {
		w.AddHeader("Vary", "Accept-Encoding")
	}
	if part.status == http.StatusNotModified {
		w.SetHeader("Etag", f.etag)
		return
	}
	x := w.handle().Open()
	x.AddFields(f.header, false)
	x.SetLength(part.length)
	if part.status == http.StatusPartialContent {
		w.SetHeader("Content-Range", part.contentRange(f.size))
	}
	// A write fails only if the client has gone.
	switch {
	case x.IsHead():
	case f.opened == nil:
		_, _ = w.WriteString(f.content[part.offset:][:part.length])
	default:
		keepToOneFile(w)
		f.users++
		if w.SendFile(f.opened, part.offset, part.length, func(error) { f.release() }) != nil {
			f.release()
		}
	}
}

// keepToOneFile has pipelined requests wait for w, so that a connection cannot hold a descriptor for each.
func keepToOneFile(w *Response) { w.handle().Open().Reserve() }

func (d folder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f, err := (*file)(nil), errNotPlain
	if isPlainPath(r.URL.Path) {
		f, err = d.load(fileKey{r.URL.Path, acceptedCodings(r.Header.Get("Accept-Encoding"))})
	}
	switch {
	case err == nil:
		defer f.release()
		w.Header().Set("Etag", f.etag)
		if f.hasTwin {
			w.Header().Add("Vary", "Accept-Encoding")
		}
		if f.coding != "" {
			w.Header().Set("Content-Type", f.contentType)
			w.Header().Set("Content-Encoding", f.coding)
		}
		http.ServeContent(w, r, fileName(r.URL.Path), f.modified, io.NewSectionReader(f.reader(), 0, f.size))
	case errors.Is(err, errFilesBusy) || d.lacksDescriptors(): // net/http would answer 500.
		w.Header().Del("Cache-Control")
		w.Header().Set("Retry-After", "1")
		http.Error(w, errFilesBusy.Error(), http.StatusServiceUnavailable)
	default:
		http.FileServerFS(d).ServeHTTP(w, r)
	}
}
