package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A tab does on the wire what the page does. Its lines are JSON.
type tab struct {
	*person
	unread []string
}

// view has the fields of all that a browser is sent.
type view struct {
	event
	Name     string
	Recent   []event
	Names    []string
	IDs      []string
	Receipts []uint64
	Rooms    []listing
	Total    int

	Opened, Dropped int64
	Accepted        bool
}

const handshake = "Upgrade: websocket\r\nConnection: Upgrade\r\n" +
	"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"

func (s *server) request(line, headers string) (*person, *bufio.Reader, *http.Response) {
	p := s.dial(s.browsers)
	p.write(line + " HTTP/1.1\r\nHost: chat.test\r\n" + headers + "\r\n")
	input := bufio.NewReader(p.conn)
	reply, err := http.ReadResponse(input, nil)
	require.NoError(s.t, err)
	return p, input, reply
}

func (s *server) open(query string) *tab {
	p, input := s.openDead(query)
	p.listen(func() (string, error) { return readText(input, p.conn) })
	return &tab{person: p}
}

// openDead returns a page whose link dies as soon as it is in: it reads and answers nothing.
func (s *server) openDead(query string) (*person, *bufio.Reader) {
	p, input, reply := s.request("GET /ws?"+query, handshake)
	defer reply.Body.Close()
	require.Equal(s.t, http.StatusSwitchingProtocols, reply.StatusCode)
	return p, input
}

// readText reads a message of under 64 KiB. It answers pings, and gives a Close frame as an error.
func readText(input *bufio.Reader, output io.Writer) (string, error) {
	var head [2]byte
	if _, err := io.ReadFull(input, head[:]); err != nil {
		return "", err
	}
	size := uint16(head[1])
	if size == 126 {
		_ = binary.Read(input, binary.BigEndian, &size) // the next read fails too
	}
	payload := make([]byte, size)
	_, err := io.ReadFull(input, payload)
	switch {
	case err == nil && head[0] == 0x88:
		return "", fmt.Errorf("closed with %d", binary.BigEndian.Uint16(payload))
	case err == nil && head[0] == 0x89:
		_, _ = output.Write(append([]byte{0x8a, 0x80 | head[1], 0, 0, 0, 0}, payload...)) // the next read fails too
		return readText(input, output)
	}
	return string(payload), err
}

func (b *tab) send(text string) {
	header := []byte{0x81, 0x80 | byte(len(text))}
	if len(text) > 125 {
		header = binary.BigEndian.AppendUint16([]byte{0x81, 0x80 | 126}, uint16(len(text)))
	}
	b.write(string(header) + "\x00\x00\x00\x00" + text)
}

// next skips to the next message of a kind.
func (b *tab) next(k kind) (v view) {
	b.t.Helper()
	for b.unread = append(b.unread, b.heard()...); v.Kind != k; b.unread = b.unread[1:] {
		require.NotEmpty(b.t, b.unread, "no %s came", k)
		v = view{}
		require.NoError(b.t, json.Unmarshal([]byte(b.unread[0]), &v))
	}
	return v
}

func TestBrowserAndTerminalShareARoom(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		fox, otter := s.enter("fox", "den"), s.open("name=otter&room=DEN")
		you := otter.next("you")
		assert.Equal(t, []string{"otter", "den"}, []string{you.Name, you.Room})
		assert.Equal(t, []string{"fox", "otter"}, otter.next("who").Names)
		assert.Equal(t, []listing{{"den", 2}, {"lobby", 0}}, otter.next("rooms").Rooms)

		otter.send("two\n* lines")
		fox.hears("* otter joined #den", "otter: two * lines")
		own := otter.next(said)
		assert.Equal(t, "otter: two * lines\n", own.asLine())
		fox.say("<b>hi</b>")
		reply := otter.next(said)
		assert.InDelta(t, time.Now().UnixMilli(), reply.Time, 5)
		assert.Equal(t, event{Kind: said, ID: own.ID + 1, Time: reply.Time, Room: "den", From: "fox", Text: "<b>hi</b>"}, reply.event)

		otter.send(strings.Repeat("x", maxLine+1))
		assert.Equal(t, errTooLong.Error(), otter.next(refusal).Text)
		otter.send("/quit")
		assert.EqualError(t, otter.ended(), "closed with 1000")
		fox.hears("* otter left #den")
	})
}

func TestEveryLineOfAPageGetsOneAnswer(t *testing.T) {
	withServer(t, limits{members: 9, rooms: 9, rate: 3}, func(t *testing.T, s *server) {
		otter := s.open("answers=1")
		for _, c := range []struct {
			line     string
			accepted bool
		}{
			{"hello", true}, {"", true}, {"\u200f", true}, {"/usr/bin/go", false},
			{strings.Repeat("x", maxLine+1), false}, {"/who", true}, {"too fast", false},
		} {
			otter.send(c.line)
			assert.Equal(t, c.accepted, otter.next("answer").Accepted, c.line)
			assert.Empty(t, otter.unread)
		}

		unasked := s.open("")
		unasked.heard()
		unasked.send("")
		unasked.hears()
	})
}

