package middleware

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor/http1"
)

// CORSConfig says which other sites' pages may call a handler from a browser, and read its replies.
type CORSConfig struct {
	// Origins are those sites, such as "https://app.example.com" or "http://localhost:5173".
	// "https://*.example.com" stands for every name below example.com, and "*" for every site.
	Origins []string

	// Methods are those that they may use, beside GET, HEAD and POST. Default PUT, PATCH and DELETE.
	Methods []string

	// Headers are the request headers that they may set. Default any.
	Headers []string

	// Expose are the reply headers that they may read, beside the few that a browser always shows.
	Expose []string

	// Credentials lets them send cookies, and so act as the user. It cannot go with the origin "*".
	Credentials bool

	// MaxAge is how long a browser may remember the answer to a preflight request. Default 10 minutes.
	MaxAge time.Duration
}

// CORS lets pages from other sites call next, by cross-origin resource sharing. It panics if cfg is not valid.
//
// It answers a browser's preflight request itself, with 204 or else 403 and the reason. Such a request has the method
// OPTIONS and no credentials, so put CORS outside authentication, and outside a router whose routes name methods.
// Every other request goes to next. The reply, even an error, gets the Access-Control headers that cfg calls for,
// in place of any that next has set.
//
// A browser sends simple requests, such as a form's POST or a WebSocket's handshake, without asking first. CORS then
// decides only whether the page sees the reply. It is no protection from forged requests.
func CORS(next http1.Handler, cfg CORSConfig) http1.Handler {
	p := newPolicy(cfg)
	return http1.Streaming(func(w *http1.Response, r *http1.Request) {
		origin := r.Header("Origin")
		allowed := p.allow(origin)
		if r.Method() == http.MethodOptions && origin != "" && r.Header("Access-Control-Request-Method") != "" {
			p.preflight(w, r, allowed)
			return
		}
		w.Filter(func(head *http1.ReplyHead, _ io.Writer) io.WriteCloser {
			p.mark(&head.Header, allowed)
			return nil
		})
		w.Continue(next)
	})
}

// A policy is a CORSConfig that has been checked.
type policy struct {
	origins, methods, headers []string
	anyOrigin, credentials    bool
	expose, maxAge            string
}

func newPolicy(cfg CORSConfig) *policy {
	p := &policy{
		methods: []string{http.MethodGet, http.MethodHead, http.MethodPost}, headers: slices.Clone(cfg.Headers),
		anyOrigin: slices.Contains(cfg.Origins, "*"), credentials: cfg.Credentials, expose: strings.Join(cfg.Expose, ", "),
	}
	switch {
	case len(cfg.Origins) == 0:
		panic("middleware: CORS needs Origins")
	case p.anyOrigin && p.credentials:
		panic(`middleware: CORS with Credentials and the origin "*" would let every site act as the user`)
	}
	for _, origin := range cfg.Origins {
		if origin != "*" {
			p.origins = append(p.origins, canonicalOrigin(origin))
		}
	}
	if cfg.Methods == nil {
		cfg.Methods = []string{http.MethodPut, http.MethodPatch, http.MethodDelete}
	}
	for _, method := range cfg.Methods {
		method = strings.ToUpper(method)
		if !slices.Contains(p.methods, method) {
			p.methods = append(p.methods, method)
		}
	}
	if cfg.MaxAge == 0 {
		cfg.MaxAge = 10 * time.Minute
	}
	p.maxAge = strconv.FormatInt(int64(max(cfg.MaxAge, 0)/time.Second), 10)
	return p
}

// canonicalOrigin returns an origin as a browser writes it.
func canonicalOrigin(origin string) string {
	u, err := url.Parse(strings.ToLower(strings.TrimSpace(origin)))
	if err != nil || u.Scheme == "" || u.Host == "" || strings.Trim(u.Path, "/") != "" || strings.Contains(strings.TrimPrefix(u.Host, "*."), "*") {
		panic(fmt.Sprintf("middleware: the CORS origin %q is not like https://example.com or https://*.example.com", origin))
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, usualPort)
}

// allow returns the value of Access-Control-Allow-Origin for a request's origin, or "" if that is not allowed.
func (p *policy) allow(origin string) string {
	if p.anyOrigin {
		return "*"
	}
	lower := strings.ToLower(origin)
	for _, pattern := range p.origins {
		scheme, domain, isWild := strings.Cut(pattern, "*")
		if lower == pattern || isWild && strings.HasPrefix(lower, scheme) && strings.HasSuffix(lower, domain) {
			return origin
		}
	}
	return ""
}

// mark gives an ordinary reply its headers.
func (p *policy) mark(header *http1.Fields, allowed string) {
	header.Del("Access-Control-Allow-Origin")
	header.Del("Access-Control-Allow-Credentials")
	header.Del("Access-Control-Expose-Headers")
	if !p.anyOrigin {
		addVary(header, "Origin")
	}
	if allowed == "" {
		return
	}
	p.grant(header.Add, allowed)
	if p.expose != "" {
		header.Add("Access-Control-Expose-Headers", p.expose)
	}
}

func (p *policy) grant(set func(name, value string), allowed string) {
	set("Access-Control-Allow-Origin", allowed)
	if p.credentials {
		set("Access-Control-Allow-Credentials", "true")
	}
}

func (p *policy) preflight(w *http1.Response, r *http1.Request, allowed string) {
	method := r.Header("Access-Control-Request-Method")
	headers := slices.Collect(itemsOf(r.Headers(), "Access-Control-Request-Headers"))
	isForbidden := func(name string) bool {
		return p.headers != nil && !containsFold(p.headers, name) && !slices.Contains(p.headers, "*")
	}
	w.AddHeader("Vary", "Origin, Access-Control-Request-Method, Access-Control-Request-Headers")
	switch {
	case allowed == "":
		answer(w, http.StatusForbidden, "CORS: the origin is not allowed")
	case !slices.Contains(p.methods, method) && !slices.Contains(p.methods, "*"):
		answer(w, http.StatusForbidden, "CORS: the allowed methods are "+strings.Join(p.methods, ", "))
	case slices.ContainsFunc(headers, isForbidden):
		answer(w, http.StatusForbidden, "CORS: the allowed headers are "+strings.Join(p.headers, ", "))
	default:
		p.grant(w.SetHeader, allowed)
		w.SetHeader("Access-Control-Allow-Methods", method)
		if len(headers) > 0 {
			w.SetHeader("Access-Control-Allow-Headers", strings.Join(headers, ", "))
		}
		w.SetHeader("Access-Control-Max-Age", p.maxAge)
		w.SetStatus(http.StatusNoContent)
		w.End()
	}
}
