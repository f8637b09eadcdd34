package websocket

import (
	"math"
	"time"
)

// Config holds what [Upgrade] accepts or [Dial] asks for, and the limits of the connection.
// A zero limit takes its default, and a negative value turns the limit off.
type Config struct {
	// Subprotocols are those that this end speaks, the best first. A server chooses the first that
	// the client offers too, in the same letter case. If there is none the connection
	// opens without one, and [Conn.Subprotocol] is empty.
	Subprotocols []string

	// AllowOrigin reports whether a page from another origin may connect. It gets the origin in lower
	// case, such as "https://app.example". By default all are refused with 403, because any site could
	// otherwise act with its visitor's cookies.
	//
	// The server's own pages, and clients that send no Origin, are always let in.
	AllowOrigin func(origin string) bool

	// Compress uses permessage-deflate (RFC 7692) if the peer supports it. Each message is compressed on its
	// own and the peer is asked to do the same, so an idle connection needs no extra memory. A client keeps
	// 32 KiB if its server insists on context takeover.
	//
	// A message is sent uncompressed if it is under 32 bytes, or if compressing it alone would not shrink it.
	// If the peer's window is under 32 KiB, a message longer than that window is only Huffman-coded.
	//
	// Large messages are handled by [reactor.Work]. One over 64 KiB is compressed there: the connection is Full
	// meanwhile and later messages wait, unless Close sends them all uncompressed. One of 128 KiB or more,
	// or over 32 KiB on the wire, is inflated there, and the connection is not read meanwhile.
	Compress bool
	// ContextTakeover, with Compress, lets a message refer to earlier ones. A stream of small, similar
	// messages shrinks much more, but a connection holds 1 MiB once it has sent one, and 32 KiB for the peer's.
	ContextTakeover bool

	// MaxMessage bounds a received message, with all its fragments, in bytes. The default is 16 MiB.
	// A frame that would pass it closes the connection with [TooLarge], before its payload is read.
	// So does a compressed message, as soon as inflating it passes the limit, or 16,384 final blocks.
	MaxMessage int

	// KeepAlive is how often the connection is checked. A peer that has sent nothing but pongs since
	// the last check is pinged. If it is still silent at the next check, it is dropped with [ErrPongTimeout].
	// It gets more time while it is receiving earlier output, while [Conn.PauseRead] is in force, and
	// while the loop is stalled. The default of 25 s is short enough for proxies, which often give up after 60 s.
	KeepAlive time.Duration

	// CloseTimeout is how long the peer has to answer [Conn.Close]. The connection then closes with
	// [ErrCloseTimeout], though it still delivers its output. The default is 3 s, to fit
	// in the loop's grace, and it is renewed while the peer is receiving earlier output.
	CloseTimeout time.Duration
}

// never stands for a timeout that is turned off.
const never = time.Duration(math.MaxInt64)

func (c *Config) maxMessage() int { return limit(c.MaxMessage, 16<<20, math.MaxInt) }

func (c *Config) keepAlive() time.Duration { return limit(c.KeepAlive, 25*time.Second, never) }

func (c *Config) closeTimeout() time.Duration { return limit(c.CloseTimeout, 3*time.Second, never) }

func limit[T int | time.Duration](set, standard, off T) T {
	switch {
	case set == 0:
		return standard
	case set < 0:
		return off
	}
	return set
}
