package reactor_test

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/socket"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

// A probe is a handler that records its events. Where it has no function, it does as BaseHandler does.
type probe struct {
	reactor.BaseHandler
	onOpen, onDrain, onEOF, onTimeout, onShutdown, onClose func(*reactor.Conn)
	onTakeOver, onBroken, onMemoryLimit, onEvict           func(*reactor.Conn)
	onData                                                 func(*reactor.Conn, []byte) int

	conn     *reactor.Conn
	events   []string // a run of OnData is one "data"
	consumed strings.Builder
	rest     string
	err      error
}

func echo() *probe {
	return &probe{onData: func(c *reactor.Conn, data []byte) int {
		_, _ = c.Write(data)
		return len(data)
	}}
}

func newEcho() reactor.Handler { return echo() }

func nothing(*reactor.Conn) {}

func consumeNothing(*reactor.Conn, []byte) int { return 0 }

func (p *probe) saw(event string) func() bool {
	return func() bool { return slices.Contains(p.events, event) }
}

func (p *probe) has(text string) func() bool {
	return func() bool { return p.consumed.Len() >= len(text) }
}

// note reports whether fn has dealt with the event.
func (p *probe) note(c *reactor.Conn, event string, fn func(*reactor.Conn)) bool {
	p.conn = c
	if event != "data" || len(p.events) == 0 || p.events[len(p.events)-1] != event {
		p.events = append(p.events, event)
	}
	if fn != nil {
		fn(c)
	}
	return fn != nil
}

func (p *probe) OnOpen(c *reactor.Conn)  { p.note(c, "open", p.onOpen) }
func (p *probe) OnDrain(c *reactor.Conn) { p.note(c, "drain", p.onDrain) }

func (p *probe) OnData(c *reactor.Conn, data []byte) int {
	p.note(c, "data", nil)
	n := p.BaseHandler.OnData(c, data)
	if p.onData != nil {
		n = p.onData(c, data)
	}
	p.consumed.Write(data[:max(min(n, len(data)), 0)])
	return n
}

func (p *probe) OnEOF(c *reactor.Conn, rest []byte) {
	p.rest = string(rest)
	if !p.note(c, "eof", p.onEOF) {
		p.BaseHandler.OnEOF(c, rest)
	}
}

func (p *probe) OnTimeout(c *reactor.Conn) {
	if !p.note(c, "timeout", p.onTimeout) {
		p.BaseHandler.OnTimeout(c)
	}
}

func (p *probe) OnShutdown(c *reactor.Conn) {
	if !p.note(c, "shutdown", p.onShutdown) {
		p.BaseHandler.OnShutdown(c)
	}
}

func (p *probe) OnBroken(c *reactor.Conn, _ error) { p.note(c, "broken", p.onBroken) }

func (p *probe) OnEvict(c *reactor.Conn) { p.note(c, "evict", p.onEvict) }

func (p *probe) OnTakeOver(c *reactor.Conn) {
	if p.onTakeOver != nil {
		p.note(c, "take over", p.onTakeOver)
	}
}

func (p *probe) OnMemoryLimit(c *reactor.Conn) {
	if !p.note(c, "memory", p.onMemoryLimit) {
		p.BaseHandler.OnMemoryLimit(c)
	}
}

func (p *probe) OnClose(c *reactor.Conn, err error) {
	p.err = err
	p.note(c, "close", p.onClose)
}

func (p *probe) write(t *testing.T, text string) {
	t.Helper()
	n, err := p.conn.WriteString(text)
	require.NoError(t, err)
	require.Equal(t, len(text), n)
}

var (
	descriptorOf = sockettest.Descriptor
	isOpen       = sockettest.IsOpen
	// awaitKernel blocks until the kernel has something to tell about fd, without turning the loop.
	awaitKernel = sockettest.AwaitReadable
)

// A spy counts the calls to the real kernel, and can spoil them.
type spy struct {
	seam.Driver
	polls, changes, recvs, sends, closes int
	lookUps, resets                      int

	acceptErrors []error // are returned first, one for each call
	sendErrors   []error
	addError     error
	pollError    error
	sendLimit    func() int
	cold         bool          // it finds no file in memory, as for one of another user
	disk         chan struct{} // if set, a worker that sends a file waits for it to close
}

func takeFirst(errs *[]error) (err error) {
	if len(*errs) > 0 {
		err, *errs = (*errs)[0], (*errs)[1:]
	}
	return err
}

func (s *spy) calls() int { return s.changes + s.recvs + s.sends + s.closes }

func (s *spy) Poll(events []poller.Event) (int, error) {
	if s.polls++; s.pollError != nil {
		return 0, s.pollError
	}
	return s.Driver.Poll(events)
}

func (s *spy) Wait(events []poller.Event, deadline time.Time) (int, error) {
	s.polls++
	return s.Driver.Wait(events, deadline)
}

func (s *spy) Add(fd int, t poller.Token, i poller.Interest) error {
	if s.changes++; s.addError != nil {
		return s.addError
	}
	return s.Driver.Add(fd, t, i)
}

func (s *spy) Modify(fd int, t poller.Token, i poller.Interest) error {
	s.changes++
	return s.Driver.Modify(fd, t, i)
}

func (s *spy) Accept(listener int, opts *seam.SocketOptions) (int, netip.AddrPort, error) {
	if err := takeFirst(&s.acceptErrors); err != nil {
		return -1, netip.AddrPort{}, err
	}
	return s.Driver.Accept(listener, opts)
}

func (s *spy) Recv(fd int, p []byte) (int, error) {
	s.recvs++
	return s.Driver.Recv(fd, p)
}

func (s *spy) Send(fd int, p []byte) (int, error) {
	s.sends++
	if err := takeFirst(&s.sendErrors); err != nil {
		return 0, err
	}
	if s.sendLimit != nil {
		p = p[:min(len(p), s.sendLimit())]
	}
	return s.Driver.Send(fd, p)
}

func (s *spy) SendBuffers(fd int, buffers [][]byte) (int, error) {
	if s.sendLimit != nil {
		return s.Send(fd, slices.Concat(buffers[:min(len(buffers), 3)]...))
	}
	s.sends++
	return s.Driver.SendBuffers(fd, buffers)
}

func (s *spy) CloseSocket(fd int, reset bool) {
	if s.closes++; reset {
		s.resets++
	}
	s.Driver.CloseSocket(fd, reset)
}

func (s *spy) Addrs(fd int) (local, remote net.Addr) {
	s.lookUps++
	return s.Driver.Addrs(fd)
}

func (s *spy) BulkDriver() seam.Bulk {
	if bulk := s.Driver.(*socket.Driver).BulkDriver(); bulk != nil {
		return bulkSpy{bulk, s}
	}
	return nil
}

type bulkSpy struct {
	seam.Bulk
	spy *spy
}

func (b bulkSpy) Cached(file syscall.RawConn, offset int64, n int) bool {
	return !b.spy.cold && b.Bulk.Cached(file, offset, n)
}

func (b bulkSpy) SendFileAside(fd int) (func(syscall.RawConn, int64, int) (int, error), func(), error) {
	send, free, err := b.Bulk.SendFileAside(fd)
	return func(file syscall.RawConn, offset int64, n int) (int, error) {
		if b.spy.disk != nil {
			<-b.spy.disk
		}
		return send(file, offset, n)
	}, free, err
}
