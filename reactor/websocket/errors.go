package websocket

import "errors"

// These errors may arrive wrapped with the details, so test for them with [errors.Is].
var (
	// ErrHandshake means that [Upgrade] has refused the request, or that [Dial] did not get a valid answer.
	ErrHandshake = errors.New("websocket: handshake refused")
	// ErrProtocol means that a frame breaks the protocol's rules.
	ErrProtocol = errors.New("websocket: protocol error")
	// ErrInvalidUTF8 means that text, received or about to be sent, is not UTF-8.
	ErrInvalidUTF8 = errors.New("websocket: text is not valid UTF-8")
	// ErrTooLarge means that the peer's message is over [Config.MaxMessage].
	ErrTooLarge = errors.New("websocket: message too large")
	// ErrPongTimeout means that the peer did not answer the keep-alive.
	ErrPongTimeout = errors.New("websocket: the peer did not answer a ping")
	// ErrCloseTimeout means that the peer did not answer [Conn.Close].
	ErrCloseTimeout = errors.New("websocket: the peer did not answer the close")
)
