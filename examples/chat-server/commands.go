package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var help = []string{
	"/nick NAME      change your name",
	"/join ROOM      enter or open a room",
	"/who            list who is here",
	"/rooms          list the rooms",
	"/msg NAME TEXT  write to one member",
	"/me TEXT        say what you do",
	"/help           show this list",
	"/quit           leave",
	"//TEXT          say /TEXT, from a terminal",
	"any other line goes to everyone in your room",
}

// command obeys a line that started with a slash.
func (h *hub) command(m *member, line string) error {
	verb, rest := cutWord(line)
	verb = strings.ToLower(verb)
	if verb == "quit" {
		h.dismiss(m, noticef("bye"))
		return nil
	}
	if err := h.checkRate(m); err != nil {
		return err
	}
	switch verb {
	case "nick":
		return h.nick(m, rest)
	case "join":
		return h.join(m, rest)
	case "msg":
		return h.msg(m, rest)
	case "me":
		return h.me(m, rest)
	case "who":
		size := len(m.room.members)
		m.send(noticef("%s in #%s: %s", plural(size, "member"), m.room.name, list(namesOf(m.room.who()), size)))
	case "rooms":
		var rooms []string
		for _, r := range h.listRooms() {
			rooms = append(rooms, fmt.Sprintf("#%s (%d)", r.Name, r.Size))
		}
		m.send(noticef("%s: %s", plural(len(h.rooms), "room"), list(rooms, len(h.rooms))))
	case "help":
		for _, line := range help {
			m.send(noticef("%s", line))
		}
	default:
		return fmt.Errorf("unknown command %.32q: /help lists the commands", "/"+verb)
	}
	return nil
}

func (h *hub) nick(m *member, typed string) error {
	if typed == "" {
		return errors.New("usage: /nick NAME")
	}
	n, err := h.freeName(m, typed)
	if err != nil {
		return err
	}
	h.update(m, n, m.room.name)
	m.send(noticef("you are now %s", n))
	return nil
}

// freeName returns the name that was typed, if m may have it.
func (h *hub) freeName(m *member, typed string) (name, error) {
	n, err := parseName(typed)
	if holder := h.names[n.key]; holder != nil && holder != m {
		return name{}, fmt.Errorf("the name %s is taken", holder.name)
	}
	return n, err
}

func (h *hub) join(m *member, typed string) error {
	if typed == "" {
		return errors.New("usage: /join ROOM")
	}
	room, err := h.joinable(m, typed)
	if err != nil {
		return err
	}
	h.update(m, m.name, room)
	m.send(noticef("you are in #%s, which has %s", m.room.name, plural(len(m.room.members), "member")))
	return nil
}

// joinable returns the name of the room that was typed, if m may go there.
func (h *hub) joinable(m *member, typed string) (name, error) {
	room, err := parseRoomName(typed)
	freesOne := m.room != nil && len(m.room.members) == 1 && m.room.name != lobby
	if err == nil && h.rooms[room.key] == nil && len(h.rooms) >= h.limits.rooms && !freesOne {
		return name{}, fmt.Errorf("#%s cannot be opened: the limit is %s", room, plural(h.limits.rooms, "room"))
	}
	return room, err
}

func (h *hub) msg(m *member, rest string) error {
	typed, text := cutWord(rest)
	if text == "" {
		return errors.New("usage: /msg NAME TEXT")
	}
	to, err := h.recipient(typed)
	if err != nil {
		return err
	}
	h.whisper(m, to, text)
	return nil
}

var errRecipientLeft = errors.New("the member whom that line is for has left the chat")

// recipient finds a member by name, or by "#" and its id, which is how the page
// makes sure that a line never reaches someone who has taken the name over.
func (h *hub) recipient(typed string) (*member, error) {
	digits, marked := strings.CutPrefix(typed, "#")
	if id, err := strconv.ParseUint(digits, 10, 64); marked && err == nil {
		if to := cmp.Or(h.locals[id], h.others.find(id)); to != nil {
			return to, nil
		}
		return nil, errRecipientLeft
	}
	n, err := parseName(strings.TrimRight(strings.TrimLeft(typed, "@"), ":,")) // as in "@ada" and "ada:"
	if err != nil {
		return nil, err
	}
	if to := h.names[n.key]; to != nil {
		return to, nil
	}
	return nil, fmt.Errorf("nobody is called %s", n)
}

func (h *hub) me(m *member, text string) error {
	if text == "" {
		return errors.New("usage: /me TEXT")
	}
	h.say(m, acted, text)
	return nil
}

// list joins the first items of total.
func list(items []string, total int) string {
	joined := strings.Join(items, ", ")
	if total > len(items) {
		return fmt.Sprintf("%s and %d more", joined, total-len(items))
	}
	return joined
}
