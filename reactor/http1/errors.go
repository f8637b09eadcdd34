package http1

import (
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
)

var (
	// ErrClientGone is given to [Response.OnAbort] when the connection has ended.
	// The connection's own error, if any, is wrapped with it.
	ErrClientGone = errors.New("http1: the client has gone")

	// ErrBodyRefused matches what [Response.OnAbort] is given when a streamed body
	// proves malformed, incomplete, too large or too slow. The text says which.
	ErrBodyRefused = errors.New("http1: the request's body was refused")

	// ErrNotUpgradable is returned by [Response.Upgrade] when the request did not
	// ask for that protocol, its body is unread, or a reply has already begun.
	ErrNotUpgradable = errors.New("http1: the request cannot be upgraded")

	errStalled = reactor.ErrWriteTimeout
	errCutOff  = errors.New("http1: the reply was cut off")
)

// A refusal is why a request is turned away. The client gets its status, with
// the reason as the body.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return "http1: " + r.reason }

func (r *refusal) Is(target error) bool {
	return target == os.ErrDeadlineExceeded && r.status == http.StatusRequestTimeout ||
		target == io.ErrUnexpectedEOF && r == errTruncated ||
		target == reactor.ErrMemoryLimit && r == errMemory
}

// A bodyRefusal is a refusal that is due to the request's body.
type bodyRefusal struct{ *refusal }

func (r bodyRefusal) Is(target error) bool { return target == ErrBodyRefused || r.refusal.Is(target) }

var statusOfKind = [...]int{
	httpwire.Malformed:          http.StatusBadRequest,
	httpwire.TargetTooLong:      http.StatusRequestURITooLong,
	httpwire.HeaderTooLarge:     http.StatusRequestHeaderFieldsTooLarge,
	httpwire.BodyTooLarge:       http.StatusRequestEntityTooLarge,
	httpwire.Unsupported:        http.StatusNotImplemented,
	httpwire.UnknownVersion:     http.StatusHTTPVersionNotSupported,
	httpwire.UnknownExpectation: http.StatusExpectationFailed,
}

// refusalOf gives a fault in a request its status.
func refusalOf(fault *httpwire.Error) *refusal {
	return &refusal{statusOfKind[fault.Kind], fault.Reason}
}

var (
	errTruncated  = &refusal{http.StatusBadRequest, "the connection ended in the middle of the request"}
	errSlowHeader = &refusal{http.StatusRequestTimeout, "the header did not arrive in time"}
	errSlowBody   = &refusal{http.StatusRequestTimeout, "the body did not arrive in time"}
	errInFlight   = &refusal{http.StatusTooManyRequests, "too many requests are in flight on this connection"}
	errMemory     = &refusal{http.StatusServiceUnavailable, "the server is short of memory"}
	errCrowded    = &refusal{http.StatusServiceUnavailable, "too many requests are waiting"}
	errNoTurn     = &refusal{http.StatusServiceUnavailable, "the request waited too long for its turn"}
	errHandler    = &refusal{http.StatusInternalServerError, "the handler failed"}
)
