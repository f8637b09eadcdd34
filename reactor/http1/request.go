package http1

import (
	"bytes"
	"context"
	"iter"
	"net/http"
	"net/netip"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A Request is what a client asked for. Its methods must be called on the loop's goroutine, and the strings and bytes
// that they return are the caller's to keep.
//
// Once its reply has been deferred, a Request is safe to keep, and still says what it was when the reply is over.
// Otherwise it is valid only until its handler returns. It never shows another request.
type Request exchange.Handle

func (r *Request) handle() *exchange.Handle { return (*exchange.Handle)(r) }

func (r *Request) exchange() *exchange.Exchange { return r.handle().Read() }

func (r *Request) head() *message.Head { return r.exchange().Head() }

// The methods that return strings are kept small enough to inline, so that a short string which the caller only
// compares stays on its stack.

// Method returns the method as it was sent, such as "GET".
func (r *Request) Method() string { return methodName(r.head().Method) }

// methodName spares the usual methods an allocation.
func methodName(p []byte) string {
	switch string(p) {
	case http.MethodGet:
		return http.MethodGet
	case http.MethodHead:
		return http.MethodHead
	case http.MethodPost:
		return http.MethodPost
	case http.MethodPut:
		return http.MethodPut
	}
	return string(p)
}

// Target returns the request target exactly as it was sent, such as "/a%20b?c=d".
func (r *Request) Target() string { return string(r.target()) }

func (r *Request) target() []byte { return r.head().Target }

// Path returns the target's path with its escapes decoded, such as "/a b". It is not cleaned, so it can hold ".."
// or any byte. For OPTIONS it can be "*".
func (r *Request) Path() string { return string((*exchange.Handle)(r).Path()) }

// RawQuery returns what follows the target's "?", ready for [net/url.ParseQuery].
func (r *Request) RawQuery() string { return string(r.rawQuery()) }

func (r *Request) rawQuery() []byte { return r.head().Query() }

// Proto returns "HTTP/1.0", "HTTP/1.1" or "HTTP/2.0".
func (r *Request) Proto() string { return r.head().Proto.String() }

// Host returns the host and optional port that the request is for: those of the target if it is a whole URL, or else
// of the Host header or of HTTP/2's :authority.
func (r *Request) Host() string { return string(r.host()) }

func (r *Request) host() []byte { return r.head().Authority() }

// Header returns the first value of the named header, without the blanks around it, or "".
// The name's letter case does not matter.
func (r *Request) Header(name string) string { return string(r.header(name)) }

func (r *Request) header(name string) []byte {
	value, _, _ := r.head().Fields.Find(name)
	return value
}

// Headers yields every header's name and value, in the order and letter case in which they were sent.
// Do not keep the iterator for later.
func (r *Request) Headers() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) { r.head().Fields.All()(yield) }
}

// HeaderHasToken reports whether a comma-separated header, such as Connection, lists token on any of its lines.
// Letter case does not matter.
func (r *Request) HeaderHasToken(name, token string) bool {
	return r.head().Fields.HasToken(name, token)
}

// Pattern returns the pattern of the route that matched the request, such as "GET /users/{id}", or "".
func (r *Request) Pattern() string { return r.exchange().Pattern() }

// PathValue returns the part of the path that the named wildcard of the route's pattern stands for, with its escapes
// decoded. It returns "" if the pattern has no such wildcard.
func (r *Request) PathValue(name string) string {
	for wildcard, escaped := range r.exchange().PathValues() {
		if wildcard != name {
			continue
		}
		if bytes.IndexByte(escaped, '%') >= 0 {
			escaped = message.AppendUnescaped(nil, escaped)
		}
		return string(escaped)
	}
	return ""
}

// Conn returns the request's connection, for its addresses, TLS state and loop. With HTTP/2, other requests share it.
// Reading, writing and closing it are the server's business.
func (r *Request) Conn() *reactor.Conn { return r.exchange().Conn() }

// ClientIP returns the client's address. That is the address of the connection's peer unless the peer is one of
// [Config.TrustedProxies], and then it comes from X-Forwarded-For. The client of a Unix socket has the zero Addr.
func (r *Request) ClientIP() netip.Addr { return r.exchange().ClientIP() }

// Context returns a context that ends when the client leaves, or else when the exchange has ended.
// [context.Cause] gives the reason. It has the values of [Request.SetValue], and any goroutine may use it.
func (r *Request) Context() context.Context {
	return r.handle().Late("http1.Request.Context").Context()
}

// SetValue notes a value about the request, such as its user, for later handlers and for [Config.OnDone].
// Adapted handlers find it in their request's context. As with [context.WithValue], key should be of a type of your own.
func (r *Request) SetValue(key, value any) {
	r.handle().Late("http1.Request.SetValue").SetValue(key, value)
}

// Value returns what SetValue was last given for key, or nil.
func (r *Request) Value(key any) any { return r.exchange().Value(key) }
