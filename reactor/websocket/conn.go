package websocket

import (
	"net"
	"time"

	"github.com/evloop/evloop/reactor"
)

// A Conn is one end of a WebSocket. Its methods belong to the loop's goroutine. None blocks, and none
// runs a callback. A Conn is never reused, so it is safe to keep after it has closed: it returns [net.ErrClosed].
type Conn struct {
	rc          *reactor.Conn // nil until OnOpen, and so for ever if a dial fails
	handler     Handler
	decoder     decoder
	keepAlive   keepAlive
	compression *compression // nil unless it was agreed
	pongs       *pongs       // nil until the peer pings
	ending      *ending      // nil while it is open
	charged     int          // what the loop's account has been told that we hold
	pauses      pauseReason
	busy        bool // the peer has sent more than pongs since the keep-alive's last check
}

// terms are what the handshake has fixed. Connections that have the same ones share them.
type terms struct {
	loop         *reactor.Loop
	subprotocol  string
	maxMessage   int
	keepAlive    time.Duration
	closeTimeout time.Duration
	client       bool // this end dialed
	compressed   bool
}

func newTerms(l *reactor.Loop, cfg *Config) terms {
	return terms{loop: l, maxMessage: cfg.maxMessage(), keepAlive: cfg.keepAlive(), closeTimeout: cfg.closeTimeout()}
}

// A pauseReason is a set of parties that want no more messages for now. The socket is paused while there is one.
type pauseReason uint8

const (
	byHandler pauseReason = 1 << iota
	forInflating
	forDeflating
)

// newReceiver takes a nil z unless compression was agreed.
func newReceiver(h Handler, t terms, z *compression) *receiver {
	if h == nil {
		h = BaseHandler{}
	}
	t.compressed = z != nil
	return &receiver{conn: Conn{handler: h, decoder: newDecoder(t), compression: z}}
}

func (c *Conn) terms() terms { return c.decoder.terms.Value() }

func (c *Conn) client() bool { return c.decoder.terms.Value().client }

// Loop returns the loop that the connection belongs to.
func (c *Conn) Loop() *reactor.Loop { return c.decoder.terms.Value().loop }

// LocalAddr returns this end's address, which is nil if [Dial] failed.
func (c *Conn) LocalAddr() net.Addr {
	if !c.opened("websocket.Conn.LocalAddr") {
		return nil
	}
	return c.rc.LocalAddr()
}

// RemoteAddr returns the peer's address, which is nil if [Dial] failed.
func (c *Conn) RemoteAddr() net.Addr {
	if !c.opened("websocket.Conn.RemoteAddr") {
		return nil
	}
	return c.rc.RemoteAddr()
}

// opened begins a method that needs the socket.
func (c *Conn) opened(method string) bool {
	c.Loop().CheckGoroutine(method)
	return c.rc != nil
}

// open begins a method that has no effect once either side has begun to close.
func (c *Conn) open(method string) bool {
	c.Loop().CheckGoroutine(method)
	return c.ending == nil
}

// Subprotocol returns the one of [Config.Subprotocols] that was agreed, or "".
func (c *Conn) Subprotocol() string { return c.terms().subprotocol }

// Queued returns how many bytes are waiting to go to the kernel.
func (c *Conn) Queued() int {
	if !c.opened("websocket.Conn.Queued") {
		return 0
	}
	return c.rc.Queued() + c.compression.backlogSize()
}

// Full reports whether the queue has reached the connection's HighWater since it was last empty, or a large
// message is being compressed. Messages are still accepted, but a producer should stop until OnDrain.
func (c *Conn) Full() bool {
	return c.opened("websocket.Conn.Full") && (c.rc.Full() || c.compression.backlogSize() > 0)
}

// PauseRead stops OnMessage until [Conn.ResumeRead], which slows the peer down once the kernel's buffers are full.
// Its pings and its Close frame wait too, and so does OnClose while there are messages to deliver.
func (c *Conn) PauseRead() {
	if c.open("websocket.Conn.PauseRead") {
		c.pause(byHandler)
	}
}

// ResumeRead undoes [Conn.PauseRead]. Messages that have arrived are delivered without waiting for more.
func (c *Conn) ResumeRead() {
	if c.open("websocket.Conn.ResumeRead") {
		c.resume(byHandler)
	}
}

func (c *Conn) pause(why pauseReason) {
	c.pauses |= why
	c.rc.PauseRead()
}

func (c *Conn) resume(why pauseReason) {
	if c.pauses == why {
		c.rc.ResumeRead()
	}
	c.pauses &^= why
}

// Yield puts off the next OnMessage until the loop's next turn. One read can hold thousands of messages,
// so call it when each is costly, as a broadcast is.
func (c *Conn) Yield() {
	if c.opened("websocket.Conn.Yield") {
		c.rc.Yield()
	}
}

// Charge counts memory that the handler keeps for this peer towards the loop's memory limit.
// A negative number gives it back. See [reactor.Conn.Charge].
func (c *Conn) Charge(bytes int) {
	if c.opened("websocket.Conn.Charge") {
		c.rc.Charge(bytes)
	}
}

// updateCharge tells the loop's account what the connection keeps between callbacks.
func (c *Conn) updateCharge() {
	if held := cap(c.decoder.held.bytes()) + c.compression.held(); held != c.charged {
		c.rc.Charge(held - c.charged)
		c.charged = held
	}
}
