package reactor

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// ConnConfig holds a connection's limits and options. It is copied when it is used.
// A size or duration of zero or less means the default, unless the field says otherwise.
type ConnConfig struct {
	// HighWater is the queued output at which the connection becomes [Conn.Full]. The default is 64 KiB.
	HighWater int
	// MaxQueued is the most output that may be queued. A write past it fails,
	// and aborts the connection with [ErrQueueFull]. The default is 64 MiB.
	MaxQueued int
	// MaxUnconsumed is the most input that the handler may leave unconsumed.
	// Past it the connection is aborted with [ErrInputTooLarge], so a parser that wants
	// to explain itself checks sizes first. A handler that has paused may be over the limit by
	// one read, and gets no more until it has consumed some. The default is 4 MiB.
	MaxUnconsumed int
	// NoAutoPause keeps an accepted connection reading while it is Full. A dialed one
	// always does, since two peers that both waited for the other to read would wait for ever.
	// Even with auto-pause, a connection that stays Full is read once whenever its peer has taken all that was queued when
	// reading paused.
	NoAutoPause bool

	// IdleTimeout is the first setting of [Conn.SetIdleTimeout]. The default is none.
	IdleTimeout time.Duration
	// WriteTimeout is the first setting of [Conn.SetWriteTimeout]. The default is none.
	WriteTimeout time.Duration
	// CloseTimeout is how long the peer of a closing connection may take none of its output
	// before the connection is aborted with [ErrCloseTimeout]. The default is 30 s.
	CloseTimeout time.Duration

	// TLS, if set, secures the connection, as the server if it was accepted and as the client if it was
	// dialed. The handler sees plain bytes, and OnOpen follows the handshake. The config's callbacks run
	// off the loop, so they may block, and must not touch it. Only the Put of a ClientSessionCache may run
	// on the loop, and must be quick. Renegotiation is not supported.
	TLS *tls.Config
	// HandshakeTimeout ends a TLS handshake with [ErrHandshakeTimeout]. The default is 10 s.
	HandshakeTimeout time.Duration

	// KeepAlive is the silence before TCP probes the peer, and the time between probes.
	// The default is 15 s, and a negative value turns probes off.
	KeepAlive time.Duration
	// Nagle lets the kernel hold back small segments. By default TCP_NODELAY is set,
	// as the loop joins the writes of a turn itself.
	Nagle bool
	// ReadBuffer and WriteBuffer size the kernel's buffers. By default it tunes them itself.
	ReadBuffer, WriteBuffer int
}

// ListenConfig configures a [Listener] and the connections that it accepts.
type ListenConfig struct {
	ConnConfig

	// MaxConns is the most connections that may be open at once. A further client takes the place of an idle one
	// that allows it with [Conn.SetEvictable], and may wait a second or two for that. Otherwise it is closed without
	// a word, and counted in [Stats.Refused]. By default only the process's descriptors limit them.
	MaxConns int
	// SurplusWaits leaves further clients in the kernel's backlog, until there is room under MaxConns.
	SurplusWaits bool
	// ProxyFrom lists the networks of load balancers. Their connections must begin, within HandshakeTimeout and before
	// TLS, with a header of the PROXY protocol, version 1 or 2, which then gives [Conn.RemoteAddr] and [Conn.LocalAddr].
	// One that does not is closed, and the error handler is told. Other clients are served as usual.
	// On a Unix socket, any list stands for all clients.
	ProxyFrom []netip.Prefix
	// Control is called before the socket is bound, as in [net.ListenConfig].
	Control func(network, address string, c syscall.RawConn) error
}

// DialConfig configures [Loop.Dial].
type DialConfig struct {
	ConnConfig

	// Timeout bounds the name look-up and all attempts to connect together. The default is 30 s.
	Timeout time.Duration
	// Resolver looks names up, off the loop. The default is [net.DefaultResolver].
	Resolver *net.Resolver
	// Control is called, on the loop, before each attempt to connect, as in [net.Dialer].
	Control func(network, address string, c syscall.RawConn) error
	// SurviveShutdown lets the dial go on in a shutdown's grace. Otherwise it does only if something has been written.
	SurviveShutdown bool
}

// AdoptConfig configures [Loop.AdoptConn].
type AdoptConfig struct {
	ConnConfig

	// Dialed says that this end made the connection. It then takes the client's part in TLS,
	// and does not pause by itself.
	Dialed bool
}

const (
	defaultHighWater        = 64 << 10
	defaultMaxQueued        = 64 << 20
	defaultMaxUnconsumed    = 4 << 20
	defaultCloseTimeout     = 30 * time.Second
	defaultHandshakeTimeout = 10 * time.Second
	defaultKeepAlive        = 15 * time.Second
	defaultDialTimeout      = 30 * time.Second
)

// orZero gives a nil config the meaning of an empty one.
func orZero[C ListenConfig | DialConfig | AdoptConfig](cfg *C) (copied C) {
	if cfg != nil {
		copied = *cfg
	}
	return copied
}

func positiveOr[N int | time.Duration](value, fallback N) N { return cmp.Or(max(value, 0), fallback) }

func (c ConnConfig) withDefaults() ConnConfig {
	c.MaxQueued = positiveOr(c.MaxQueued, defaultMaxQueued)
	c.HighWater = min(positiveOr(c.HighWater, defaultHighWater), c.MaxQueued)
	c.MaxUnconsumed = positiveOr(c.MaxUnconsumed, defaultMaxUnconsumed)
	c.CloseTimeout = positiveOr(c.CloseTimeout, defaultCloseTimeout)
	c.HandshakeTimeout = positiveOr(c.HandshakeTimeout, defaultHandshakeTimeout)
	return c
}

type controlFunc = func(network, address string, c syscall.RawConn) error

func (c ConnConfig) socketOptions(control controlFunc) seam.SocketOptions {
	return seam.SocketOptions{
		NoDelay:     !c.Nagle,
		KeepAlive:   max(cmp.Or(c.KeepAlive, defaultKeepAlive), 0),
		ReadBuffer:  c.ReadBuffer,
		WriteBuffer: c.WriteBuffer,
		Control:     recovering(control),
	}
}

// recovering turns a panic into an error, so that the socket in the making is freed.
func recovering(control controlFunc) controlFunc {
	if control == nil {
		return nil
	}
	return func(network, address string, c syscall.RawConn) (err error) {
		defer func() {
			if recovered := recover(); recovered != nil {
				err = newPanicError(recovered)
			}
		}()
		return control(network, address, c)
	}
}

func checkNetwork(network string) error {
	switch network {
	case "tcp", "tcp4", "tcp6", "unix":
		return nil
	}
	return net.UnknownNetworkError(network)
}
