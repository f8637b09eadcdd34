package reactor

import (
	"errors"
	"net"

	"github.com/evloop/evloop/reactor/internal/netconn"
)

// NetConn hands the connection to blocking code, such as a library that wants a [net.Conn]. The result
// starts with the input that the handler has not consumed; called in OnData, with what that call leaves.
// The handler gets no further event. Calling it again gives the same result.
//
// Any goroutine but the loop's may use the result, while the loop runs. It has deadlines and CloseWrite,
// and if the connection has TLS, the method ConnectionState of [tls.Conn]. Close is [Conn.Close], so it
// returns at once and loses no output.
//
// The loop still moves the bytes, so the connection counts in [Stats] and against [WithMemoryLimit], and
// its idle timeout stays. A shutdown waits, within its grace, for the blocking code to close it.
func (c *Conn) NetConn() net.Conn {
	c.loop.check("Conn.NetConn")
	if h, ok := c.Handler().(*netConnHandler); ok {
		return h.bridge.Conn()
	}
	_, secured := c.TLSState()
	bridge := netconn.New(c, netconn.Host{Post: c.loop.Post, Room: c.roomForBlockingWrites, TLS: secured || c.config.TLS != nil})
	if c.state == broken { // OnBroken may have passed
		bridge.Broke(c.extra.cause)
	}
	c.HandOver(&netConnHandler{bridge: bridge})
	c.SetAutoPause(false)                              // its reader and its writer may each depend on the other
	c.AfterClose(func() { bridge.Closed(nil, false) }) // counts only if OnClose had passed already
	return bridge.Conn()
}

// roomForBlockingWrites keeps the queue within MaxQueued, with half of what is left set aside for the overhead of TLS.
func (c *Conn) roomForBlockingWrites() int {
	if c.state != open || c.out.Full() { // a Close before OnOpen would drop what had been written
		return 0
	}
	return (c.config.MaxQueued-c.queued())/2 + 1
}

// A netConnHandler passes a connection's events on to the blocking code.
type netConnHandler struct {
	BaseHandler
	bridge *netconn.Bridge
}

func (h *netConnHandler) OnOpen(*Conn)                    { h.bridge.Opened() }
func (h *netConnHandler) OnData(_ *Conn, data []byte) int { return h.bridge.Received(data) }
func (h *netConnHandler) OnEOF(*Conn, []byte)             { h.bridge.InputEnded() }
func (h *netConnHandler) OnDrain(*Conn)                   { h.bridge.Drained() }
func (h *netConnHandler) OnBroken(_ *Conn, err error)     { h.bridge.Broke(err) }

func (h *netConnHandler) OnClose(_ *Conn, err error) {
	h.bridge.Closed(err, errors.Is(err, ErrMemoryLimit))
}

// OnShutdown leaves it to the blocking code to finish what is under way.
func (*netConnHandler) OnShutdown(*Conn) {}
