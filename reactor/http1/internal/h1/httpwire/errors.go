package httpwire

import (
	"net/http"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A Kind sorts faults by how a peer would be answered.
type Kind uint8

// The kinds of fault.
const (
	Malformed Kind = iota
	TargetTooLong
	HeaderTooLarge
	BodyTooLarge
	Unsupported
	UnknownVersion
	UnknownExpectation
)

// An Error is what is wrong with a message. Functions return it as a pointer, so
// compare that with nil before using it as an error.
type Error struct {
	Kind   Kind
	Reason string
}

func (e *Error) Error() string { return e.Reason }

var statusOfKind = [...]int{
	Malformed:          http.StatusBadRequest,
	TargetTooLong:      http.StatusRequestURITooLong,
	HeaderTooLarge:     http.StatusRequestHeaderFieldsTooLarge,
	BodyTooLarge:       http.StatusRequestEntityTooLarge,
	Unsupported:        http.StatusNotImplemented,
	UnknownVersion:     http.StatusHTTPVersionNotSupported,
	UnknownExpectation: http.StatusExpectationFailed,
}

// Refusal gives a fault in a request its status.
func (e *Error) Refusal() *message.Refusal {
	return &message.Refusal{Status: statusOfKind[e.Kind], Reason: e.Reason}
}

func malformed(reason string) *Error { return &Error{Malformed, reason} }

// The faults that a request, or any header or body, can have.
var (
	ErrLineEnding   = malformed("a line must end with CR LF")
	ErrRequestLine  = malformed("the request line must be a method, a target and HTTP/1.1, with one space between them")
	ErrTLS          = malformed("this port speaks plain HTTP, not TLS")
	ErrTargetByte   = malformed("the target has a character that must be percent-encoded")
	ErrTargetForm   = malformed("the target must be a path or an http or https URL")
	ErrEscape       = malformed("the path has a % without two hexadecimal digits")
	ErrFieldName    = malformed("a header must be a name followed directly by a colon")
	ErrFieldValue   = malformed("a header value has a control character")
	ErrFolded       = malformed("a header line must not begin with a space or tab")
	ErrNoHost       = malformed("the Host header is missing")
	ErrTwoHosts     = malformed("there is more than one Host header")
	ErrHost         = malformed("the host must be a name or an address, with an optional port")
	ErrLength       = malformed("Content-Length must be a single decimal number")
	ErrAmbiguous    = malformed("Content-Length and Transfer-Encoding must not be used together")
	ErrCodings      = malformed("Transfer-Encoding must name chunked once, and last")
	ErrOldCoding    = malformed("HTTP/1.0 has no Transfer-Encoding")
	ErrChunkSize    = malformed("a chunk must begin with its size in hexadecimal")
	ErrChunkExt     = malformed("a chunk extension is malformed")
	ErrChunkExtBig  = malformed("the chunk extensions are too large")
	ErrChunkEnd     = malformed("a chunk must end with CR LF after its stated size")
	ErrMixedEndings = malformed("a header that announces a body must not mix CR LF with bare LF")
	ErrProxyHeader  = malformed("this port does not expect a PROXY protocol header")

	ErrBodySize   = &Error{BodyTooLarge, "the body is too large"}
	ErrTargetSize = &Error{TargetTooLong, "the target is too long"}
	ErrExpect     = &Error{UnknownExpectation, "the only supported expectation is 100-continue"}
	ErrHeaderSize = &Error{HeaderTooLarge, "the header fields are too large"}
	ErrCoding     = &Error{Unsupported, "the only supported transfer coding is chunked"}
	ErrMethodSize = &Error{Unsupported, "the method is too long"}
	ErrConnect    = &Error{Unsupported, "CONNECT is not supported"}
	ErrVersion    = &Error{UnknownVersion, "only HTTP/1.1 and HTTP/1.0 are supported"}
)
