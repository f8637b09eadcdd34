package files

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
)

// Handler returns the site as a net/http handler. The ServeMux redirects unclean paths, and refuses other methods.
func (s *Site) Handler() http.Handler {
	mux, pattern := http.NewServeMux(), url.URL{Path: s.Prefix + "/"}
	mux.HandleFunc("GET "+pattern.EscapedPath(), s.serveHTTP)
	return mux
}

func (s *Site) serveHTTP(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, s.Prefix)
	switch {
	case strings.HasSuffix(name, "/"+indexPage):
		redirect(w, r, "./", http.StatusMovedPermanently)
		return
	case !isPlainPath(name):
		refuse(w, fs.ErrNotExist)
		return
	case hasEscapedSlash([]byte(r.URL.EscapedPath())):
		// A router has taken it for part of a name. The client must ask again, so that the right route sees the path.
		redirect(w, r, relativeURL(r.URL.Path), http.StatusTemporaryRedirect)
		return
	}
	accepted := acceptedCodings([]byte(r.Header.Get("Accept-Encoding")))
	f, err := s.load(fileKey{name, accepted, s.wantsPage([]byte(name), []byte(r.Header.Get("Accept")))})
	switch {
	case errors.Is(err, errNeedsSlash):
		redirect(w, r, relativeURL(path.Base(name)+"/"), http.StatusMovedPermanently)
	case errors.Is(err, errExtraSlash):
		redirect(w, r, relativeURL("../"+path.Base(name)), http.StatusMovedPermanently)
	case err != nil:
		refuse(w, err)
	default:
		defer f.release()
		f.serveHTTP(w, r)
	}
}

func redirect(w http.ResponseWriter, r *http.Request, to string, status int) {
	if r.URL.RawQuery != "" {
		to += "?" + r.URL.RawQuery
	}
	w.Header().Set("Location", to)
	w.WriteHeader(status)
}

func refuse(w http.ResponseWriter, err error) {
	status, reason := refusalFor(err)
	w.Header().Del("Cache-Control") // It was meant for the file.
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, reason, status)
}

func (f *file) serveHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	for name, value := range f.header.All() {
		header.Set(name, value)
	}
	if f.hasTwin {
		header.Add("Vary", "Accept-Encoding")
	}
	if f.isFallback {
		header.Set("Cache-Control", "no-cache")
	}
	if f.isListing {
		header.Set("Content-Length", strconv.Itoa(len(f.content)))
		_, _ = io.WriteString(w, f.content) // It fails only if the client has gone.
		return
	}
	if !f.unchangedSince(r.Header.Get("If-Modified-Since")) {
		r = r.Clone(r.Context())
		r.Header.Del("If-Modified-Since")
	}
	header.Del("Accept-Ranges") // ServeContent sets it where it belongs.
	http.ServeContent(w, r, "", f.modified, io.NewSectionReader(f, 0, f.size))
}

// ReadAt blocks. It fails rather than give bytes of another version of the file.
func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if f.opened == nil {
		return strings.NewReader(f.content).ReadAt(p, offset)
	}
	n, err := f.opened.ReadAt(p, offset)
	if changed := f.version.Check(f.opened); changed != nil {
		return 0, changed
	}
	return n, err
}
