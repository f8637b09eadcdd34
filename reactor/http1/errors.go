package http1

import (
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

var (
	// ErrClientGone matches what [Response.OnAbort] is given when the client has left, or has cancelled its request.
	// The connection's own error, if any, is wrapped with it.
	ErrClientGone = stream.ErrClientGone

	// ErrBodyRefused matches what [Response.OnAbort] is given when a streamed body proves malformed, incomplete,
	// too large or too slow. The text says which.
	ErrBodyRefused = exchange.ErrBodyRefused

	// ErrNotUpgradable is returned by [Response.Upgrade] when the request did not ask for that protocol, its body is
	// unread, or a reply has already begun.
	ErrNotUpgradable = exchange.ErrNotUpgradable
)
