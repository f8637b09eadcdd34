package reactor

import "crypto/tls"

// A Handler receives the events of a connection, on the loop's goroutine. Embed [BaseHandler],
// and write the methods that you need. If one panics, that connection alone is aborted.
//
// Once the handler has closed or aborted the connection, OnClose is the only method that is still called.
// If the connection fails, the input that had arrived comes first.
type Handler interface {
	// OnOpen comes first, when the connection is ready, and after the handshake if it has TLS.
	OnOpen(c *Conn)
	// OnData offers input, and returns how much of it was consumed. The rest is offered again when more
	// has arrived, so consume every whole message now. data is valid only during the call,
	// in which the handler may overwrite the bytes that it consumes.
	OnData(c *Conn, data []byte) (consumed int)
	// OnDrain says that the output queue has emptied after it was Full.
	OnDrain(c *Conn)
	// OnEOF says that the peer has finished sending; it may still be reading. It comes
	// after OnData has seen all input, and not while reading is paused.
	// rest is what OnData left unconsumed, and is valid only during the call.
	OnEOF(c *Conn, rest []byte)
	// OnTimeout says that the idle timeout has passed. It comes again if the connection stays idle.
	OnTimeout(c *Conn)
	// OnShutdown says that the loop is shutting down. Finish what is under way, and close.
	OnShutdown(c *Conn)
	// OnClose comes exactly once and last, in the close phase, also if the connection never opened.
	// err is the first thing that went wrong, and is nil only if no output was dropped.
	OnClose(c *Conn, err error)

	// OnTakeOver comes first, instead of OnOpen, if [Conn.SetHandler] gave the handler an open connection.
	OnTakeOver(c *Conn)
	// OnBroken says that the connection has failed while reading is paused, with input left. Writes fail from
	// now on. OnClose follows when reading has resumed and that input is delivered, or when you close.
	// A handler that stays paused for [ConnConfig.CloseTimeout] after losing output gets OnTimeout.
	OnBroken(c *Conn, err error)
	// OnMemoryLimit says that the loop is over [WithMemoryLimit], and is dropping this connection. To tell the peer why,
	// write a short reply and close. Otherwise, or if over 4 KiB of output cannot be sent at once, the connection is
	// aborted after the call. Either way its input and charge are dropped, and OnClose gets [ErrMemoryLimit].
	OnMemoryLimit(c *Conn)
	// OnEvict says that the connection is about to be closed, to make room for a new client: see [Conn.SetEvictable].
	// The handler may write a short goodbye, which is sent before the orderly end.
	OnEvict(c *Conn)
	// ConfigureTLS returns the config for the handshake that [ConnConfig.TLS] asks for, such as a
	// copy that offers only the protocols which the handler speaks. It must not change config.
	ConfigureTLS(config *tls.Config) *tls.Config

	base()
}

// BaseHandler gives a [Handler] safe defaults, and lets the interface grow without breaking yours.
type BaseHandler struct{}

// OnOpen does nothing.
func (BaseHandler) OnOpen(c *Conn) {}

// OnData discards the input.
func (BaseHandler) OnData(c *Conn, data []byte) (consumed int) { return len(data) }

// OnDrain does nothing.
func (BaseHandler) OnDrain(c *Conn) {}

// OnEOF closes the connection, which still delivers what has been written.
func (BaseHandler) OnEOF(c *Conn, rest []byte) { _ = c.Close() }

// OnTimeout calls [Conn.CloseNow] with [ErrIdleTimeout]: the peer sees an orderly end, or a reset if output is left.
func (BaseHandler) OnTimeout(c *Conn) { c.CloseNow(ErrIdleTimeout) }

// OnShutdown closes the connection, which still delivers what has been written. See [Conn.Close] for input that is left.
func (BaseHandler) OnShutdown(c *Conn) { _ = c.Close() }

// OnClose does nothing.
func (BaseHandler) OnClose(c *Conn, err error) {}

// OnTakeOver does nothing.
func (BaseHandler) OnTakeOver(c *Conn) {}

// OnBroken does nothing, so the input that is left is delivered when reading resumes.
func (BaseHandler) OnBroken(c *Conn, err error) {}

// OnMemoryLimit aborts the connection.
func (BaseHandler) OnMemoryLimit(c *Conn) { c.Abort(ErrMemoryLimit) }

// OnEvict does nothing.
func (BaseHandler) OnEvict(c *Conn) {}

// ConfigureTLS returns config.
func (BaseHandler) ConfigureTLS(config *tls.Config) *tls.Config { return config }

func (BaseHandler) base() {}

func orBaseHandler(h Handler) Handler {
	if h == nil {
		return BaseHandler{}
	}
	return h
}
