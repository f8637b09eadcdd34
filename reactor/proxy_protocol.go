package reactor

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"

	"github.com/evloop/evloop/reactor/internal/buffer"
	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/proxyproto"
)

var errProxyHeaderLate error = timeoutError("it did not come within HandshakeTimeout")

// isBalancer reports whether a client has to begin with a PROXY header. The peer of a Unix socket is not valid.
func (ln *Listener) isBalancer(peer netip.AddrPort) bool {
	if len(ln.proxyFrom) == 0 {
		return false
	}
	ip := peer.Addr().Unmap().WithZone("")
	return !peer.IsValid() || slices.ContainsFunc(ln.proxyFrom, func(network netip.Prefix) bool { return network.Contains(ip) })
}

// A proxyHeader is the layer of a connection from a load balancer, until that has said who the client is.
// The connection then begins as any other does. Nothing is sent meanwhile.
type proxyHeader struct {
	conn    *Conn
	input   buffer.Input
	timeout *Timer
}

func (c *Conn) awaitProxyHeader() {
	p := &proxyHeader{conn: c}
	p.timeout = c.loop.after(c.config.HandshakeTimeout, p.checkTimeout)
	c.more().layer = p
	c.in.Pause(flow.Negotiating)
}

func (p *proxyHeader) listening() bool { return true }
func (p *proxyHeader) resume()         {}
func (p *proxyHeader) seal()           {}
func (p *proxyHeader) trailer() int    { return 0 }
func (p *proxyHeader) held() int       { return p.input.Cap() }

func (p *proxyHeader) hurry() {
	p.timeout.arm(min(silenceAtShutdown, p.timeout.entry.Deadline()-p.conn.loop.now()))
}

func (p *proxyHeader) stop() error {
	p.timeout.disarm()
	p.conn.in.Lift(flow.Negotiating)
	p.input.Discard(&p.conn.loop.account.Pool, p.input.Len())
	return nil
}

func (p *proxyHeader) receive(fresh []byte) {
	c := p.conn
	p.input.Append(&c.loop.account.Pool, fresh)
	header, size, err := proxyproto.Parse(p.input.Bytes())
	if err != nil {
		p.fail(err)
	}
	if size == 0 {
		return
	}
	rest := fresh[len(fresh)-(p.input.Len()-size):]
	_ = p.stop()
	c.extra.layer = nil
	if header.Source.IsValid() {
		c.extra.remote, c.extra.local = net.TCPAddrFromAddrPort(header.Source), net.TCPAddrFromAddrPort(header.Destination)
	}
	c.begin()
	if c.state == connecting && c.loop.shutdown.active {
		c.loop.shutdown.untold.Push(c) // so that the handshake too gets the shutdown's short wait
	}
	switch next := c.layer(); {
	case len(rest) == 0 || c.state >= closed:
	case next != nil:
		next.receive(rest)
	default:
		c.offer(rest)
	}
}

// receiveEOF does not complain of a client that sent nothing, as that is how balancers check that a port is open.
func (p *proxyHeader) receiveEOF() {
	if p.input.Len() > 0 {
		p.fail(io.ErrUnexpectedEOF)
		return
	}
	p.conn.finish(p.describe(io.ErrUnexpectedEOF), false)
}

func (p *proxyHeader) checkTimeout() {
	c := p.conn
	c.lastLook(2) // A header can be a little longer than a read.
	switch {
	case c.layer() != layer(p) || c.state >= closed:
	case c.loop.shutdown.active:
		c.finish(p.describe(ErrShutdown), false)
	default:
		p.fail(errProxyHeaderLate)
	}
}

// fail tells the error handler too, since the cause is a fault in the set-up, and few handlers log what OnClose is told.
func (p *proxyHeader) fail(cause error) {
	err := p.describe(cause)
	p.conn.abort(err)
	p.conn.loop.report(err)
}

func (p *proxyHeader) describe(cause error) error {
	return p.conn.opError("accept", fmt.Errorf("PROXY protocol header: %w", cause))
}