func TestCrowdCostsABrowserOneRefresh(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		otter := s.open("")
		otter.heard()
		for range 20 {
			s.connect()
		}
		time.Sleep(time.Second)
		assert.Equal(t, 21, otter.next("who").Total)
		assert.Equal(t, []listing{{"lobby", 21}}, otter.next("rooms").Rooms)
		assert.Empty(t, otter.unread)
	})
}

func TestRecentLinesAreBounded(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		fox := s.enter("fox", "den")
		for i := range 150 {
			fox.say(fmt.Sprint(i))
		}
		you := s.open("room=den").next("you")
		recent := you.Recent
		assert.Equal(t, recent[0].ID-1, you.Dropped)
		require.Len(t, recent, 100)
		assert.Equal(t, []string{"50", "149"}, []string{recent[0].Text, recent[99].Text})
		for range 20 {
			fox.say(strings.Repeat("x", maxLine))
		}
		assert.Len(t, s.open("room=den").next("you").Recent, 8)
	})
}

func TestRecentLinesOfAllRoomsShareALimit(t *testing.T) {
	size := (&event{Text: "0"}).size()
	withServer(t, limits{members: 9, rooms: 9, recent: 3 * size}, func(t *testing.T, s *server) {
		fox, wren := s.enter("fox", "den"), s.enter("wren", "attic")
		fox.say("1", "2", "3", "4")
		wren.say("5")
		assert.EqualValues(t, 3*size, s.hub.loop.Stats().Held)
		attic := s.open("room=attic").next("you")
		assert.Empty(t, attic.Recent)
		assert.NotZero(t, attic.Dropped)

		fox.say("/quit")
		time.Sleep(2 * vacancy)
		assert.Zero(t, s.hub.loop.Stats().Held)
		wren.say("6")
		assert.Len(t, s.open("room=attic").next("you").Recent, 1)
	})
}

func TestEmptyRoomKeepsItsLinesForAMinute(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		s.enter("fox", "den").say("hello", "/quit")
		var opened int64
		for _, wait := range []time.Duration{59 * time.Second, 59 * time.Second} {
			time.Sleep(wait)
			otter := s.open("room=den")
			you := otter.next("you")
			assert.Len(t, you.Recent, 1)
			opened = you.Opened
			otter.send("/quit")
		}
		time.Sleep(61 * time.Second)
		anew := s.open("room=den").next("you")
		assert.Empty(t, anew.Recent)
		assert.Greater(t, anew.Opened, opened)
	})
}

func TestOnlyTheSamePageTakesItsNameBack(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		first := s.open("name=otter&token=1")
		other := s.open("name=OTTER&token=2&room=a+b")
		you := other.next("you")
		assert.Regexp(t, `^guest\d+ lobby$`, you.Name+" "+you.Room)
		assert.Equal(t, "the name otter is taken", other.next(refusal).Text)
		assert.Equal(t, `"a b" cannot be a name: it has a space`, other.next(refusal).Text)
		assert.NoError(t, first.ended())

		for range 2 {
			again := s.open("name=otter&token=1")
			assert.Equal(t, "otter", again.next("you").Name)
			assert.Error(t, first.ended())
			first = again
		}
	})
}

func TestBrowsersCountAsMembers(t *testing.T) {
	withServer(t, limits{members: 1, rooms: 1}, func(t *testing.T, s *server) {
		s.open("")
		late := s.open("")
		assert.Contains(t, late.next(refusal).Text, "full")
		assert.EqualError(t, late.ended(), "closed with 1013")
	})
}

func TestSiteServesThePageAndNothingElse(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		for _, c := range []struct {
			line, headers string
			status        int
			contentType   string
		}{
			{"GET /?a=b", "", 200, "text/html"},
			{"GET /chat.js", "", 200, "javascript"},
			{"GET /chat.css", "", 200, "text/css"},
			{"GET /../main.go", "", 404, "text/plain"},
			{"POST /", "", 405, "text/plain"},
			{"GET /ws", handshake + "Origin: http://other.test\r\n", 403, "text/plain"},
		} {
			_, _, reply := s.request(c.line, c.headers)
			assert.NoError(t, reply.Body.Close())
			assert.Equal(t, c.status, reply.StatusCode, c.line)
			assert.Contains(t, reply.Header.Get("Content-Type"), c.contentType, c.line)
			if c.status == http.StatusOK {
				assert.Contains(t, reply.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
			}
		}
	})
}
