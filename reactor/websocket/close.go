package websocket

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
)

// serversTurn is the longest that a client waits for the server to close the socket first (RFC 6455, section 7.1.1).
const serversTurn = time.Second

// An ending is what a connection knows once either side has begun to close it.
type ending struct {
	status    Status // the peer's
	cause     error
	lastFrame bool // the peer's Close frame or its offence has come, so further input means nothing
	settled   bool // the handshake is complete and no message is queued, so the socket's fate is of no interest
}

func (c *Conn) end() *ending {
	if c.ending == nil {
		c.ending = &ending{status: Status{Code: Abnormal}}
		c.keepAlive.stop()
	}
	return c.ending
}

// Close sends a Close frame after what is queued, and ends the connection when the peer has answered
// or [Config.CloseTimeout] has passed. Messages that arrive meanwhile are discarded. OnClose gives the outcome.
//
// The reason is cut to the 123 bytes that fit, and [NoStatus] sends neither code nor reason. A code that
// may not be sent gives [ErrProtocol], and closes nothing. A second call returns [net.ErrClosed].
func (c *Conn) Close(code Code, reason string) error {
	switch {
	case !c.open("websocket.Conn.Close"):
		return net.ErrClosed
	case code != NoStatus && !code.allowedInFrame():
		return violation(fmt.Sprintf("close code %d is not allowed", code))
	}
	c.resume(byHandler)
	if err := c.sendClose(Status{code, reason}); err != nil {
		return err
	}
	c.awaitClose()
	return nil
}

// Abort closes the connection now, with no Close frame. Queued output is dropped, and OnClose gets
// cause, or [reactor.ErrAborted] if that is nil. On a connection that has closed it does nothing.
func (c *Conn) Abort(cause error) {
	if c.opened("websocket.Conn.Abort") {
		c.abort(cause)
	}
}

func (c *Conn) abort(cause error) {
	c.end()
	c.rc.Abort(cause)
}

// sendClose sends our Close frame, unless that is done.
func (c *Conn) sendClose(status Status) error {
	if c.ending != nil {
		return nil
	}
	c.end()
	c.sendBacklogAsItIs()
	c.rc.SetAutoPause(false) // input causes no more messages, and the answer must be heard
	c.markRequest()
	return c.writeFrame(opClose, status.payload())
}

func (c *Conn) answerClose(payload []byte) {
	status, err := parseStatus(payload)
	if err != nil {
		c.fail(err)
		return
	}
	settled := c.Queued() == 0
	_ = c.sendClose(status) // A failure reaches OnClose.
	c.ending.status, c.ending.settled = status, settled
	c.finish(nil)
}

// fail tells the peer why we read no further (RFC 6455, section 7.1.7).
func (c *Conn) fail(cause error) {
	code := TryAgainLater // the loop is short of something
	switch {
	case errors.Is(cause, ErrProtocol):
		code = ProtocolError
	case errors.Is(cause, ErrInvalidUTF8):
		code = InvalidData
	case errors.Is(cause, ErrTooLarge):
		code = TooLarge
	}
	_, reason, _ := strings.Cut(cause.Error(), ": ") // without the package's name
	_ = c.sendClose(Status{code, reason})            // cause came first.
	c.finish(cause)
}

// finish follows the last frame that we take from the peer.
func (c *Conn) finish(cause error) {
	e := c.end()
	e.cause, e.lastFrame = cmp.Or(e.cause, cause), true
	c.dropInput()
	switch {
	case errors.Is(cause, reactor.ErrMemoryLimit):
		c.hangUp(cause)
	case c.client():
		c.await(min(serversTurn, c.terms().closeTimeout), func() { c.hangUp(nil) })
	case errors.Is(cause, ErrTooLarge):
		c.keepAlive.stopWaiting()
		_ = c.rc.CloseAfterUpload() // It fails only if the connection is closing already.
	default:
		c.hangUp(nil)
	}
}

// hangUp closes the socket after what is queued. From here on the socket's CloseTimeout sees to it that it ends.
func (c *Conn) hangUp(cause error) {
	if e := c.end(); !e.lastFrame {
		e.cause = cmp.Or(e.cause, cause)
	}
	c.keepAlive.stopWaiting()
	c.sendBacklogAsItIs()
	_ = c.rc.Close() // It fails only if the connection is closing already.
}

// dropInput frees what is held of messages that will not be delivered.
func (c *Conn) dropInput() {
	c.decoder.held.release()
	if z := c.compression; z != nil {
		if in := z.inflation; in != nil && in.cancel != nil {
			in.cancel()
		}
		z.inflation, z.history, z.deflater = nil, nil, nil
		z.inflated.release()
	}
	c.updateCharge()
}
