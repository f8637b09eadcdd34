package reactor

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"syscall"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/crew"
	"github.com/evloop/evloop/reactor/internal/netaddr"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/sources"
)

const (
	// acceptsPerTurn keeps a flood of clients from starving the ones that are connected.
	acceptsPerTurn = 64
	// A listener that a busy loop has kept waiting for busyForAccepts or more may spend about as long on accepting.
	busyForAccepts = time.Millisecond
	acceptCost     = 10 * time.Microsecond
	// mostAccepts is the most at one go, and covers the usual backlog.
	mostAccepts = 4096

	firstAcceptDelay   = 5 * time.Millisecond
	longestAcceptDelay = 250 * time.Millisecond
	// acceptReportEvery bounds how often a listener that cannot accept says so.
	acceptReportEvery = 10 * time.Second
)

// A Listener accepts connections. Its methods belong to the loop's goroutine, except Addr.
type Listener struct {
	origin     origin
	options    seam.SocketOptions
	newHandler func() Handler
	addr       net.Addr
	fd         int // -1 once closed
	proxyFrom  []netip.Prefix
	maxConns   int
	conns      int
	waits      bool // at maxConns, clients wait in the backlog instead of being refused
	shared     bool // others may accept from the socket too
	unref      bool
	seat       *crew.Seat[*Listener] // set if the loops of a group share out this socket's clients
	eviction   eviction

	batch    int           // how many to try to accept in one turn
	lastTurn uint64        // in which it was ready
	lastBusy time.Duration // the loop's busy time at the end of its last batch

	retry      *Timer
	retryDelay time.Duration // zero unless the last accept failed
	nextReport time.Duration
}

// Listen accepts connections at addr, and gives each the handler that newHandler returns. network is "tcp",
// "tcp4", "tcp6" or "unix", and addr is as for [net.Listen]. A nil cfg means the defaults. The listener
// keeps the loop alive. A host name is looked up before Listen returns, so give a running loop an IP address.
//
// When the process runs out of descriptors, the listener tells the error handler, and retries by itself.
// The file of a Unix socket must not exist yet, and is removed when the listener closes.
func (l *Loop) Listen(network, addr string, newHandler func() Handler, cfg *ListenConfig) (*Listener, error) {
	l.check("Loop.Listen")
	mustBeFunc("Loop.Listen", newHandler == nil)
	ln, err := l.newListener(network, newHandler, orZero(cfg))
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Addr: netaddr.Given{Net: network, Text: addr}, Err: err}
	}
	ln.fd, ln.addr, err = l.driver.Listen(network, addr, &ln.options)
	if err != nil {
		return nil, err
	}
	return ln.start()
}

func (l *Loop) newListener(network string, newHandler func() Handler, cfg ListenConfig) (*Listener, error) {
	if err := cmp.Or(l.refusal(), checkNetwork(network), checkTLS(cfg.TLS, false)); err != nil {
		return nil, err
	}
	if l.shutdown.active {
		return nil, ErrShutdown
	}
	ln := &Listener{options: cfg.socketOptions(cfg.Control), newHandler: newHandler, maxConns: cfg.MaxConns}
	ln.waits, ln.lastBusy = cfg.SurplusWaits, l.busyTime()
	ln.proxyFrom = slices.Clone(cfg.ProxyFrom)
	ln.origin = origin{loop: l, config: cfg.withDefaults(), network: network, listener: ln}
	return ln, nil
}

func (ln *Listener) start() (*Listener, error) {
	l := ln.origin.loop
	if err := l.sources.Add(ln.fd, ln, poller.Read); err != nil {
		l.driver.CloseListener(ln.fd)
		return nil, ln.opError("listen", err)
	}
	ln.count(1)
	return ln, nil
}

// Addr returns the address that is listened on, with the real port if 0 was asked for.
func (ln *Listener) Addr() net.Addr { return ln.addr }

