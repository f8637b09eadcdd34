// Package files answers requests with the files under a directory.
//
// A [Site] finds and loads files, and blocks. A [Server] calls it off the loop, keeps what it has loaded for a moment,
// and answers the usual requests from that. It leaves to net/http the rare ones, which take much code to get right:
// redirects, several ranges or a bad one, and the conditions that only writers use.
package files

import (
	"bytes"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/adapter"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/internal/disk"
)

var rarityLimits = adapter.Limits{MaxRunning: 1 << 10, MaxWaiting: maxWaiters, WaitTimeout: 10 * time.Second}

// A Server serves a Site on one loop.
type Server struct {
	// NotFound, if it is set, is given the requests that are for no file.
	NotFound func(*exchange.Handle)

	site     *Site
	cache    *cache
	rarities *adapter.Adapter
}

// NewServer returns a Server for exchanges on l.
func NewServer(l *reactor.Loop, site *Site) *Server {
	s := &Server{site: site, rarities: adapter.New(site.Handler(), rarityLimits)}
	s.cache = newCache(l, site.load, s.answer)
	return s
}

// CleanPrefix returns "", or a path with a slash at its start and none at its end.
func CleanPrefix(prefix string) string { return strings.TrimSuffix(path.Clean("/"+prefix), "/") }

// Serve answers x, whose reply must be a draft. A small file that is in the cache costs no allocation.
func (s *Server) Serve(x *exchange.Exchange) {
	head := x.Head()
	name, under := bytes.CutPrefix(x.Path(), []byte(s.site.Prefix))
	switch {
	case !under, !head.Is(http.MethodGet) && !x.IsHead(), head.Escaped && hasEscapedSlash(head.EscapedPath()):
		s.passOn(x)
		return
	case len(name) == 0, s.NotFound == nil && namesIndex(name): // Each gets a redirect.
		s.leaveToNetHTTP(x)
		return
	}
	var w wishes
	w.read(head.Fields)
	accepted, wantsPage := acceptedCodings(w.acceptEncoding), s.site.wantsPage(name, w.accept)
	if e := s.cache.loaded(name, accepted, wantsPage); e != nil {
		s.answerWishes(x, &w, e.file, e.err)
	} else if key := (fileKey{string(name), accepted, wantsPage}); isPlainPath(key.path) {
		s.cache.await(key, x)
	} else {
		s.passOn(x)
	}
}

// wantsPage reports whether a miss should get the fallback page. accept is the request's Accept header.
func (s *Site) wantsPage(name, accept []byte) bool {
	if s.Fallback == "" {
		return false
	}
	for len(accept) > 0 {
		var item []byte
		item, accept, _ = message.CutItem(accept)
		if kind, _, _ := bytes.Cut(item, []byte(";")); message.EqualFold(message.TrimBlanks(kind), "text/html") {
			return true
		}
	}
	hasExtension := bytes.LastIndexByte(name, '.') > bytes.LastIndexByte(name, '/')
	return !hasExtension
}

// isPlainPath reports whether path is clean, and could be that of a file or a directory.
func isPlainPath(path string) bool {
	name, rooted := strings.CutPrefix(path, "/")
	name = strings.TrimSuffix(name, "/")
	return path == "/" || rooted && name != "." && fs.ValidPath(name)
}

func namesIndex(path []byte) bool { return bytes.HasSuffix(path, []byte("/"+indexPage)) }

func hasEscapedSlash(path []byte) bool {
	return bytes.Contains(path, []byte("%2f")) || bytes.Contains(path, []byte("%2F"))
}

// passOn deals with a request that cannot be for a file as it stands.
func (s *Server) passOn(x *exchange.Exchange) {
	if s.NotFound == nil {
		s.leaveToNetHTTP(x)
		return
	}
	x.RemoveHeader("Cache-Control") // It was meant for the file.
	s.NotFound(x.Handle())
}

