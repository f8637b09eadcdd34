package main

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/binary"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/websocket"
)

//go:embed page
var page embed.FS

// contentPolicy lets the page load and reach nothing but this server, and make no markup from a string.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// contentTypes stands in for package mime, which would read the system's files on the loop.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// socketConfig lets a line that is somewhat too long through, so that it can be told the limit.
var socketConfig = websocket.Config{MaxMessage: 16 * maxLine}

// A site serves the page, and keeps the lists of those who have it open up to date.
type site struct {
	hub      *hub
	browsers map[uint64]*browser // by member id
	departed departedReceipts
	outdated map[*room]bool // rooms that have changed since the last refresh
}

// newSite returns what makes the handler for each HTTP connection.
func (h *hub) newSite() func() reactor.Handler {
	s := &site{hub: h, browsers: map[uint64]*browser{}, outdated: map[*room]bool{}}
	h.changed = s.refreshSoon
	return http1.NewServer(h.loop, s.serve, &http1.Config{MaxBody: maxLine}).NewHandler
}

func (s *site) serve(w *http1.Response, r *http1.Request) {
	file := "page" + r.Path()
	switch file {
	case "page/ws":
		s.upgrade(w, r)
		return
	case "page/":
		file += "index.html"
	}
	body, err := page.ReadFile(file)
	switch {
	case err != nil:
		refuse(w, http.StatusNotFound)
	case r.Method() != http.MethodGet && r.Method() != http.MethodHead:
		w.SetHeader("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed)
	default:
		w.SetHeader("Content-Type", contentTypes[path.Ext(file)])
		w.SetHeader("Content-Security-Policy", contentPolicy)
		w.SetHeader("X-Content-Type-Options", "nosniff")
		w.SetHeader("Cache-Control", "no-cache")
		_, _ = w.Write(body)
	}
}

func refuse(w *http1.Response, status int) {
	w.SetStatus(status)
	_, _ = w.WriteString(http.StatusText(status) + "\n")
}

func (s *site) upgrade(w *http1.Response, r *http1.Request) {
	query, _ := url.ParseQuery(r.RawQuery()) // what is malformed counts as not given
	sent, _ := strconv.ParseUint(query.Get("sent"), 10, 64)
	b := &browser{
		site:         s,
		id:           idOf(cmp.Or(query.Get("token"), rand.Text())),
		receipts:     receipts{last: sent},
		wantName:     cmp.Or(query.Get("name"), query.Get("wish")),
		needsName:    query.Get("name") != "",
		wantRoom:     query.Get("room"),
		wantsAnswers: query.Has("answers"),
	}
	_ = websocket.Upgrade(w, r, b, &socketConfig) // which has told the client why, if it failed
}

// idOf gives a page the same id whenever it comes back, even to a server that has restarted.
// Everyone sees the id, so it must not give the token away.
func idOf(token string) uint64 {
	sum := sha256.Sum256([]byte(token))
	return binary.BigEndian.Uint64(sum[:])
}

// refreshSoon gathers changes, for longer the more browsers there are, so
// that a crowd coming in costs a few lists each and not one for each arrival.
func (s *site) refreshSoon(r *room) {
	if len(s.browsers) == 0 {
		return
	}
	if len(s.outdated) == 0 {
		s.hub.loop.SetTimeout(100*time.Millisecond+time.Duration(len(s.browsers))*time.Millisecond/2, s.refresh)
	}
	s.outdated[r] = true
}

func (s *site) refresh() {
	who := map[*room]websocket.Prepared{}
	rooms := viewOfRooms(s.hub)
	for _, b := range s.browsers {
		if r := b.member.room; s.outdated[r] {
			if _, made := who[r]; !made {
				who[r] = viewOfRoom(r)
			}
			b.push(who[r])
		}
		b.push(rooms)
	}
	clear(s.outdated)
}
