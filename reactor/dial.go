package reactor

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/netaddr"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// attemptDelay is the head start that one address gets on the next, as RFC 8305 advises.
const attemptDelay = 250 * time.Millisecond

const errDialTimeout timeoutError = "i/o timeout"

// Dial connects to addr without blocking. network is "tcp", "tcp4", "tcp6" or "unix", and addr is as for
// [net.Dial]. A nil cfg means the defaults. h gets OnOpen, or else OnClose alone, with an error like those
// of package net. Until then writes are queued, and [Conn.Close] or [Conn.Abort] cancels the dial.
//
// A name is looked up on a goroutine of its own, apart from the pool of [Work]. Its addresses are tried
// 250 ms apart, IPv6 and IPv4 in turn, and the first that connects wins. With TLS, an empty ServerName
// is taken from addr, in a copy of the config.
func (l *Loop) Dial(network, addr string, h Handler, cfg *DialConfig) *Conn {
	l.check("Loop.Dial")
	config := orZero(cfg)
	o := &origin{loop: l, config: config.withDefaults(), network: network, dialed: true, survives: config.SurviveShutdown}
	if host, _, err := net.SplitHostPort(addr); err == nil && network != "unix" {
		o.host = netaddr.HostOrLocal(host)
	}
	c := o.newConn(orBaseHandler(h))
	d := &dial{conn: c, options: config.socketOptions(config.Control)}
	d.listed = l.dials.PushBack(d)
	c.more().dial, c.more().remote = d, netaddr.Given{Net: network, Text: addr}
	if o.config.TLS != nil {
		o.config.TLS = c.withServerName(o.config.TLS)
	}

	if err := cmp.Or(l.refusal(), checkNetwork(network), checkTLS(config.TLS, true)); err != nil {
		d.fail(err)
		l.settleIfClosed()
		return c
	}
	d.timeout = l.after(positiveOr(config.Timeout, defaultDialTimeout), d.checkTimeout)
	d.resolve(addr, cmp.Or(config.Resolver, net.DefaultResolver))
	return c
}

// A dial is the life of a Conn before it has a socket.
type dial struct {
	conn    *Conn
	options seam.SocketOptions
	listed  *list.Element // in Loop.dials; nil once it is over

	cancelLookup context.CancelFunc
	lookedUp     atomic.Bool // the addresses are on their way to the loop
	timeout      *Timer
	headStart    *Timer
	untried      []net.Addr
	attempts     []*attempt
	firstFailure error
}

// An attempt is a socket that is connecting to one address.
type attempt struct {
	dial *dial
	to   net.Addr
	fd   int
}

func (d *dial) fail(err error) { d.conn.abort(d.conn.openError(err)) }

// checkTimeout takes a last look at the attempts, which a busy loop may not have polled yet.
func (d *dial) checkTimeout() {
	for _, a := range slices.Clone(d.attempts) {
		if d.listed != nil {
			a.ready(0)
		}
	}
	if d.listed != nil && !d.lookedUp.Load() {
		d.fail(errDialTimeout)
	}
}

// excuseSince extends the dial's timeout by the time since due, during which its next step waited for the loop.
func (d *dial) excuseSince(due time.Duration) {
	if d.listed != nil {
		d.timeout.arm(d.timeout.entry.Deadline() - due)
	}
}

func (d *dial) try(addrs []net.Addr) {
	d.untried = addrs
	d.tryNext()
}

// tryNext starts an attempt on the next address that allows one, or fails if nothing is left to wait for.
func (d *dial) tryNext() {
	d.headStart.disarm()
	for len(d.untried) > 0 && d.listed != nil {
		to := d.untried[0]
		d.untried = d.untried[1:]
		if err := d.connect(to); err != nil {
			d.noteFailure(to, err)
			continue
		}
		if len(d.untried) > 0 && d.listed != nil {
			d.headStart = d.conn.loop.after(attemptDelay, func() {
				d.excuseSince(d.headStart.entry.Deadline())
				d.tryNext()
			})
		}
		return
	}
	if len(d.attempts) == 0 {
		d.conn.abort(d.firstFailure)
	}
}

func (d *dial) connect(to net.Addr) error {
	l := d.conn.loop
	fd, err := l.driver.Connect(to, &d.options)
	if err != nil {
		return err
	}
	a := &attempt{d, to, fd}
	if d.listed == nil { // Control has closed the connection
		err = net.ErrClosed
	} else {
		err = l.sources.Add(fd, a, poller.Write)
	}
	if err != nil {
		l.driver.CloseSocket(fd, false)
		return err
	}
	d.attempts = append(d.attempts, a)
	return nil
}

// noteFailure keeps the first error. That is of the preferred address, and so says most.
func (d *dial) noteFailure(to net.Addr, err error) {
	if d.firstFailure == nil {
		d.firstFailure = &net.OpError{Op: "dial", Net: d.conn.network, Addr: to, Err: err}
	}
}

func (a *attempt) ready(poller.Ready) {
	d, c, l := a.dial, a.dial.conn, a.dial.conn.loop
	err := l.driver.ConnectResult(a.fd)
	if errors.Is(err, syscall.EINPROGRESS) {
		return
	}
	d.attempts = slices.DeleteFunc(d.attempts, func(other *attempt) bool { return other == a })
	if err == nil {
		err = l.sources.SetInterest(a.fd, poller.Read)
	}
	if err != nil {
		a.close()
		d.noteFailure(a.to, err)
		d.tryNext()
		return
	}
	d.stop()
	c.extra.local, _ = l.driver.Addrs(a.fd)
	c.extra.remote = a.to
	c.attach(a.fd)
	c.begin()
}

func (a *attempt) close() {
	l := a.dial.conn.loop
	l.sources.Remove(a.fd)
	l.driver.CloseSocket(a.fd, false)
}

// stop frees whatever the dial still has. It accepts nil.
func (d *dial) stop() {
	if d == nil {
		return
	}
	d.conn.loop.dials.Remove(d.listed)
	d.listed, d.conn.extra.dial = nil, nil
	d.timeout.disarm()
	d.headStart.disarm()
	if d.cancelLookup != nil {
		d.cancelLookup()
	}
	for _, a := range d.attempts {
		a.close()
	}
	d.attempts = nil
}

// resolve finds the addresses to try: at once if addr is a literal, and otherwise off the loop.
func (d *dial) resolve(addr string, resolver *net.Resolver) {
	l, network := d.conn.loop, d.conn.network
	if network == "unix" {
		d.try([]net.Addr{&net.UnixAddr{Name: addr, Net: network}})
		return
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		d.resolved(host, nil, err)
		return
	}
	if literal, ok := netaddr.ParseLiteral(host, port); ok {
		d.resolved(host, literal, nil)
		return
	}
	var ctx context.Context
	ctx, d.cancelLookup = context.WithCancel(context.Background())
	l.spawn(func() {
		found, err := l.driver.Resolve(ctx, resolver, network, netaddr.HostOrLocal(host), port)
		at := l.now()
		d.lookedUp.Store(true)
		l.post(func() {
			d.lookedUp.Store(false)
			d.excuseSince(at)
			d.resolved(host, found, err)
		})
	})
}

func (d *dial) resolved(host string, found []netip.AddrPort, err error) {
	if d.listed == nil {
		return
	}
	addrs := netaddr.AlternateFamilies(d.conn.network, found)
	if err == nil && len(addrs) == 0 {
		err = &net.AddrError{Err: "no suitable address found", Addr: host}
	}
	if err != nil {
		d.conn.abort(&net.OpError{Op: "dial", Net: d.conn.network, Err: err})
		return
	}
	d.try(addrs)
}
