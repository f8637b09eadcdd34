package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLineReachesOnlyTheOthersInItsRoom(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		fox, wren := s.pair()
		moth := s.enter("moth", "attic")
		fox.say("hello", "/me waves")
		wren.hears("fox: hello", "~ fox waves")
		fox.hears()
		moth.hears()
	})
}

func TestNewcomerIsGreetedAndNamed(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		assert.Regexp(t, `^\* welcome to #lobby, guest\d+; [^\n]*/help$`, strings.Join(s.connect().heard(), "\n"))
	})
}

func TestSmallRoomHearsWhoComesAndGoes(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		fox, wren := s.pair()
		wren.say("/nick Wren", "/join attic", "/join DEN", "/join den", "/quit", "too late")
		fox.hears("* wren is now Wren", "* Wren left #den", "* Wren joined #den", "* Wren left #den")
		wren.hears("* you are now Wren", "* you are in #attic, which has 1 member",
			"* you are in #den, which has 2 members", "* you are in #den, which has 2 members", "* bye")
		assert.Equal(t, io.EOF, wren.ended())
	})
}

func TestLargeRoomIsQuietAndItsListIsCut(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		first := s.enter("first", "lobby")
		for range maxListed + 2 {
			s.connect()
		}
		assert.Len(t, first.heard(), maxAnnounced-1)
		assert.Regexp(t, `^\* 203 members in #lobby: first(, guest\d+){199} and 3 more$`, first.ask("/who"))
	})
}

func TestLongListOfRoomsIsCutAndCatchesUp(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		var p *person
		for i := range maxListed + 1 {
			p = s.enter(fmt.Sprint("m", i), fmt.Sprint("r", i))
		}
		assert.Regexp(t, `^\* 202 rooms: #r0 \(1\), .* and 2 more$`, p.ask("/rooms"))
		p.say("/join r7")
		time.Sleep(time.Second)
		assert.Regexp(t, `^\* 201 rooms: #r7 \(2\), .* and 1 more$`, p.ask("/rooms"))
	})
}

func TestNameIsFreeHoweverItsHolderLeft(t *testing.T) {
	for how, leave := range map[string]func(*person){
		"quit":       func(p *person) { p.say("/quit") },
		"renamed":    func(p *person) { p.say("/nick other") },
		"half-close": func(p *person) { _ = p.conn.CloseWrite() },
		"reset":      func(p *person) { _ = p.conn.Reset() },
		"long line":  func(p *person) { p.say(strings.Repeat("x", maxLine+1)) },
	} {
		t.Run(how, func(t *testing.T) {
			withServer(t, roomy, func(t *testing.T, s *server) {
				fox, wren := s.pair()
				assert.Equal(t, "! the name fox is taken", wren.ask("/nick FOX"))
				leave(fox)
				assert.Equal(t, "* you are now FOX", wren.ask("/nick FOX"))
			})
		})
	}
}

func TestMemberLimit(t *testing.T) {
	withServer(t, limits{members: 2, rooms: 9}, func(t *testing.T, s *server) {
		fox, wren := s.pair()
		late := s.connect()
		late.hears("! the server is full: its limit is 2 members")
		assert.Equal(t, io.EOF, late.ended())
		fox.say("/quit")
		s.enter("moth", "den")
		assert.Equal(t, "* 2 members in #den: moth, wren", wren.ask("/who"))
	})
}

func TestRoomLimit(t *testing.T) {
	withServer(t, limits{members: 9, rooms: 2}, func(t *testing.T, s *server) {
		fox, wren := s.pair()
		assert.Equal(t, "! #attic cannot be opened: the limit is 2 rooms", fox.ask("/join attic"))
		wren.say("/join lobby")
		assert.Equal(t, "! #attic cannot be opened: the limit is 2 rooms", wren.ask("/join attic"))
		assert.Equal(t, "* you are in #attic, which has 1 member", fox.ask("/join attic"), "den closes as attic opens")
	})
}

