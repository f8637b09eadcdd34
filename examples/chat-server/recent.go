package main

// What a room keeps for those who open the page.
const (
	maxRecentLines = 100
	maxRecentBytes = 32 << 10
)

// remember keeps e among r's recent lines. When all rooms' lines together have
// their share of memory, r's oldest make way, and at worst e itself.
func (h *hub) remember(r *room, e *event) {
	size := e.size()
	for len(r.recent) == maxRecentLines || r.recentBytes+len(e.Text) > maxRecentBytes && len(r.recent) > 0 {
		h.forgetOldest(r)
	}
	for h.limits.recent > 0 && h.recentSize+size > h.limits.recent || !h.loop.Charge(size) {
		if len(r.recent) == 0 {
			r.dropped = e.ID
			return
		}
		h.forgetOldest(r)
	}
	r.recent = append(r.recent, e)
	r.recentBytes += len(e.Text)
	h.recentSize += size
}

func (h *hub) forgetOldest(r *room) {
	oldest := r.recent[0]
	r.recent[0], r.recent = nil, r.recent[1:]
	r.dropped = oldest.ID
	r.recentBytes -= len(oldest.Text)
	h.recentSize -= oldest.size()
	h.loop.Charge(-oldest.size())
}

func (h *hub) forgetRecent(r *room) {
	for len(r.recent) > 0 {
		h.forgetOldest(r)
	}
}
