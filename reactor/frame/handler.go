package frame

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const defaultLimit = 1 << 20

// ErrTooLarge means that a message is longer than its format's limit. It arrives wrapped.
var ErrTooLarge = errors.New("frame: message too large")

// A Handler receives messages in place of OnData, which is never called, and the other events of
// a [reactor.Handler] as usual. Embed [BaseHandler]. All methods run on the loop's goroutine.
type Handler interface {
	reactor.Handler

	// OnMessage gets one message without its line ending or prefix. msg is a copy, which the handler may keep.
	OnMessage(c *reactor.Conn, msg []byte)
	// OnFrameError says that the input can be read no further: err matches [ErrTooLarge], or
	// [io.ErrUnexpectedEOF] if it ended inside a prefixed message. The connection is closed when
	// the call returns, which delivers any explanation that was written.
	OnFrameError(c *reactor.Conn, err error)
}

// BaseHandler gives a [Handler] every method but OnMessage.
type BaseHandler struct{ reactor.BaseHandler }

// OnFrameError aborts the connection, so that OnClose gets err.
func (BaseHandler) OnFrameError(c *reactor.Conn, err error) { c.Abort(err) }

// A splitter finds the messages of one connection.
type splitter interface {
	// split returns the first message in data and the bytes that it takes up, which is 0 if it is not whole yet.
	// It may rely on being given the same bytes again, with more behind them.
	split(data []byte) (msg []byte, size int, err error)
	// last returns the message that the bytes left at the end of the input amount to.
	last(rest []byte) (msg []byte, err error)
}

// framer turns a Handler into a reactor.Handler.
type framer struct {
	Handler
	splitter splitter
}

func (f *framer) OnData(c *reactor.Conn, data []byte) (consumed int) {
	for owner := c.Handler(); consumed < len(data) && c.Reading() && isHandler(c, owner); {
		msg, size, err := f.splitter.split(data[consumed:])
		if err != nil {
			f.fail(c, err)
			return len(data)
		}
		if size == 0 {
			break
		}
		consumed += size
		f.deliver(c, msg)
	}
	return consumed
}

// isHandler reports whether owner, which is the framer or something around it, still has the connection.
func isHandler(c *reactor.Conn, owner reactor.Handler) bool {
	if kind := reflect.TypeOf(owner); !kind.Comparable() {
		return reflect.TypeOf(c.Handler()) == kind
	}
	return c.Handler() == owner
}

func (f *framer) OnEOF(c *reactor.Conn, rest []byte) {
	if len(rest) == 0 {
		f.Handler.OnEOF(c, nil)
		return
	}
	msg, err := f.splitter.last(rest)
	if err != nil {
		f.fail(c, err)
		return
	}
	seam.DeferEOF(c)
	f.deliver(c, msg)
}

// deliver copies msg, which lies in memory that the loop will reuse for other connections.
func (f *framer) deliver(c *reactor.Conn, msg []byte) {
	reactor.AttributeRequest(c.Loop(), f.Handler)
	f.OnMessage(c, bytes.Clone(msg))
}

func (f *framer) fail(c *reactor.Conn, err error) {
	f.OnFrameError(c, err)
	_ = c.Close() // the handler may have done so
}

func limitOrDefault(limit int) int {
	if limit <= 0 {
		return defaultLimit
	}
	return limit
}

func tooLarge(limit int) error { return fmt.Errorf("%w (the limit is %d bytes)", ErrTooLarge, limit) }
