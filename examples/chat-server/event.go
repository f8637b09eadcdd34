package main

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/evloop/evloop/reactor/websocket"
)

// A kind says who speaks in an event, and to whom.
type kind string

const (
	said    kind = "said"    // a member, to the room
	acted   kind = "acted"   // a member, to the room, with /me
	private kind = "private" // a member, to one other, with /msg
	notice  kind = "notice"  // the server
	refusal kind = "refusal" // the server, about a line that it could not act on
)

// An event is one line of the chat. However many members get it, it is formatted once.
type event struct {
	Kind kind   `json:"kind"`
	ID   int64  `json:"id,omitempty"`   // lets a browser that comes back skip what it has
	Time int64  `json:"time,omitempty"` // in Unix milliseconds
	Room string `json:"room,omitempty"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	Text string `json:"text"`

	// A private line says who its two members are, since names change hands.
	FromID uint64 `json:"fromId,omitempty,string"`
	ToID   uint64 `json:"toId,omitempty,string"`

	late    bool               // it comes in a burst, after a hold-up that was not its readers' fault
	line    string             // for terminals, made when the first needs it
	message websocket.Prepared // for browsers, likewise
}

func noticef(format string, args ...any) *event {
	return &event{Kind: notice, Text: fmt.Sprintf(format, args...)}
}

func refusalOf(err error) *event { return &event{Kind: refusal, Text: err.Error()} }

// size is about what the event takes in memory, with its text in each of three forms.
func (e *event) size() int { return 400 + 3*len(e.Text) }

// weight is what the event counts towards maxBehind: about its size as a line, whatever form it is sent in.
func (e *event) weight() int {
	if e.late {
		return 0
	}
	return len(e.From) + len(e.To) + len(e.Text) + len(": \n")
}

// marshal encodes v as JSON that goes into no HTML, so that a "<" stays one byte and not six.
func marshal[T *event | *packet | youView | whoView | roomsView | answerView](v T) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // these types always encode
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// asLine returns the event in the line protocol. No name holds a space or a colon, or starts
// with one of these marks, so no kind of line can be made to look like another.
func (e *event) asLine() string {
	if e.line != "" {
		return e.line
	}
	switch e.Kind {
	case said:
		e.line = e.From + ": " + e.Text + "\n"
	case acted:
		e.line = "~ " + e.From + " " + e.Text + "\n"
	case private:
		e.line = e.From + " (to " + e.To + "): " + e.Text + "\n"
	case notice:
		e.line = "* " + e.Text + "\n"
	case refusal:
		e.line = "! " + e.Text + "\n"
	}
	return e.line
}
