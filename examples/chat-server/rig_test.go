package main

import (
	"bufio"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

var roomy = limits{members: 1000, rooms: 1000}

// A server is a chat on virtual time.
type server struct {
	t                   *testing.T
	hub                 *hub
	terminals, browsers net.Addr
	stopped             chan struct{}
	reports             chan error // what the loop has logged; a test must take them all
}

// withServer runs test in a bubble, with a server that is alone.
func withServer(t *testing.T, lim limits, test func(*testing.T, *server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t, lim)
		s.start(func() {})
		test(t, s)
	})
}

func newServer(t *testing.T, lim limits) *server {
	s := &server{t: t, stopped: make(chan struct{}), reports: make(chan error, 100)}
	t.Cleanup(func() {
		if len(s.reports) > 0 {
			t.Error(<-s.reports)
		}
	})
	s.hub = newHub(reactortest.New(t, reactor.WithErrorHandler(func(err error) { s.reports <- err })), lim)
	// The clock moves only when all goroutines are blocked, so readers catch up in every turn, however they are scheduled.
	s.hub.loop.OnPrepare(func() { time.Sleep(time.Nanosecond) })
	var err error
	s.terminals, s.browsers, err = s.hub.listen("127.0.0.1:0", "127.0.0.1:0")
	require.NoError(t, err)
	return s
}

func (s *server) start(afterRun func()) {
	go func() {
		defer close(s.stopped)
		_ = s.hub.loop.Run(s.t.Context()) // which cuts off those whom a test left unread
		afterRun()
	}()
	s.t.Cleanup(func() { <-s.stopped })
}

// settle lets all that is under way finish, on virtual time.
func settle() { time.Sleep(time.Millisecond) }

// A person is a client that reads all the time, until it is disconnected.
type person struct {
	t    *testing.T
	conn *reactortest.Conn

	mu    sync.Mutex
	lines []string
	end   error
}

func (s *server) dial(addr net.Addr) *person {
	conn, err := reactortest.Dial(s.t, "tcp", addr.String())
	require.NoError(s.t, err)
	return &person{t: s.t, conn: conn}
}

// listen collects what next returns.
func (p *person) listen(next func() (string, error)) {
	go func() {
		for err := error(nil); err == nil; {
			var line string
			line, err = next()
			p.mu.Lock()
			if p.end = err; err == nil {
				p.lines = append(p.lines, line)
			}
			p.mu.Unlock()
		}
	}()
}

// connect returns a terminal that has yet to say anything.
func (s *server) connect() *person {
	p := s.dial(s.terminals)
	input := bufio.NewReader(p.conn)
	p.listen(func() (string, error) {
		line, err := input.ReadString('\n')
		return strings.TrimSuffix(line, "\n"), err
	})
	return p
}

// enter returns a terminal of that name in that room, with nothing left to read.
func (s *server) enter(name, room string) *person {
	s.t.Helper()
	p := s.connect()
	p.say("/join "+room, "/nick "+name)
	require.Contains(s.t, p.heard(), "* you are now "+name)
	return p
}

// pair returns fox and wren, who are in #den with nothing left to read.
func (s *server) pair() (fox, wren *person) {
	fox, wren = s.enter("fox", "den"), s.enter("wren", "den")
	fox.heard()
	return fox, wren
}

func (p *person) write(text string) {
	p.t.Helper()
	_, err := io.WriteString(p.conn, text)
	require.NoError(p.t, err)
	settle()
}

func (p *person) say(lines ...string) { p.write(strings.Join(lines, "\n") + "\n") }

// heard returns the lines since it was last called.
func (p *person) heard() (lines []string) {
	settle()
	p.mu.Lock()
	defer p.mu.Unlock()
	lines, p.lines = p.lines, nil
	return lines
}

// talk is heard without the notices.
func (p *person) talk() (lines []string) {
	for _, line := range p.heard() {
		if !strings.HasPrefix(line, "* ") {
			lines = append(lines, line)
		}
	}
	return lines
}

// hears checks that exactly these lines have come.
func (p *person) hears(lines ...string) {
	p.t.Helper()
	assert.Equal(p.t, lines, p.heard())
}

// ask returns the one line that answers line.
func (p *person) ask(line string) string {
	p.t.Helper()
	p.heard()
	p.say(line)
	answer := p.heard()
	require.Len(p.t, answer, 1, "the answer to %q", line)
	return answer[0]
}

// ended returns why reading has stopped, or nil.
func (p *person) ended() error {
	settle()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.end
}
