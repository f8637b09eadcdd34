package websocket

// A Handler receives the events of a connection, on the loop's goroutine. Embed [BaseHandler],
// and write the methods that you need. If one panics, that connection alone is aborted.
//
// Once either side has begun to close, OnClose is the only method that is still called.
type Handler interface {
	// OnOpen comes first, after the callback that called [Upgrade] has returned, or when [Dial] has succeeded.
	OnOpen(c *Conn)
	// OnMessage gets a whole message, which is valid UTF-8 if kind is [Text].
	// msg is valid only during the call: the next message of the same connection may overwrite it.
	OnMessage(c *Conn, kind Kind, msg []byte)
	// OnPong gets the payload of each pong, which is empty if it answers the keep-alive.
	OnPong(c *Conn, payload []byte)
	// OnDrain says that the output queue has emptied after it was Full.
	OnDrain(c *Conn)
	// OnShutdown says that the loop is shutting down. Finish what is under way, and close.
	OnShutdown(c *Conn)
	// OnBroken says that the peer has gone while [Conn.PauseRead] was holding back input. Nothing more can be
	// sent. Call [Conn.ResumeRead] to get the remaining messages, or [Conn.Abort] to drop them. OnClose follows.
	OnBroken(c *Conn, err error)
	// OnClose comes exactly once, and last: after OnOpen, or alone if Dial fails. status is what the peer's Close frame
	// said, and has the code [Abnormal] if none came. err is nil after a closing handshake,
	// whatever its code, and otherwise the first thing that went wrong.
	OnClose(c *Conn, status Status, err error)

	base()
}

// BaseHandler gives a [Handler] safe defaults, and lets the interface grow without breaking yours.
type BaseHandler struct{}

// OnOpen does nothing.
func (BaseHandler) OnOpen(c *Conn) {}

// OnMessage discards the message.
func (BaseHandler) OnMessage(c *Conn, kind Kind, msg []byte) {}

// OnPong does nothing.
func (BaseHandler) OnPong(c *Conn, payload []byte) {}

// OnDrain does nothing.
func (BaseHandler) OnDrain(c *Conn) {}

// OnShutdown closes the connection with [GoingAway], which still delivers what has been sent.
func (BaseHandler) OnShutdown(c *Conn) {
	reason := "the server is shutting down"
	if c.client() {
		reason = "the client is shutting down"
	}
	_ = c.Close(GoingAway, reason)
}

// OnBroken does nothing, so that the messages which have arrived are still delivered.
func (BaseHandler) OnBroken(c *Conn, err error) {}

// OnClose does nothing.
func (BaseHandler) OnClose(c *Conn, status Status, err error) {}

func (BaseHandler) base() {}
