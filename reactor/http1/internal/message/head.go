package message

import (
	"bytes"
	"net/http"
)

// A Proto is a version of HTTP.
type Proto uint8

// The versions that a message can come in.
const (
	HTTP11 Proto = iota
	HTTP10
	HTTP2
)

func (p Proto) String() string { return [...]string{"HTTP/1.1", "HTTP/1.0", "HTTP/2.0"}[p] }

// UnknownLength is the Length of a body whose size was not stated in advance.
const UnknownLength = -1

// A Head is the part of a request or a reply that comes before the body.
//
// In a head that has arrived, Fields has every field that the peer sent. HTTP/2 adds a Host line for :authority,
// and joins the Cookie lines into one. In a head that is to be sent, Fields has nothing that frames the message,
// and no Host or Expect: the wire writes those from the other members.
type Head struct {
	// Method and Target are a request's. Target is as it was sent, so it can be a whole URL.
	Method, Target []byte
	// Host is the server that a request is for. In one that has arrived, it is nil unless Target is a whole URL:
	// use [Head.Authority].
	Host []byte
	// PathFrom and PathTo say where the path is in the Target of a request that has arrived.
	PathFrom, PathTo int

	// Status is a reply's.
	Status int

	Fields Fields
	// Defaults are further fields of a reply that is to be sent. They go before Fields. Their bytes are never
	// written to, so a wire can tell by their address that it has seen them before.
	Defaults Fields

	// Length is the size of the body, or UnknownLength. In a reply to HEAD, or a 304, it is the size of the body
	// that was left out.
	Length int64
	// HasLength says that a Content-Length field states the Length. Without it, a message that has no body has
	// a Length of 0 and no such field.
	HasLength bool

	Proto    Proto
	Escaped  bool // the path has % escapes
	Expects  bool // the request says Expect: 100-continue, and has a body
	Upgrades bool // the request has an Upgrade field, in a protocol that can switch
	Trailers bool // the message that is to be sent should have room for trailers, even at the cost of its length
	Close    bool // the message that is to be sent is the last on its connection, if that carries one at a time
}

// Is reports whether a request has the given method.
func (h *Head) Is(method string) bool { return string(h.Method) == method }

// Authority returns the host and optional port of a request that has arrived.
func (h *Head) Authority() []byte {
	if h.Host != nil {
		return h.Host
	}
	host, _, _ := h.Fields.Find("Host")
	return host
}

// EscapedPath returns the path of a request that has arrived, as it was sent. A whole URL may have none.
func (h *Head) EscapedPath() []byte { return h.Target[h.PathFrom:h.PathTo] }

// Query returns what follows the "?" in the target of a request that has arrived.
func (h *Head) Query() []byte { return bytes.TrimPrefix(h.Target[h.PathTo:], []byte("?")) }

// FindPath sets PathFrom, PathTo and Escaped, for a Target whose path begins at from. It reports whether the
// path's escapes are valid.
func (h *Head) FindPath(from int) bool {
	h.PathFrom, h.PathTo = from, len(h.Target)
	if i := bytes.IndexByte(h.Target[from:], '?'); i >= 0 {
		h.PathTo = from + i
	}
	h.Escaped = bytes.IndexByte(h.EscapedPath(), '%') >= 0
	return !h.Escaped || ValidEscapes(h.EscapedPath())
}

// IsGRPC reports whether the message belongs to a gRPC call. Such a call may be quiet for as long as it likes,
// and reports its failures in trailers.
func (h *Head) IsGRPC() bool {
	const grpc = "application/grpc"
	kind, _, _ := h.Fields.Find("Content-Type")
	if len(kind) < len(grpc) || !EqualFold(kind[:len(grpc)], grpc) {
		return false
	}
	return len(kind) == len(grpc) || kind[len(grpc)] == '+' || kind[len(grpc)] == ';'
}

// IsCall reports whether a request can be a gRPC call whose messages are still to be made.
func (h *Head) IsCall() bool {
	return h.Proto == HTTP2 && !h.HasLength && h.Is(http.MethodPost) && h.IsGRPC()
}

// Size returns how many bytes the head refers to.
func (h *Head) Size() int { return len(h.Method) + len(h.Target) + len(h.Host) + len(h.Fields) }

// MoveTo copies the bytes of a head that has arrived to the end of store, and makes the head refer to the copy.
// store must have room for Size more bytes.
func (h *Head) MoveTo(store []byte) []byte {
	for _, part := range [...]*[]byte{&h.Method, &h.Target, &h.Host, (*[]byte)(&h.Fields)} {
		if *part != nil {
			from := len(store)
			store = append(store, *part...)
			*part = store[from:len(store):len(store)]
		}
	}
	return store
}

// Unframed reports whether a status alone tells the client that no body follows.
func Unframed(status int) bool {
	return status < http.StatusOK || status == http.StatusNoContent || status == http.StatusNotModified
}

// Bodiless reports whether a status forbids a body (RFC 9110, section 15).
func Bodiless(status int) bool { return Unframed(status) || status == http.StatusResetContent }
