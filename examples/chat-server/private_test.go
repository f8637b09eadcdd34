package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const psstReturned = "! your line to otter may not have arrived: psst"

// eachSender runs test with a fox on the server where otter will be, and with one on another.
func eachSender(t *testing.T, test func(t *testing.T, fox *person, home *server)) {
	t.Run("same server", func(t *testing.T) {
		withServer(t, roomy, func(t *testing.T, s *server) { test(t, s.enter("fox", "den"), s) })
	})
	t.Run("another server", func(t *testing.T) {
		withCluster(t, func(t *testing.T, c *cluster) { test(t, c.fox, c.west.server) })
	})
}

func TestPrivateLineIsSentAgainToAPageThatReturns(t *testing.T) {
	eachSender(t, func(t *testing.T, fox *person, home *server) {
		home.openDead("name=otter&token=1")
		fox.ask("/msg otter psst")
		otter := home.open("name=otter&token=1")
		assert.Equal(t, "psst", otter.next(private).Text)
		otter.send("/quit")
		fox.hears()
	})
}

func TestSenderIsToldWhenAPageNeverReturns(t *testing.T) {
	eachSender(t, func(t *testing.T, fox *person, home *server) {
		home.openDead("name=otter")
		fox.ask("/msg otter psst")
		time.Sleep(2 * time.Minute)
		fox.hears(psstReturned)
	})
}

func TestSenderIsToldOfOnlyTheLinesThatATerminalNeverGot(t *testing.T) {
	eachSender(t, func(t *testing.T, fox *person, home *server) {
		otter, moth := home.dial(home.terminals), home.enter("moth", "lobby")
		otter.say("/nick otter")
		fox.ask("/msg otter arrives")
		moth.say(numbered("", 200, 4000)...) // more than the network holds
		fox.ask("/msg otter psst")
		time.Sleep(time.Second)
		require.NoError(t, otter.conn.Reset())
		fox.hears(psstReturned)
	})
}

func TestLineThatArrivedIsNotReturnedWhenItsReaderLeavesAtOnce(t *testing.T) {
	eachSender(t, func(t *testing.T, fox *person, home *server) {
		otter := home.enter("otter", "lobby")
		fox.ask("/msg otter psst")
		otter.say("/quit")
		time.Sleep(time.Second)
		fox.hears()
	})
}

func TestSenderIsToldWhenTheRecipientsServerIsLost(t *testing.T) {
	withCluster(t, func(t *testing.T, c *cluster) {
		c.west.enter("otter", "lobby")
		c.setCut(true, c.west)
		c.fox.ask("/msg otter psst")
		time.Sleep(2 * peerTimeout)
		assert.Equal(t, []string{psstReturned}, c.fox.talk())
	})
}

func TestSenderIsToldBeforeAShutdown(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		fox := s.enter("fox", "den")
		s.openDead("name=otter")
		fox.ask("/msg otter psst")
		s.hub.loop.Shutdown(time.Minute)
		fox.hears(psstReturned, "* the server is shutting down")
	})
}

func TestUnconfirmedLinesAreBounded(t *testing.T) {
	withCluster(t, func(t *testing.T, c *cluster) {
		c.west.enter("otter", "lobby")
		c.setCut(true, c.west)
		e := event{Text: strings.Repeat("x", 4000)}
		kept := maxUnconfirmed / e.size()
		c.fox.say(slices.Repeat([]string{"/msg otter " + e.Text}, kept+3)...)
		assert.Equal(t, 3, strings.Count(strings.Join(c.fox.heard(), ""), "may not have arrived"))
		assert.InDelta(t, maxUnconfirmed, c.east.hub.loop.Stats().Held, 100_000)
		time.Sleep(2 * peerTimeout)
		assert.Len(t, c.fox.talk(), kept)
		assert.Zero(t, c.east.hub.loop.Stats().Held)
	})
}

func TestPrivateLineGoesToTheNameAsItIsSpelt(t *testing.T) {
	withServer(t, roomy, func(t *testing.T, s *server) {
		fox, _ := s.pair()
		s.enter("wren@", "attic")
		assert.Equal(t, "fox (to wren@): psst", fox.ask("/msg @wren@: psst"))
	})
}

func TestPrivateLineByIDFollowsTheMemberAndNotTheName(t *testing.T) {
	eachSender(t, func(t *testing.T, fox *person, home *server) {
		otter := home.open("name=otter&token=1")
		id := otter.next("who").IDs[0]
		otter.send("/nick stoat")
		usurper := home.enter("otter", "attic")
		assert.Equal(t, "fox (to stoat): psst", fox.ask("/msg #"+id+" psst"))

		otter.send(fmt.Sprintf("/msg #%d yes", otter.next(private).FromID))
		fox.hears("stoat (to fox): yes")
		otter.send("/quit")
		assert.Equal(t, "! "+errRecipientLeft.Error(), fox.ask("/msg #"+id+" psst"))
		usurper.hears()

		assert.Equal(t, []string{id}, home.open("token=1").next("who").IDs)
	})
}