func TestRateLimitRefusesAndRecovers(t *testing.T) {
	withServer(t, limits{members: 9, rooms: 9, rate: 2}, func(t *testing.T, s *server) {
		fox, wren := s.pair()
		time.Sleep(time.Minute)
		const tooFast = "! too fast, so that line was not sent: the limit is 2 lines a second"
		fox.say("1", "", "2", "3", "/me 4")
		fox.hears(tooFast, tooFast)
		wren.hears("fox: 1", "fox: 2")
		time.Sleep(time.Second / 2)
		fox.say("5", "6", "/quit")
		fox.hears(tooFast, "* bye")
		wren.hears("fox: 5", "* fox left #den")
	})
}

func TestMemberIsDroppedOnlyPastAMebibyteBehind(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		fox, wren := s.enter("fox", "lobby"), s.enter("wren", "lobby")
		slow := s.dial(s.terminals)
		slow.say("/nick slow")
		kibibyte := []string{strings.Repeat("x", 1024-len("fox: \n"))}

		fox.say(slices.Repeat(kibibyte, 1000)...)
		assert.Len(t, wren.talk(), 1000)
		slow.say("still here")
		wren.hears("slow: still here")

		fox.say(slices.Repeat(kibibyte, 200)...)
		heard := wren.heard()
		assert.Len(t, heard, 201)
		assert.Contains(t, heard, "* slow left #lobby")
		assert.ErrorIs(t, <-s.reports, errBehind)
		_, err := io.ReadAll(slow.conn)
		assert.ErrorIs(t, err, syscall.ECONNRESET)
	})
}

// One read of these lines is more than a mebibyte with the name in front of each.
func TestPasteOfShortLinesDropsNobody(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		name := strings.Repeat("世", maxName)
		paster, wren := s.enter(name, "den"), s.enter("wren", "den")
		paster.write(strings.Repeat("x\n", 12_000))
		assert.Equal(t, 12_000, len(wren.heard()))
		assert.NoError(t, wren.ended())
	})
}

// That is what `cat notes > /dev/tcp/HOST/PORT` does: its greeting is unread, so its close is a reset.
func TestPasteFromAClientThatHasGoneArrivesWhole(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		wren, script := s.enter("wren", "lobby"), s.dial(s.terminals)
		wren.heard()
		_, err := io.WriteString(script.conn, strings.Repeat("note\n", 10*linesPerTurn))
		require.NoError(t, err)
		require.NoError(t, script.conn.Close())
		assert.Len(t, wren.talk(), 10*linesPerTurn)
	})
}

func TestShutdownIsTheLastThingHeard(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		fox, wren := s.pair()
		s.hub.loop.Shutdown(time.Second)
		for _, p := range []*person{fox, wren} {
			p.hears("* the server is shutting down")
			assert.Equal(t, io.EOF, p.ended())
		}
	})
}

func TestNothingIsKeptOfThoseWhoHaveLeft(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		fox, _ := s.enter("fox", "den"), s.open("name=otter")
		for i := range 2 * maxVacant {
			fox.say(fmt.Sprint("/join r", i), "hello")
		}
		s.hub.loop.Shutdown(time.Second)
		<-s.stopped
		assert.Empty(t, s.hub.locals)
		assert.Empty(t, s.hub.names)
		assert.Len(t, s.hub.rooms, 1)
		assert.Len(t, s.hub.vacant, maxVacant)
	})
}

func TestDoorsShareTheDescriptors(t *testing.T) {
	withServer(t, limits{members: 99, rooms: 1, sockets: 16}, func(t *testing.T, s *server) {
		first := s.connect()
		for range 14 {
			s.connect()
		}
		waiting := s.connect()
		waiting.hears()
		assert.Equal(t, 16, s.open("").next("who").Total)
		_, err := io.ReadAll(s.dial(s.browsers).conn)
		assert.ErrorIs(t, err, syscall.ECONNRESET)

		require.NoError(t, first.conn.Reset())
		assert.Contains(t, strings.Join(waiting.heard(), ""), "welcome")
	})
}
