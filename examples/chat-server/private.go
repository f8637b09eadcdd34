package main

import "fmt"

// maxUnconfirmed is the most memory that a member's letters may take.
const maxUnconfirmed = 8 << 20

// A letter is a private line that its recipient is not yet known to have.
// A link can be dead for a minute before anyone notices, so sending it proves nothing.
type letter struct {
	event *event
	mark  int64   // what the recipient's client confirms it by
	payer account // of the connection that it counts against
	// settle is called once, with whether the line is known to have arrived.
	settle func(arrived bool)
}

// A mailbox holds a member's letters, oldest first.
type mailbox struct {
	letters []letter
	size    int
}

// whisper has m speak to one member, of any server. If that may not have arrived, m is told.
func (h *hub) whisper(m, to *member, text string) {
	e := h.stamp(&event{Kind: private, From: m.name.shown, To: to.name.shown, FromID: m.id, ToID: to.id, Text: text})
	m.send(e)
	if to == m {
		return
	}
	payer := to
	if h.locals[to.id] != to {
		payer = m
		h.others.shareLine(e, to)
	}
	to.post(e, payer, func(arrived bool) {
		if !arrived {
			returned := refusalOf(fmt.Errorf("your line to %s may not have arrived: %s", e.To, e.Text))
			returned.ToID, returned.late = e.ToID, true
			m.send(h.stamp(returned))
		}
	})
}

// post sends m a private line, and keeps it until m confirms it or leaves. payer is a local member.
func (m *member) post(e *event, payer *member, settle func(arrived bool)) {
	if m.mailbox == nil {
		m.mailbox = new(mailbox)
	}
	m.send(e)
	l := letter{e, m.askReceipt(e), payer.account(), settle}
	l.payer.Charge(e.size())
	m.mailbox.letters = append(m.mailbox.letters, l)
	for m.mailbox.size += e.size(); m.mailbox.size > maxUnconfirmed; {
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
	for i := range m.mailbox.letters {
		l := &m.mailbox.letters[i]
		l.event.late = true
		m.send(l.event)
		l.mark, l.payer = m.askReceipt(l.event), m.account()
		l.payer.Charge(l.event.size())
	}
}

func (m *member) settleOldest(arrived bool) {
	box := m.mailbox
	oldest := box.letters[0]
	box.letters[0], box.letters = letter{}, box.letters[1:]
	if box.size -= oldest.event.size(); len(box.letters) == 0 {
		m.mailbox = nil
	}
	oldest.payer.Charge(-oldest.event.size())
	oldest.settle(arrived)
}
