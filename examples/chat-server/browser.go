package main

import (
	"errors"
	"strconv"

	"github.com/evloop/evloop/reactor/websocket"
)

// A browser is a member on the page. It sends the lines that a terminal would, one to a message,
// and gets JSON: events, and the views below.
type browser struct {
	websocket.BaseHandler
	site   *site
	conn   *websocket.Conn
	member *member
	lag    lag
	shown  *room // the room whose recent lines it has

	id       uint64 // of its member
	receipts receipts

	// What the page asked for, so that it comes back to where it was.
	wantName, wantRoom string
	needsName          bool // else the name is only a wish, and a guest's name is no error
	wantsAnswers       bool
}

type (
	youView struct {
		Kind   string `json:"kind"`
		Name   string `json:"name"`
		Room   string `json:"room"`
		Member uint64 `json:"member,string"` // the id

		// Receipts come first on a connection: the numbers of the page's latest lines that were accepted.
		Receipts []uint64 `json:"receipts,omitempty"`

		// These come on entering the room. The ids let a page that was here before see what it has missed.
		Recent  []*event `json:"recent,omitempty"`
		Opened  int64    `json:"opened,omitempty"`
		Dropped int64    `json:"dropped,omitempty"`
	}
	whoView struct {
		Kind  string   `json:"kind"`
		Names []string `json:"names"`
		IDs   []string `json:"ids"` // in the same order
		Total int      `json:"total"`
	}
	roomsView struct {
		Kind  string    `json:"kind"`
		Rooms []listing `json:"rooms"`
		Total int       `json:"total"`
	}
	// An answerView follows whatever else a line caused. There is one for each line, even an empty one, in order.
	answerView struct {
		Kind     string `json:"kind"`
		Accepted bool   `json:"accepted"`
	}
)

// prepare frames v once, for any number of browsers.
func prepare[T *event | youView | whoView | roomsView | answerView](v T) websocket.Prepared {
	message, _ := websocket.Prepare(websocket.Text, marshal(v)) // JSON is UTF-8
	return message
}

func viewOfRoom(r *room) websocket.Prepared {
	listed := r.who()
	ids := make([]string, len(listed))
	for i, m := range listed {
		ids[i] = strconv.FormatUint(m.id, 10)
	}
	return prepare(whoView{"who", namesOf(listed), ids, len(r.members)})
}

func viewOfRooms(h *hub) websocket.Prepared {
	return prepare(roomsView{"rooms", h.listRooms(), len(h.rooms)})
}

var errReplaced = errors.New("the page has connected again")

func (b *browser) OnOpen(c *websocket.Conn) {
	b.conn, b.member = c, &member{client: b, id: b.id}
	b.receipts.accepted = b.site.departed.take(b.id)
	// A phone that changes networks is back before its old connection is known to be dead.
	if old := b.site.browsers[b.id]; old != nil {
		b.receipts.accepted = old.receipts.accepted
		old.conn.Abort(errReplaced)
		if old.member.room != nil {
			b.member, old.member = old.member, &member{client: old}
			b.member.client = b
		}
	}
	b.site.browsers[b.id] = b
	b.enter()
}

// enter gives the member the name and room that the page asked for, or says why not.
func (b *browser) enter() {
	h, m := b.site.hub, b.member
	n, nameErr := h.freeName(m, b.wantName)
	if nameErr != nil {
		n = h.guestName()
	}
	room, roomErr := h.joinable(m, b.wantRoom)
	if roomErr != nil {
		room = lobby
	}
	if m.room != nil {
		h.update(m, n, room)
		h.warnOfOutage(m)
		m.resendLetters()
	} else if !h.admit(m, n, room) {
		return
	}
	if nameErr != nil && b.needsName {
		b.send(refusalOf(nameErr))
	}
	if roomErr != nil && b.wantRoom != "" {
		b.send(refusalOf(roomErr))
	}
	b.push(viewOfRooms(h))
}

func (b *browser) OnMessage(c *websocket.Conn, _ websocket.Kind, line []byte) {
	accepted := b.site.hub.receive(b.member, c, line)
	b.receipts.note(accepted)
	if b.wantsAnswers {
		b.push(prepare(answerView{"answer", accepted}))
	}
}

// askReceipt sends a ping, which the browser answers once it has all that came before.
func (b *browser) askReceipt(e *event) (mark int64) {
	_ = b.conn.Ping(strconv.AppendInt(nil, e.ID, 10)) // if this fails, OnClose follows
	return e.ID
}

func (b *browser) OnPong(_ *websocket.Conn, payload []byte) {
	if mark, err := strconv.ParseInt(string(payload), 10, 64); err == nil {
		b.member.confirm(mark)
	}
}

func (b *browser) OnClose(_ *websocket.Conn, _ websocket.Status, err error) {
	if b.site.browsers[b.id] == b {
		delete(b.site.browsers, b.id)
		b.site.departed.keep(b.id, b.receipts.accepted)
	}
	b.site.hub.disconnected(b.member, err)
}

// push sends a view, all of which counts towards maxBehind.
func (b *browser) push(view websocket.Prepared) { b.write(view, maxQueued) }

func (b *browser) send(e *event) {
	if e.message == (websocket.Prepared{}) {
		e.message = prepare(e)
	}
	b.write(e.message, e.weight())
}

func (b *browser) write(message websocket.Prepared, counted int) {
	before := b.conn.Queued()
	_ = b.conn.SendPrepared(message) // if this fails, OnClose follows
	if b.lag.tooFar(before, b.conn.Queued(), counted) {
		b.conn.Abort(errBehind)
	}
}

// echo lets the page show its own lines where everyone else sees them.
func (b *browser) echo(e *event) { b.send(e) }

func (b *browser) account() account { return b.conn }

func (b *browser) placed() {
	r := b.member.room
	you := youView{Kind: "you", Name: b.member.name.shown, Room: r.name.shown, Member: b.id}
	if b.shown == nil {
		you.Receipts = b.receipts.accepted
	}
	if b.shown != r {
		b.shown = r
		you.Recent, you.Opened, you.Dropped = r.recent, r.opened, r.dropped
	}
	b.push(prepare(you))
	b.push(viewOfRoom(r))
}

// hangUp tells the page whether to reconnect by itself, which it does after any code but Normal.
func (b *browser) hangUp() {
	code := websocket.Normal
	if b.member.room == nil { // it was not let in
		code = websocket.TryAgainLater
	}
	_ = b.conn.Close(code, "")
}
