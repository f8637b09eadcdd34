package websocket

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

// letters returns text that shows any byte out of place.
func letters(size int) string {
	const alphabet = "abcdefghijklmnopqrstuvw" // a prime number of them
	return strings.Repeat(alphabet, size/len(alphabet)+1)[:size]
}

func TestPayloadsAtTheEdgesOfEachLengthForm(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, _ := s.open()
		for _, size := range []int{0, 1, 125, 126, 127, 65535, 65536, 1<<20 + 1} {
			for _, first := range []byte{text, blob} {
				c.send(wireFrame{first, letters(size)})
				c.expect(wireFrame{first, letters(size)})
			}
		}
	})
}

func TestPingBetweenFragmentsIsAnsweredAtOnce(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, _ := s.open()
		c.send(wireFrame{moreText, "one "}, wireFrame{ping, "\xff\x00"}, wireFrame{more, "two "}, wireFrame{ping, letters(125)})
		c.expect(wireFrame{pong, "\xff\x00"}, wireFrame{pong, letters(125)})
		c.send(wireFrame{last, "three"})
		c.expect(wireFrame{text, "one two three"})
	})
}

func TestCharacterSplitAcrossFragments(t *testing.T) {
	const msg = "aé€😀\U0010FFFF\uFFFD"
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, _ := s.open()
		for i := range len(msg) + 1 {
			for j := i; j <= len(msg); j++ {
				c.send(wireFrame{moreText, msg[:i]}, wireFrame{more, msg[i:j]}, wireFrame{last, msg[j:]})
				c.expect(wireFrame{text, msg})
			}
		}
	})
}

// A conversation has every kind of frame.
var conversation = struct{ said, answered []wireFrame }{
	[]wireFrame{
		{text, "héllo"}, {moreBlob, "\xff"}, {pong, "unasked"}, {more, ""}, {ping, "?"}, {last, letters(130)},
		{moreText, ""}, {last, ""}, closeFrame(4000, "dóne"),
	},
	[]wireFrame{{text, "héllo"}, {pong, "?"}, {blob, "\xff" + letters(130)}, {text, ""}, closeFrame(4000, "dóne")},
}

func TestInputSplitAtAnyOffsetGivesTheSameResult(t *testing.T) {
	input := append(handshakeWith(), stream(conversation.said...)...)
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		talk := func(pieces ...[]byte) {
			c := s.dial()
			for _, piece := range pieces {
				c.write(piece)
				synctest.Wait()
			}
			c.expectUpgrade()
			c.expect(conversation.answered...)
			c.expectEnd()
			s.sessions[len(s.sessions)-1].requireClosed(Status{4000, "dóne"}, nil)
		}
		for at := range input {
			talk(input[:at], input[at:])
		}
		talk(slices.Collect(slices.Chunk(input, 1))...)
	})
}

func TestClientsGetTheirOwnMessagesOverABadNetwork(t *testing.T) {
	for seed := range uint64(5) {
		faults := &reactortest.Faults{Seed: seed, SplitReads: 0.6, ShortWrites: 0.4, MaxDelay: time.Millisecond}
		simulate(t, setup{faults: faults}, func(t *testing.T, s *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			clients := []*client{s.dial(), s.dial(), s.dial()}
			for _, c := range clients {
				c.write(handshakeWith())
				c.expectUpgrade()
			}
			for range 10 {
				var sent []string
				for i, c := range clients {
					msg := strings.Repeat(fmt.Sprint("€", i), random.IntN(1<<random.IntN(15)))
					cut := random.IntN(len(msg) + 1)
					c.send(wireFrame{moreText, msg[:cut]}, wireFrame{last, msg[cut:]})
					sent = append(sent, msg)
				}
				for i, c := range clients {
					c.expect(wireFrame{text, sent[i]})
				}
			}
		})
	}
}

// An offence ends at the byte by which the server has to have noticed it.
type offence struct {
	input  []byte
	code   Code
	err    error
	reason string
}

const offenceLimit = 1000

