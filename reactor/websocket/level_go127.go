//go:build go1.27

package websocket

// contextLevel is the cheapest level at which flate looks back from one small message into the earlier ones.
// From Go 1.27 on, the lower levels forget their window at every flush of under 128 bytes.
const contextLevel = 7
