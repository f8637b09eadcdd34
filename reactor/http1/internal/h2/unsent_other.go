//go:build !linux && !darwin

package h2

import "github.com/evloop/evloop/reactor"

// limitUnsent does nothing, as this system has no TCP_NOTSENT_LOWAT.
func limitUnsent(*reactor.Conn, int) {}