func offences() map[string]offence {
	protocol := func(reason string, input ...[]byte) offence {
		return offence{slices.Concat(input...), ProtocolError, ErrProtocol, reason}
	}
	badText := func(input ...[]byte) offence {
		return offence{slices.Concat(input...), InvalidData, ErrInvalidUTF8, "UTF-8"}
	}
	large := func(input ...[]byte) offence {
		return offence{slices.Concat(input...), TooLarge, ErrTooLarge, "1000 bytes"}
	}
	begun := stream(wireFrame{moreText, letters(600)})
	all := map[string]offence{
		"unmasked":              protocol("masked", []byte{text, 2}),
		"unmasked ping":         protocol("masked", []byte{ping, 0}),
		"fragmented ping":       protocol("fragmented", []byte{ping &^ 0x80, 0x80}),
		"fragmented close":      protocol("fragmented", []byte{bye &^ 0x80, 0x80}),
		"long ping":             protocol("125", []byte{ping, 0xFE}),
		"long close":            protocol("125", []byte{bye, 0xFF}),
		"stray continuation":    protocol("continuation", announce(last, 5)),
		"message in a message":  protocol("inside", begun, announce(text, 5)),
		"padded 16-bit length":  protocol("shortest", []byte{blob, 0xFE, 0, 125}, clientKey),
		"padded 64-bit length":  protocol("shortest", []byte{blob, 0xFF, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF}, clientKey),
		"negative length":       protocol("highest bit", announce(blob, 1<<63)),
		"half a close code":     protocol("half", stream(wireFrame{bye, "\x03"})),
		"bad close reason":      badText(stream(closeFrame(Normal, "\xe2\x82"))),
		"text cut short":        badText(stream(wireFrame{text, "a\xe2\x82"})),
		"fragments cut short":   badText(stream(wireFrame{moreText, "a\xe2\x82"}, wireFrame{last, ""})),
		"bad byte in fragment":  badText(stream(wireFrame{moreText, "a\xf4"}, wireFrame{more, "\x90"})),
		"frame over the limit":  large(announce(blob, offenceLimit+1)),
		"frame over 32 bits":    large(announce(blob, 1<<32+1)),
		"the largest frame":     large(begun, announce(more, 1<<63-1)),
		"fragments over it all": large(begun, announce(more, offenceLimit-600+1)),
	}
	for _, bit := range []byte{0x10, 0x20, 0x40} {
		all[fmt.Sprintf("reserved bit %#x", bit)] = protocol("reserved bit", []byte{text | bit, 0x80})
	}
	for _, op := range []byte{3, 4, 5, 6, 7, 11, 12, 13, 14, 15} {
		all[fmt.Sprint("opcode ", op)] = protocol("opcode", []byte{0x80 | op, 0x80})
	}
	for _, code := range []Code{0, 999, 1004, 1005, 1006, 1015, 1016, 2999, 5000, 65535} {
		all[fmt.Sprint("close code ", code)] = protocol("close code", stream(closeFrame(code, "")))
	}
	for _, start := range []string{"\x80", "\xc0", "\xc3a", "\xe0\x9f", "\xed\xa0", "\xf0\x8f", "\xf4\x90", "\xf0\x9f\x98a", "\xf5", "é\xa9"} {
		all[fmt.Sprintf("frame that starts % x", start)] = badText(announce(text, 100), mask("ok"+start))
	}
	return all
}

func TestOffenceClosesAtOnceWithItsCode(t *testing.T) {
	for name, o := range offences() {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{Config: Config{MaxMessage: offenceLimit}}, func(t *testing.T, s *rig) {
				bystander, _ := s.open()
				for _, sequel := range [][]byte{nil, stream(wireFrame{ping, "ignored"}, wireFrame{text, "ignored"})} {
					c, h := s.open()
					c.write(slices.Concat(stream(wireFrame{text, "before"}), o.input, sequel))

					c.expect(wireFrame{text, "before"})
					answer := c.next()
					require.EqualValues(t, bye, answer.first)
					assert.Equal(t, closeFrame(o.code, "").payload, answer.payload[:2])
					assert.Contains(t, answer.payload, o.reason)
					c.expectEnd()
					h.requireClosed(abnormal, o.err)
					assert.Equal(t, []string{"before"}, h.messages)
				}
				bystander.send(wireFrame{text, "still here"})
				bystander.expect(wireFrame{text, "still here"})
			})
		})
	}
}