// Close stops accepting, and leaves the accepted connections open. A second call returns [net.ErrClosed].
func (ln *Listener) Close() error {
	l := ln.origin.loop
	l.check("Listener.Close")
	if ln.fd < 0 {
		return ln.opError("close", net.ErrClosed)
	}
	ln.retry.disarm()
	ln.eviction.retry.disarm()
	ln.eviction.found = nil
	l.sources.Remove(ln.fd)
	l.driver.CloseListener(ln.fd)
	ln.fd = -1
	ln.count(-1)
	return nil
}

// Ref undoes [Listener.Unref].
func (ln *Listener) Ref() { ln.setUnref("Listener.Ref", false) }

// Unref keeps the listener from holding the loop alive. Its connections still do.
func (ln *Listener) Unref() { ln.setUnref("Listener.Unref", true) }

func (ln *Listener) setUnref(method string, unref bool) {
	ln.origin.loop.check(method)
	if ln.fd >= 0 {
		ln.origin.loop.referenced.listeners += change(!ln.unref, !unref)
	}
	ln.unref = unref
}

func (ln *Listener) count(delta int) {
	l := ln.origin.loop
	l.stats.listeners.Add(int64(delta))
	if !ln.unref {
		l.referenced.listeners += delta
	}
}

func (l *Loop) closeListeners() {
	for ln := range sources.Of[*Listener](&l.sources) {
		_ = ln.Close() // one that is in the table is open
	}
}

func (ln *Listener) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: ln.origin.network, Addr: ln.addr, Err: err}
}

// ready accepts a batch. An accept that finds nobody costs the kernel half as much as one that
// succeeds, so the batch is one client, and doubles only while a backlog lasts from turn to turn.
// On a busy loop it grows with the time that the others have had, however many turns that was.
func (ln *Listener) ready(poller.Ready) {
	l := ln.origin.loop
	if ln.backingOff() {
		return // a hang-up is reported even without interest
	}
	turn := l.stats.iterations.Load()
	if turn != ln.lastTurn+1 {
		ln.batch = 0
	}
	ln.batch, ln.lastTurn = min(max(2*ln.batch, 1), acceptsPerTurn), turn
	ln.eviction.inDemand = ln.eviction.lastTurn != 0 && turn == ln.eviction.lastTurn+1
	most := ln.batch
	if waited := l.busyTime() - ln.lastBusy; waited >= busyForAccepts {
		most = int(min(waited/acceptCost, mostAccepts))
	}
	accepted := ln.accept(most)
	if accepted < most {
		ln.batch = accepted / 4
	}
	ln.lastBusy = l.busyTime()
}

func (ln *Listener) accept(most int) (accepted int) {
	for ; accepted < most && ln.fd >= 0 && !ln.backingOff(); accepted++ {
		err := ln.acceptOne(true)
		if errors.Is(err, errNoRoom) {
			err = ln.acceptSurplus(accepted == 0)
		}
		switch {
		case err == nil:
		case errors.Is(err, errNoRoom):
			ln.stopWatching()
			return accepted
		case errors.Is(err, syscall.EAGAIN):
			return accepted
		case accepted == 0 && errors.Is(err, syscall.EMFILE):
			freed := ln.evictOne()
			if !freed && ln.fd >= 0 {
				ln.backOff(err)
			}
		case !isClientsFault(err):
			ln.backOff(err)
		}
	}
	return accepted
}

var errNoRoom = errors.New("clients wait until a connection closes")

// acceptOne takes one client. If there is no room it returns errNoRoom or, unless mayWait, refuses the client.
func (ln *Listener) acceptOne(mayWait bool) error {
	switch {
	case ln.seat != nil:
		return ln.acceptAndDeal(mayWait)
	case mayWait && ln.atMaxConns():
		return errNoRoom
	}
	fd, peer, err := ln.origin.loop.driver.Accept(ln.fd, &ln.options)
	switch {
	case err != nil:
	case ln.atMaxConns():
		ln.refuse(fd)
	default:
		ln.admit(fd, peer)
	}
	return err
}

