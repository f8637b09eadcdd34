package main

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"
)

const (
	// linesPerTurn is how much of a paste is handled at a time. Then the loop sends what has been
	// queued and serves the others, so a paste neither stalls them nor overflows their queues at once.
	linesPerTurn = 64
	// congestionPause is how long a paste waits before it checks again whether Redis has caught up.
	congestionPause = 5 * time.Millisecond
)

// receive acts on a line that m sent over conn. If it cannot, it tells m why and returns false.
func (h *hub) receive(m *member, conn reader, line []byte) bool {
	if m.room == nil {
		return false
	}
	if m.lines++; m.lines%linesPerTurn == 0 {
		conn.Yield()
		if h.others.congested() {
			conn.PauseRead()
			h.resume(conn)
		}
	}
	err := h.obey(m, line)
	if err != nil {
		m.send(refusalOf(err))
	}
	return err == nil
}

// resume reads conn again once the other servers have caught up.
func (h *hub) resume(conn reader) {
	if h.others.congested() {
		h.loop.SetTimeout(congestionPause, func() { h.resume(conn) })
		return
	}
	conn.ResumeRead()
}

func (h *hub) obey(m *member, line []byte) error {
	if len(line) > maxLine {
		return errTooLong
	}
	if !utf8.Valid(line) {
		return errNotUTF8
	}
	text := printable(string(line))
	trimmed := strings.TrimSpace(text)
	if trimmed == "" {
		return nil
	}
	if rest, slashed := strings.CutPrefix(trimmed, "/"); slashed {
		if !strings.HasPrefix(rest, "/") {
			return h.command(m, rest)
		}
		text = rest
	}
	if err := h.checkRate(m); err != nil {
		return err
	}
	h.say(m, said, text)
	return nil
}

func (h *hub) checkRate(m *member) error {
	perSecond := h.limits.rate
	if perSecond == 0 {
		return nil
	}
	if m.allowance == nil {
		m.allowance = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
	if !m.allowance.Allow() {
		return fmt.Errorf("too fast, so that line was not sent: the limit is %s a second", plural(perSecond, "line"))
	}
	return nil
}
