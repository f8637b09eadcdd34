package main

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatJSONAddsDoesNotCountAgainstABrowser(t *testing.T) {
	for name, paste := range map[string][]string{
		"markup":      slices.Repeat([]string{strings.Repeat("<", maxLine)}, 200),
		"quotes":      slices.Repeat([]string{strings.Repeat(`"`, maxLine)}, 200),
		"short lines": slices.Repeat([]string{"x"}, 15_000),
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, roomy, func(t *testing.T, s *server) {
				fox := s.enter("fox", "lobby")
				s.openDead("name=otter")
				fox.say(paste...)
				assert.Contains(t, fox.ask("/who"), "otter")
				fox.say(numbered("", 350, 4000)...)
				fox.hears("* otter left #lobby")
				assert.EqualError(t, <-s.reports, "dropped otter: it fell more than 1 MiB behind")
			})
		})
	}
}

func TestMarkupIsNoLargerInJSON(t *testing.T) {
	assert.Equal(t, `{"kind":"said","text":"<&>"}`, string(marshal(&event{Kind: said, Text: "<&>"})))
}

// A trickle reads a megabyte a second.
type trickle struct{ io.Reader }

func (r trickle) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	time.Sleep(time.Duration(n) * time.Microsecond)
	return n, err
}

func TestLinesAfterAnOutageDropOnlyThoseWhoDoNotRead(t *testing.T) {
	withCluster(t, func(t *testing.T, c *cluster) {
		require.NoError(t, c.east.hub.loop.Post(func() { c.east.link.backlog.limit = maxBacklog }))
		c.wren.say("/quit")
		steady, stalled := c.west.dial(c.west.terminals), c.west.dial(c.west.terminals)
		steady.say("/join den")
		stalled.say("/nick stalled", "/join den")
		input := bufio.NewReader(trickle{steady.conn})
		steady.listen(func() (string, error) { return input.ReadString('\n') })

		// Half a megabyte a second, of which the first six seconds' are held up.
		const lines, perSecond = 1250, 125
		c.setCut(true, c.east, c.west)
		for second, batch := range slices.Collect(slices.Chunk(numbered("", lines, 4000), perSecond)) {
			if second == 6 {
				c.setCut(false, c.east, c.west)
			}
			c.fox.say(batch...)
			time.Sleep(time.Second)
		}
		time.Sleep(10 * time.Second)
		assert.Equal(t, lines, len(steady.talk()))
		assert.NoError(t, steady.ended())
		require.Len(t, c.west.reports, 1)
		assert.ErrorContains(t, <-c.west.reports, "dropped stalled")
	})
}
