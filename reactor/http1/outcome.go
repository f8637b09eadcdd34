package http1

import "time"

// An Outcome is how an exchange ended. See [Config.OnDone] and [Response.OnDone].
type Outcome struct {
	// Status is that of the reply, or 0 if the client left before there was one.
	Status int
	// Bytes is how much body was sent, without its framing. What a failed connection still had queued does not count.
	Bytes int64
	// Start is when the request's first byte was read. A server that has neither Config.OnDone nor an inspector does
	// not look at the clock then, and Start is when Response.OnDone was first called.
	Start time.Time
	// Duration runs from Start until the connection had the whole reply and was no longer full, or until the
	// exchange failed.
	Duration time.Duration
	// Err is nil if the handler's reply went out whole, whatever its status.
	// Otherwise it is why the request was refused, or the reply failed or was cut off.
	Err error
	// Upstream names the server that a proxy last passed the request on to, and is otherwise empty.
	Upstream string
}
