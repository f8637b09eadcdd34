package main

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	// An empty room keeps its recent lines for a while, for someone who was alone and is reconnecting.
	vacancy   = time.Minute
	maxVacant = 100
)

var lobby = name{"lobby", "lobby"}

// openRoom returns the room of that name, which it makes if need be.
func (h *hub) openRoom(n name) *room {
	if r := h.rooms[n.key]; r != nil {
		return r
	}
	r := h.vacant[n.key]
	if r == nil {
		r = &room{name: n, opened: h.nextID()}
	} else {
		r.expiry.Stop()
		delete(h.vacant, n.key)
	}
	h.rooms[n.key] = r
	return r
}

func (h *hub) closeIfEmpty(r *room) {
	if len(r.members) > 0 || r.name == lobby {
		return
	}
	delete(h.rooms, r.name.key)
	if len(r.recent) == 0 || len(h.vacant) >= maxVacant {
		h.forgetRecent(r)
		return
	}
	h.vacant[r.name.key] = r
	r.expiry = h.loop.SetTimeout(vacancy, func() {
		delete(h.vacant, r.name.key)
		h.forgetRecent(r)
	})
}

// A listing is a room and its number of members.
type listing struct {
	Name string `json:"name"`
	Size int    `json:"size"`
}

// listRooms returns up to maxListed rooms, the fullest first. Thousands of rooms
// take a while to sort, so a list that is cut short is used again for a second.
func (h *hub) listRooms() []listing {
	if len(h.rooms) > maxListed && time.Since(h.listedAt) < time.Second {
		return h.listed
	}
	all := make([]listing, 0, len(h.rooms))
	for _, r := range h.rooms {
		all = append(all, listing{r.name.shown, len(r.members)})
	}
	slices.SortFunc(all, func(a, b listing) int { return cmp.Or(b.Size-a.Size, strings.Compare(a.Name, b.Name)) })
	if len(all) <= maxListed {
		return all
	}
	h.listed, h.listedAt = all[:maxListed], time.Now()
	return h.listed
}
