// Package stream is the seam under HTTP. Below it is a wire, HTTP/1 or HTTP/2, which turns a connection's bytes into
// streams. Above it is a server's exchange or a client's call, which knows no wire format.
//
// This file has what both roles share. server.go and client.go add what only one of them needs. Everything here
// belongs to the loop's goroutine.
package stream

import (
	"math"
	"os"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// Never stands for a timeout that is turned off.
const Never = time.Duration(math.MaxInt64)

// A Stream is one request and its reply, seen from either end. No method blocks, and none runs user code.
//
// A wire keeps no body that it has no room for: it takes what it can, and the rest waits with the sender.
// After Reset or [Receiver.OnClose], every method but Release does nothing.
type Stream interface {
	// Ready reports whether a head can be sent now: the stream has its turn, and the connection has room.
	// If it returns false, OnReady follows.
	Ready() bool
	// Full reports whether the peer is behind, so that more body should wait. If it returns true, OnReady follows.
	Full() bool

	// SendHead sends a head, and as much of body as there is room for. The stream must be Ready.
	// If end is set and all of body is taken, the message is complete. So a small message is this one call.
	// A server may send 1xx heads before the final one.
	SendHead(h *message.Head, body []byte, end bool) (taken int)
	// Send sends as much of p as there is room for. If that is not all, OnReady follows.
	// If end is set and all of p is taken, the message is complete. p may be empty.
	//
	// An error means that the stream has failed, and that OnClose follows if it has not come already.
	Send(p []byte, end bool) (taken int, err error)
	// SendString is Send for bytes that never change, which the connection may keep without copying them.
	SendString(s string, end bool) (taken int, err error)
	// SendTrailers completes the message with trailers. A wire whose framing has no place for them leaves them out.
	SendTrailers(trailers message.Fields)

	// Reset ends the stream so that the peer can tell that it is incomplete. HTTP/1 has to close the connection for
	// that, and HTTP/2 sends RST_STREAM. The receiver is told nothing more, not even OnClose.
	Reset(cause error)

	// SetReading says whether OnBody and OnEnd may be called. At first they may. Meanwhile the peer is held back:
	// HTTP/1 stops reading the connection, and HTTP/2 withholds the stream's window. What has waited is delivered
	// later, never inside this call.
	SetReading(on bool)

	// Hold says what the receiver keeps in memory for this stream, in place of what it said before. memory is all of
	// it, and goes on the connection's account. waiting is the part that is waiting to be sent. Hold returns how many
	// bytes wait in all the streams that share this one's allowance.
	Hold(memory, waiting int) (allWaiting int)

	// Release says that the receiver has finished with the stream, whose memory can then be used again. It is called
	// once, after Reset or OnClose. Until then the stream counts against its connection's limit of streams.
	Release()
}

// A Sole is a Stream that has its connection to itself while it sends, as in HTTP/1.
type Sole interface {
	// SendFile sends a range of a file as body, by [reactor.Conn.SendFile]. n must not be 0.
	SendFile(f *os.File, offset, n int64, done func(error)) error
	// Detach ends HTTP on the connection, after what has been sent, and calls take with it. OnClose follows.
	// sentAhead is the start of a status line that the wire has already written for the next head, and is usually empty.
	Detach(take func(c *reactor.Conn, sentAhead string))
}

// A Receiver is told what arrives on a stream. The bytes that it is given are valid only during the call.
// It may call any method of any stream.
type Receiver interface {
	// These come only from the connection's own events, never inside a method of a Stream, so they may run user code.

	// OnHead gives the message's head. If end is set it has no body, and neither OnBody nor OnEnd follows.
	// A client may be given 1xx heads before the final one.
	OnHead(h *message.Head, end bool)
	// OnBody gives a piece of the body.
	OnBody(piece []byte)
	// OnEnd gives the last piece of the body, which may be empty, and the trailers, if any.
	OnEnd(piece []byte, trailers message.Fields)
	// OnCaughtUp says that the message is not complete, and that the wire has nothing more to give for now.
	OnCaughtUp()

	// OnReady says that the stream may have room again. It can come inside a method of another stream of the
	// connection, so it must not run user code.
	OnReady()
	// OnClose comes once, and last. err is nil if the stream did all that it should have: see [Served] and [Link].
	OnClose(err error)
}
