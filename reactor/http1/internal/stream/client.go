package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/evloop/evloop/reactor"
)

// What a client's stream closes with. A wire may wrap them, to add detail.
var (
	// ErrUnprocessed means that the server is known not to have acted on the request, so it can be sent again.
	ErrUnprocessed = errors.New("http1: the server did not process the request")
	// ErrNoReply means that the stream or its connection was lost before any of a reply had arrived.
	ErrNoReply = fmt.Errorf("http1: the connection ended with no reply: %w", io.ErrUnexpectedEOF)
	// ErrCutShort means that it was lost after that.
	ErrCutShort = fmt.Errorf("http1: the reply was cut short: %w", io.ErrUnexpectedEOF)
	// ErrBadReply means that a reply was malformed, ambiguous, or past a limit.
	ErrBadReply = errors.New("http1: bad reply")
	// ErrSilent means that the server kept the stream waiting for [Client.Timeout].
	ErrSilent error = silenceError{}
)

// silenceError is a timeout in the way that package net's are, which url.Error passes on.
type silenceError struct{}

func (silenceError) Error() string   { return "http1: the server was silent for too long" }
func (silenceError) Timeout() bool   { return true }
func (silenceError) Temporary() bool { return true }

func (silenceError) Is(target error) bool {
	return target == os.ErrDeadlineExceeded || target == context.DeadlineExceeded
}

// A Client has the limits that the wires of one client enforce. Every limit is positive.
type Client struct {
	MaxHeader int
	// Timeout is how long a server may neither take any of a request nor send any of its reply. It does not run
	// while the receiver keeps the server waiting, by not reading or by not sending, nor for a gRPC call
	// over HTTP/2.
	Timeout time.Duration
	// IdleTimeout closes a link that has had no stream for this long.
	IdleTimeout time.Duration
}

// A Link is an open connection in the client's role. It keeps the loop alive only while it has a stream, and closes
// by itself when it is idle in a shutdown.
//
// A wire makes one inside the connection's OnOpen, and tells the pool nothing until it has returned it. The pool
// then opens a stream at once.
//
// A link's stream closes with nil right after the reply's end, even if the request is incomplete. What had arrived
// is delivered before an error, so the error waits for SetReading. OnClose comes only from the connection's own
// events, and so may run user code.
type Link interface {
	// Conn returns the connection.
	Conn() *reactor.Conn
	// Room returns how many more streams the link can carry now. A link that can be shared has room for one until
	// it knows the server's limit. Then it calls OnRoom, whether or not it has gained any.
	Room() int
	// Open begins a stream, whose head must be sent at once: it is Ready. There must be Room.
	Open(r Receiver) Stream
	// Retire has the link take no more streams, and close in order when it has none.
	Retire()
}

// A Switcher is a client's Stream that can give up its connection, as in HTTP/1.
type Switcher interface {
	// Switch is for use in the OnHead of a 101 reply. It ends HTTP on the connection, and returns that, paused and
	// with no handler. As after Reset, the receiver is told nothing more.
	Switch() *reactor.Conn
}

// A Sponsored is a [Receiver] that may be working for the client of another connection, as a proxy's does.
type Sponsored interface {
	// Sponsor returns that connection, or nil. What a shared link keeps for the receiver goes on its account, so that
	// a shortage of memory sheds the client that has stalled, and not the link with everybody's streams.
	Sponsor() *reactor.Conn
}

// A Pool is told of changes in its links. Its methods may come inside a method of a link or a stream, so they
// open no stream. They may call Retire.
type Pool interface {
	// OnRoom says that a link has gained room, as when a stream is released. idle says that it has no stream.
	OnRoom(l Link, idle bool)
	// OnGone says, once, that a link will take no more streams, also after Retire. Those that it has may go on.
	// If they end with it, OnGone comes before their OnClose.
	OnGone(l Link)
}

// EndedByUs reports whether a connection's error says nothing about the server. A link gives such an error to its
// streams as it is.
func EndedByUs(err error) bool {
	var panicked *reactor.PanicError
	return errors.Is(err, reactor.ErrShutdown) || errors.Is(err, reactor.ErrClosed) ||
		errors.Is(err, reactor.ErrQueueFull) || errors.Is(err, reactor.ErrMemoryLimit) || errors.As(err, &panicked)
}
