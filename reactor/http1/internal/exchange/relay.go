package exchange

import "net"

// This file has the two ways to end a reply that only a proxy needs, to pass on exactly what its upstream did.

// EndWithHead completes a draft that has no body, and states no length for it. In HTTP/2 that is one HEADERS frame.
func (x *Exchange) EndWithHead() {
	x.commit()
	x.End()
}

// PassReset is HangUp for an upstream's reset of an HTTP/2 stream. The client's stream is reset with the same code,
// where that means the same. It must not be called from a handler.
func (x *Exchange) PassReset(cause error) {
	x.NoteCause(cause)
	x.dismissOwner(net.ErrClosed)
	x.cut()
	x.stream.Reset(cause)
	x.retire(ErrCutOff)
}
