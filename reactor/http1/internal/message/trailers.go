package message

// headerOnly lists the fields that frame, route, authorise or describe a message,
// and so have to be known before its body (RFC 9110, section 6.5.1).
var headerOnly = []byte("Transfer-Encoding, Content-Length, Trailer, TE, Connection, Proxy-Connection, Keep-Alive, " +
	"Host, Max-Forwards, Expect, Range, Cache-Control, Pragma, " +
	"Authorization, Proxy-Authorization, WWW-Authenticate, Proxy-Authenticate, Realm, " +
	"Content-Type, Content-Encoding, Content-Range")

// MayTrail reports whether a field may be sent as a trailer.
func MayTrail[T Text](name T) bool {
	isCondition := EqualFold(name[:min(len(name), len("If-"))], "If-")
	return !isCondition && !ListHas(headerOnly, string(name))
}

// AppendTrailers adds to dst those of fields that may be sent as trailers.
func AppendTrailers(dst, fields Fields) Fields {
	for len(fields) > 0 {
		name, value, rest := fields.Cut()
		if MayTrail(name) {
			dst = AppendField(dst, name, value)
		}
		fields = rest
	}
	return dst
}
