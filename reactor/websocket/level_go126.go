//go:build !go1.27

package websocket

// contextLevel is the cheapest level at which flate looks back from one small message into the earlier ones.
const contextLevel = 2
