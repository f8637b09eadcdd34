package message

import (
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/evloop/evloop/reactor"
)

// A Refusal is why a server turns a request away. The client gets the status, with the reason as the body.
type Refusal struct {
	Status int
	Reason string
	// Kind, which may be nil, is the standard error that the refusal matches.
	Kind error
}

func (r *Refusal) Error() string { return "http1: " + r.Reason }

func (r *Refusal) Unwrap() error { return r.Kind }

// The refusals that do not depend on the protocol.
var (
	ErrTargetSize = &Refusal{Status: http.StatusRequestURITooLong, Reason: "the target is too long"}
	ErrHeaderSize = &Refusal{Status: http.StatusRequestHeaderFieldsTooLarge, Reason: "the header fields are too large"}
	ErrBodySize   = &Refusal{Status: http.StatusRequestEntityTooLarge, Reason: "the body is too large"}
	ErrExpect     = &Refusal{Status: http.StatusExpectationFailed, Reason: "the only supported expectation is 100-continue"}
	ErrConnect    = &Refusal{Status: http.StatusNotImplemented, Reason: "CONNECT is not supported"}
	ErrHandler    = &Refusal{Status: http.StatusInternalServerError, Reason: "the handler failed"}

	ErrTruncated  = &Refusal{http.StatusBadRequest, "the connection ended in the middle of the request", io.ErrUnexpectedEOF}
	ErrSlowHeader = &Refusal{http.StatusRequestTimeout, "the header did not arrive in time", os.ErrDeadlineExceeded}
	ErrSlowBody   = &Refusal{http.StatusRequestTimeout, "the body did not arrive in time", os.ErrDeadlineExceeded}
	ErrMemory     = &Refusal{http.StatusServiceUnavailable, "the server is short of memory", reactor.ErrMemoryLimit}
)

// ContentFields lists the headers that describe the content of a reply, and so are wrong for an error that takes its place.
var ContentFields = []string{
	"Cache-Control", "CDN-Cache-Control", "Surrogate-Control", "X-Accel-Expires", "Expires", "ETag", "Last-Modified",
	"Content-Type", "Content-Encoding", "Content-Disposition", "Content-Range", "Location",
}

// ForRefusal returns a copy of the headers that still hold when a reply that was half made gives way to a refusal.
func (s Fields) ForRefusal() Fields {
	kept := slices.Clone(s).Remove("Set-Cookie").Remove("Trailer")
	for _, name := range ContentFields {
		kept = kept.Remove(name)
	}
	return kept
}