func TestMessageAtTheLimitPasses(t *testing.T) {
	simulate(t, setup{Config: Config{MaxMessage: 10}}, func(t *testing.T, s *rig) {
		c, _ := s.open()
		c.send(wireFrame{text, "0123456789"}, wireFrame{moreText, "0123456789"}, wireFrame{ping, letters(11)}, wireFrame{last, ""})
		c.expect(wireFrame{text, "0123456789"}, wireFrame{pong, letters(11)}, wireFrame{text, "0123456789"})
	})
}

func TestClientStillSendingAnOversizedMessageCanReadTheRefusal(t *testing.T) {
	simulate(t, setup{Config: Config{MaxMessage: 10}}, func(t *testing.T, s *rig) {
		c, _ := s.open()
		c.send(wireFrame{blob, letters(1 << 20)})
		c.expect(closeFrame(TooLarge, "message too large (the limit is 10 bytes)"))
		c.expectEnd()
	})
}

func TestMemoryFollowsWhatArrivedAndNotWhatWasPromised(t *testing.T) {
	simulate(t, setup{Config: Config{MaxMessage: -1}}, func(t *testing.T, s *rig) {
		c, h := s.open()
		c.write(append(announce(blob, 1<<30), make([]byte, 1000)...))
		synctest.Wait()
		assert.Len(t, h.conn.decoder.held.bytes(), 1000)
		assert.LessOrEqual(t, cap(h.conn.decoder.held.bytes()), 8000)

		c, h = s.open()
		c.send(wireFrame{blob, letters(200_000)})
		c.expect(wireFrame{blob, letters(200_000)})
		synctest.Wait()
		assert.Nil(t, h.conn.decoder.held.inUse, "an idle connection holds a buffer")
	})
}

func TestHandlerCannotReachPastItsMessage(t *testing.T) {
	onMessage := func(c *Conn, kind Kind, msg []byte) { _ = c.Send(kind, append(msg[:cap(msg)], "!!!!"...)) }
	simulate(t, setup{onMessage: onMessage}, func(t *testing.T, s *rig) {
		c, _ := s.open()
		c.send(wireFrame{text, "a"}, wireFrame{moreText, "b"}, wireFrame{last, "c"})
		c.expect(wireFrame{text, "a!!!!"}, wireFrame{text, "bc!!!!"})
	})
}

func TestPauseInsideOnMessageHoldsTheRestUntilResume(t *testing.T) {
	simulate(t, setup{onMessage: func(c *Conn, _ Kind, _ []byte) { c.PauseRead() }}, func(t *testing.T, s *rig) {
		c, h := s.open()
		c.send(wireFrame{text, "1"}, wireFrame{text, "2"}, wireFrame{text, "3"})
		synctest.Wait()
		assert.Equal(t, []string{"1"}, h.messages)
		s.onLoop(h.conn.ResumeRead)
		assert.Equal(t, []string{"1", "2"}, h.messages)
	})
}

func TestPanicCostsOnlyItsConnection(t *testing.T) {
	onMessage := func(c *Conn, kind Kind, msg []byte) { _ = c.Send(kind, msg[:2]) }
	simulate(t, setup{onMessage: onMessage}, func(t *testing.T, s *rig) {
		bystander, _ := s.open()
		c, h := s.open()
		c.send(wireFrame{moreText, "a"}, wireFrame{last, ""})
		synctest.Wait()
		require.Len(t, s.reported, 1)
		assert.ErrorAs(t, s.reported[0], new(*reactor.PanicError))
		h.requireClosed(abnormal, s.reported[0])
		s.reported = nil

		bystander.send(wireFrame{text, "ok"})
		bystander.expect(wireFrame{text, "ok"})
	})
}

func TestYieldLeavesTheRestOfAReadForTheNextTurn(t *testing.T) {
	onMessage := func(c *Conn, kind Kind, msg []byte) {
		_ = c.Send(kind, msg)
		c.Loop().SetImmediate(func() { _ = c.Send(Text, []byte("turn")) })
		c.Yield()
	}
	simulate(t, setup{onMessage: onMessage}, func(t *testing.T, s *rig) {
		c, _ := s.open()
		c.send(wireFrame{text, "1"}, wireFrame{text, "2"})
		c.expect(wireFrame{text, "1"}, wireFrame{text, "turn"}, wireFrame{text, "2"}, wireFrame{text, "turn"})
	})
}
