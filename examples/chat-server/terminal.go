package main

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/frame"
)

// receiptCheck is how often a terminal with unconfirmed private lines is looked at.
const receiptCheck = 100 * time.Millisecond

// A terminal is a member who speaks the line protocol, as from nc or telnet.
type terminal struct {
	frame.BaseHandler
	hub     *hub
	conn    *reactor.Conn
	lag     lag
	written int64 // bytes of lines, ever
	crlf    bool  // the client has shown itself to be telnet, whose lines end that way

	awaitsReceipt bool // checkReceipts is due
	member        member
}

// newTerminal returns the handler for one connection.
func (h *hub) newTerminal() reactor.Handler {
	t := &terminal{hub: h}
	t.member.client, t.member.id = t, rand.Uint64()
	return &telnet{frame.Lines{Limit: maxLine}.Handler(t), t}
}

func (t *terminal) OnOpen(c *reactor.Conn) {
	t.conn = c
	t.hub.admit(&t.member, t.hub.guestName(), lobby)
}

var (
	requestLine  = regexp.MustCompile(`^[A-Z]+ /\S* HTTP/1\.[01]$`)
	errWrongPort = errors.New("this port is for nc and telnet: the page is at the address of -http")
)

func (t *terminal) OnMessage(c *reactor.Conn, line []byte) {
	// A browser at the wrong port would read its cookies out to the lobby.
	if t.member.lines == 0 && requestLine.Match(line) {
		t.hub.dismiss(&t.member, refusalOf(errWrongPort))
		return
	}
	t.hub.receive(&t.member, c, line)
}

func (t *terminal) OnFrameError(*reactor.Conn, error) {
	t.hub.dismiss(&t.member, refusalOf(errTooLong))
}

// OnEOF frees the name at once, though the connection may take a while to deliver the rest.
func (t *terminal) OnEOF(*reactor.Conn, []byte) {
	t.hangUp()
	t.hub.leave(&t.member)
}

func (t *terminal) OnClose(_ *reactor.Conn, err error) { t.hub.disconnected(&t.member, err) }

func (t *terminal) send(e *event) {
	line := e.asLine()
	if t.crlf {
		line = strings.TrimSuffix(line, "\n") + "\r\n"
	}
	before := t.conn.Queued()
	_, _ = t.conn.WriteString(line) // if this fails, OnClose follows
	t.written += int64(len(line))
	if t.lag.tooFar(before, t.conn.Queued(), e.weight()) {
		t.conn.Abort(errBehind)
	}
}

// askReceipt has only TCP to go by: a line has arrived once the terminal's machine has acknowledged it.
func (t *terminal) askReceipt(*event) (mark int64) {
	if !t.awaitsReceipt {
		t.awaitsReceipt = true
		t.hub.loop.SetTimeout(receiptCheck, t.checkReceipts)
	}
	return t.written
}

func (t *terminal) checkReceipts() {
	t.confirmDelivered()
	if t.awaitsReceipt = t.member.mailbox != nil; t.awaitsReceipt {
		t.hub.loop.SetTimeout(receiptCheck, t.checkReceipts)
	}
}

func (t *terminal) confirmDelivered() {
	if t.member.mailbox != nil && !t.conn.Closed() {
		t.member.confirm(t.written - int64(t.conn.Undelivered()))
	}
}

// echo does nothing, as a terminal shows what is typed by itself.
func (t *terminal) echo(*event) {}

func (t *terminal) account() account { return t.conn }

func (t *terminal) placed() {}

func (t *terminal) hangUp() {
	t.confirmDelivered()
	_ = t.conn.Close()
}