// closeAfterBacklog accepts the waiting clients, which closing the socket would reset, and then closes it. If they
// must wait for room it stays open. The clients of a shared socket are left to its other holders.
func (ln *Listener) closeAfterBacklog() (closed bool) {
	if !ln.shared {
		ln.retry.disarm()
		ln.accept(16 * mostAccepts)
		if ln.fd >= 0 && ln.seat == nil && ln.waitingForRoom() {
			return false
		}
	}
	_ = ln.Close() // newHandler may have closed it
	return true
}

func (ln *Listener) backingOff() bool { return ln.retry != nil && ln.retry.entry.Queued() }

func (ln *Listener) atMaxConns() bool { return ln.maxConns > 0 && ln.conns >= ln.maxConns }

func (ln *Listener) waitingForRoom() bool { return ln.waits && ln.atMaxConns() }

// left follows the close of one of the listener's connections.
func (ln *Listener) left() {
	if ln.seat != nil {
		ln.freeSeat()
	} else if ln.atMaxConns() {
		ln.watchAgain()
	}
	ln.conns--
}

func (ln *Listener) stopWatching() {
	l := ln.origin.loop
	l.report(l.sources.SetInterest(ln.fd, 0))
}

func (ln *Listener) watchAgain() {
	if ln.fd >= 0 && !ln.backingOff() {
		_ = ln.origin.loop.sources.SetInterest(ln.fd, poller.Read) // it is registered, so this cannot fail
	}
}

// isClientsFault reports whether an error of accept concerns one connection, and not the listener.
func isClientsFault(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ECONNABORTED, syscall.ECONNRESET, syscall.EINTR, syscall.EPROTO, syscall.ENOPROTOOPT,
		syscall.ENETDOWN, syscall.ENETUNREACH, syscall.EHOSTDOWN, syscall.EHOSTUNREACH, syscall.ETIMEDOUT:
		return true
	}
	return false
}

// backOff stops listening for a while, since the backlog stays readable and would make the loop spin.
func (ln *Listener) backOff(err error) {
	l := ln.origin.loop
	first := ln.retryDelay == 0
	ln.retryDelay = min(max(2*ln.retryDelay, firstAcceptDelay), longestAcceptDelay)
	ln.stopWatching()
	ln.batch = 0
	ln.retry = l.after(ln.retryDelay, func() { l.report(l.sources.SetInterest(ln.fd, poller.Read)) })
	if now := l.now(); first && now >= ln.nextReport {
		ln.nextReport = now + acceptReportEvery
		l.report(ln.opError("accept", os.NewSyscallError("accept", err)))
		l.runTicks()
	}
}

func (ln *Listener) refuse(fd int) {
	ln.origin.loop.stats.refused.Add(1)
	ln.origin.loop.driver.CloseSocket(fd, false)
}

func (ln *Listener) admit(fd int, peer netip.AddrPort) (admitted bool) {
	l := ln.origin.loop
	if err := l.sources.Add(fd, nil, poller.Read); err != nil {
		l.driver.CloseSocket(fd, true)
		if ln.fd >= 0 { // a client may have been dealt to a listener that has closed
			ln.backOff(err)
		}
		return false
	}
	ln.retryDelay = 0
	ln.conns++
	c := ln.origin.newConn(BaseHandler{})
	c.attach(fd)
	c.setPeer(peer)
	if l.shutdown.active {
		l.shutdown.untold.Push(c)
	}
	c.call(seam.NewHandler, seam.Unqueued, reflect.ValueOf(ln.newHandler), func() {
		h := ln.newHandler()
		if h == nil {
			panic("reactor: the newHandler of a listener returned nil")
		}
		c.handler = h
	})
	l.runTicks()
	switch {
	case c.state != connecting:
	case ln.isBalancer(peer):
		c.awaitProxyHeader()
	default:
		c.begin()
	}
	return true
}
