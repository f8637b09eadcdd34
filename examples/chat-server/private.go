package main

import "fmt"

const (
	// maxUnconfirmed is the most bytes of letters that are kept for a member.
	maxUnconfirmed = 8 << 20
	// letterOverhead is about what a letter takes in memory beside its text.
	letterOverhead = 400
)

// A letter is a private line that its recipient is not yet known to have.
// A link can be dead for a minute before anyone notices, so sending it proves nothing.
type letter struct {
	event *event
	mark  int64 // what the recipient's client confirms it by
	// settle is called once, with whether the line is known to have arrived.
	settle func(arrived bool)
}

func (l letter) size() int { return letterOverhead + len(l.event.Text) }

// A mailbox holds a member's letters, oldest first.
type mailbox struct {
	letters []letter
	size    int
}

// whisper has m speak to one member, of any server. If that may not have arrived, m is told.
func (h *hub) whisper(m, to *member, text string) {
	e := h.stamp(&event{Kind: private, From: m.name.shown, To: to.name.shown, Text: text})
	m.send(e)
	if to == m {
		return
	}
	if h.locals[to.id] != to {
		h.others.shareLine(e, to)
	}
	to.post(e, func(arrived bool) {
		if !arrived {
			returned := refusalOf(fmt.Errorf("your line to %s may not have arrived: %s", e.To, e.Text))
			returned.late = true
			m.send(returned)
		}
	})
}

// post sends m a private line, and keeps it until m confirms it or leaves.
func (m *member) post(e *event, settle func(arrived bool)) {
	if m.mailbox == nil {
		m.mailbox = new(mailbox)
	}
	m.send(e)
	l := letter{e, m.askReceipt(e), settle}
	m.mailbox.letters = append(m.mailbox.letters, l)
	for m.mailbox.size += l.size(); m.mailbox.size > maxUnconfirmed; {
		m.settleOldest(false)
	}
}

// confirm says that m has the letters up to mark.
func (m *member) confirm(mark int64) {
	for m.mailbox != nil && m.mailbox.letters[0].mark <= mark {
		m.settleOldest(true)
	}
}

// returnLetters gives up on those that m has not confirmed.
func (m *member) returnLetters() {
	for m.mailbox != nil {
		m.settleOldest(false)
	}
}

// resendLetters gives a member that is back on another connection what the old one may have lost.
func (m *member) resendLetters() {
	if m.mailbox == nil {
		return
	}
	for i, l := range m.mailbox.letters {
		l.event.late = true
		m.send(l.event)
		m.mailbox.letters[i].mark = m.askReceipt(l.event)
	}
}

func (m *member) settleOldest(arrived bool) {
	box := m.mailbox
	oldest := box.letters[0]
	box.letters[0], box.letters = letter{}, box.letters[1:]
	if box.size -= oldest.size(); len(box.letters) == 0 {
		m.mailbox = nil
	}
	oldest.settle(arrived)
}