func (s *Server) leaveToNetHTTP(x *exchange.Exchange) {
	removeFileHeaders(x)
	s.rarities.Serve(x)
}

func removeFileHeaders(x *exchange.Exchange) {
	for _, name := range &fileHeaders {
		x.RemoveHeader(name)
	}
}

// answer ends x with f, or with the reason why there is no such file.
func (s *Server) answer(x *exchange.Exchange, f *file, err error) {
	var w wishes
	w.read(x.Head().Fields)
	s.answerWishes(x, &w, f, err)
}

func (s *Server) answerWishes(x *exchange.Exchange, w *wishes, f *file, err error) {
	switch {
	case !x.Drafting(): // Somebody has flushed it meanwhile, so it cannot have the file's headers.
		x.HangUp(exchange.ErrCutOff)
	case s.NotFound != nil && err != nil && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, errExtraSlash)):
		s.passOn(x)
	case err != nil && !errors.Is(err, errNeedsSlash) && !errors.Is(err, errExtraSlash):
		sendRefusal(x, err)
	case err != nil, s.NotFound != nil && namesIndex(x.Path()):
		s.leaveToNetHTTP(x)
	default:
		if p, usual := f.choose(w); usual {
			f.send(x, p)
		} else {
			s.leaveToNetHTTP(x)
		}
	}
}

// refusalFor returns the answer to a file that could not be loaded.
func refusalFor(err error) (status int, reason string) {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return http.StatusNotFound, "404 page not found"
	case errors.Is(err, fs.ErrPermission):
		return http.StatusForbidden, "403 Forbidden"
	case errors.Is(err, errBusy):
		return http.StatusServiceUnavailable, errBusy.Error()
	case errors.Is(err, disk.ErrChanged):
		return http.StatusServiceUnavailable, "the file is being written"
	}
	return http.StatusInternalServerError, "500 Internal Server Error"
}

func setHeader(x *exchange.Exchange, name, value string) {
	x.RemoveHeader(name)
	x.AddHeader(name, value)
}

func sendRefusal(x *exchange.Exchange, err error) {
	status, reason := refusalFor(err)
	removeFileHeaders(x)
	x.RemoveHeader("Cache-Control") // It was meant for the file.
	x.SetStatus(status)
	if status == http.StatusServiceUnavailable {
		setHeader(x, "Retry-After", "1")
	}
	setHeader(x, "Content-Type", "text/plain; charset=utf-8")
	setHeader(x, "X-Content-Type-Options", "nosniff")
	_, _ = x.WriteString(reason + "\n") // It fails only if the client has gone.
	x.End()
}

func (f *file) send(x *exchange.Exchange, p part) {
	if len(x.Header()) > 0 {
		removeFileHeaders(x)
	}
	x.SetStatus(p.status)
	if f.isFallback {
		setHeader(x, "Cache-Control", "no-cache") // The next release may have a file of this name.
	}
	if f.hasTwin {
		x.AddHeader("Vary", "Accept-Encoding")
	}
	if p.status == http.StatusNotModified {
		if f.etag != "" {
			x.AddHeader("Etag", f.etag)
		}
		x.End()
		return
	}
	x.AddFields(f.header, false)
	x.SetLength(p.length)
	if p.status == http.StatusPartialContent {
		setHeader(x, "Content-Range", p.contentRange(f.size))
	}
	// A write fails only if the client has gone.
	switch {
	case x.IsHead():
	case f.opened != nil:
		keepToOneFile(x)
		f.users++
		if err := x.SendFile(f.opened, p.offset, p.length, func(error) { f.release() }); err != nil {
			f.release()
		}
	case p.length > smallFile:
		sendListing(x, f.content)
		return
	default:
		_, _ = x.WriteString(f.content[p.offset:][:p.length])
	}
	x.End()
}

// keepToOneFile has pipelined requests wait for x, so that a connection cannot hold a descriptor for each.
func keepToOneFile(x *exchange.Exchange) { x.Reserve() }
