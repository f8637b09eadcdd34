package websocket

import (
	"bytes"
	"compress/flate"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

const (
	squeezed     = 0x40 // the bit of a compressed message
	offerDeflate = "Sec-WebSocket-Extensions: permessage-deflate"
)

var (
	compressing    = Config{Compress: true}
	keepingContext = Config{Compress: true, ContextTakeover: true}
)

// squeeze compresses messages as one stream, so that each may refer to those before it.
func squeeze(messages ...string) (payloads []string) {
	var out bytes.Buffer
	w, _ := flate.NewWriter(&out, 2)
	for _, msg := range messages {
		_, _ = io.WriteString(w, msg)
		_ = w.Flush()
		payloads = append(payloads, strings.TrimSuffix(out.String(), "\x00\x00\xff\xff"))
		out.Reset()
	}
	return payloads
}

func squeezedFrame(first byte, msg string) wireFrame {
	return wireFrame{first | squeezed, squeeze(msg)[0]}
}

// noise does not compress.
func noise(size int) string {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return string(p)
}

// expectSqueezed inflates the next frame as a peer would under what was agreed, and returns its size on the wire.
func (c *client) expectSqueezed(first byte, want string) int {
	c.t.Helper()
	f := c.next()
	require.Equal(c.t, first|squeezed, f.first)
	got, err := io.ReadAll(flate.NewReaderDict(strings.NewReader(f.payload+"\x00\x00\xff\xff\x03\x00"), c.inflated))
	require.NoError(c.t, err)
	require.True(c.t, string(got) == want, "want %.60q, got %.60q", want, got)
	if !strings.Contains(c.extensions, "server_no_context_takeover") {
		c.inflated = append(c.inflated, got...)
	}
	return len(f.payload)
}

func TestServerAnswersTheFirstValidOffer(t *testing.T) {
	const name, neither = "permessage-deflate", "; server_no_context_takeover; client_no_context_takeover"
	for _, tc := range []struct {
		config        Config
		offer, answer string
	}{
		{Config{ContextTakeover: true}, name, ""},
		{compressing, name + "; client_max_window_bits", name + neither},
		{compressing, "x-webkit-deflate-frame,, PerMessage-Deflate ;Client_Max_Window_Bits = \"10\"", name + neither},
		{compressing, "other\r\nSec-WebSocket-Extensions: " + name, name + neither},
		{compressing, name + "; server_max_window_bits=8", name + "; server_no_context_takeover; server_max_window_bits=8; client_no_context_takeover"},
		{keepingContext, name + "; client_max_window_bits", name},
		{keepingContext, name + neither, name + neither},
		{keepingContext, name + "; unknown, " + name + "; server_max_window_bits=15", name + "; server_max_window_bits=15"},
		{compressing, name + "; server_max_window_bits", ""},
		{compressing, name + "; server_max_window_bits=7", ""},
		{compressing, name + "; server_max_window_bits=09", ""},
		{compressing, name + "; client_max_window_bits=16", ""},
		{compressing, name + "; client_max_window_bits; client_max_window_bits", ""},
		{compressing, name + "; server_no_context_takeover=1", ""},
		{compressing, name + neither + neither, ""},
	} {
		simulate(t, setup{Config: tc.config}, func(t *testing.T, s *rig) {
			c, _ := s.open("Sec-WebSocket-Extensions: " + tc.offer)
			assert.Equal(t, tc.answer, c.extensions, tc.offer)
			c.send(wireFrame{text, letters(500)})
			assert.Equal(t, tc.answer != "", c.next().first&squeezed != 0, tc.offer)
		})
	}
}

func TestCompressedEchoOnAndOffTheLoop(t *testing.T) {
	for _, config := range []Config{compressing, keepingContext} {
		simulate(t, setup{Config: config}, func(t *testing.T, s *rig) {
			c, _ := s.open(offerDeflate)
			for _, size := range []int{200, largestDeflatedOnLoop, largestDeflatedOnLoop + 1, 200, largestInflatedOnLoop, largestInflatedOnLoop + 1, 600_000, 200} {
				c.send(squeezedFrame(text, letters(size)))
				assert.Less(t, c.expectSqueezed(text, letters(size)), size)
			}
			for _, msg := range []string{"", "short", noise(70_000)} {
				c.send(squeezedFrame(blob, msg))
				c.expect(wireFrame{blob, msg})
			}
			c.send(wireFrame{text | squeezed, ""})
			c.expect(wireFrame{text, ""})
		})
	}
}

func TestEveryKindOfBlockIsInflated(t *testing.T) {
	whole := func(msg, dict string) string {
		var out bytes.Buffer
		w, _ := flate.NewWriterDict(&out, 2, []byte(dict))
		_, _ = io.WriteString(w, msg)
		_ = w.Close()
		return out.String()
	}
	first, second := noise(300), noise(300)+"!"
	simulate(t, setup{Config: keepingContext, onMessage: func(*Conn, Kind, []byte) {}}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		for payload, want := range map[string]string{
			"\x00\x02\x00\xfd\xffhi\x00":                               "hi",
			strings.Join(squeeze("a", "b"), syncMarker):                "ab",
			whole("ended", "") + "\x00":                                "ended",
			squeeze("final")[0] + syncMarker + "\x01":                  "final",
			whole("one", "") + squeeze("two")[0] + syncMarker + "\x01": "onetwo",
			"\x01":                  "",
			whole("ended bare", ""): "ended bare",
			whole(first, "") + whole(second, first) + "\x00": first + second,
		} {
			c.send(wireFrame{blob | squeezed, payload})
			synctest.Wait()
			require.NotEmpty(t, h.messages)
			assert.Equal(t, want, h.messages[len(h.messages)-1])
		}
	})
}

func TestMessageOfEndlessEmptyStreamsIsRefused(t *testing.T) {
	simulate(t, setup{Config: compressing}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		c.send(wireFrame{blob | squeezed, strings.Repeat("\x03\x00", mostStreams+1)})
		assert.Contains(t, c.next().payload, "final blocks")
		assert.Empty(t, h.messages)
	})
}

func TestContextShrinksMessagesOfUnder128Bytes(t *testing.T) {
	simulate(t, setup{Config: keepingContext}, func(t *testing.T, s *rig) {
		c, _ := s.open(offerDeflate)
		msg := noise(100)
		c.send(wireFrame{blob, msg}, wireFrame{blob, msg}, wireFrame{blob, msg})
		c.expectSqueezed(blob, msg)
		c.expectSqueezed(blob, msg)
		assert.Less(t, c.expectSqueezed(blob, msg), len(msg)/3)
	})
}

func TestCompressedFragmentsSplitAnywhere(t *testing.T) {
	msg := strings.Repeat("é€😀", 30)
	payload := squeeze(msg)[0]
	simulate(t, setup{Config: compressing}, func(t *testing.T, s *rig) {
		c, _ := s.open(offerDeflate)
		for at := range len(payload) + 1 {
			c.send(wireFrame{moreText | squeezed, payload[:at]}, wireFrame{ping, "?"}, wireFrame{more, payload[at:]}, wireFrame{last, ""})
			c.expect(wireFrame{pong, "?"})
			c.expectSqueezed(text, msg)
		}
	})
}

func TestContextCarriesOverInBothDirections(t *testing.T) {
	line, other := noise(1000), letters(2000)
	prepared, err := Prepare(Binary, []byte(other))
	require.NoError(t, err)
	messages := []string{line, line, letters(31_000), line, letters(200_000), line, line}
	simulate(t, setup{Config: keepingContext}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		var sizes []int
		for i, payload := range squeeze(messages...) {
			c.send(wireFrame{blob | squeezed, payload}, wireFrame{blob, "plain"})
			sizes = append(sizes, c.expectSqueezed(blob, messages[i]))
			c.expect(wireFrame{blob, "plain"})
			if i == 1 { // a broadcast moves the peer's window, and not our compressor's
				s.onLoop(func() { _ = h.conn.SendPrepared(prepared) })
				c.send(wireFrame{blob, line})
				c.expectSqueezed(blob, other)
				c.expectSqueezed(blob, line)
			}
		}
		assert.Less(t, sizes[1], 50)
		assert.Greater(t, s.loop.Stats().Held, int64(deflaterSize))
	})
}

func TestOutputFitsASmallWindow(t *testing.T) {
	// The repeats are further apart than the window, so whatever used them would be far smaller.
	msg := strings.Repeat(string(bytes.Map(func(r rune) rune { return 'a' + r%16 }, []byte(noise(600)))), 20)
	prepared, err := Prepare(Text, []byte(msg))
	require.NoError(t, err)
	simulate(t, setup{Config: keepingContext}, func(t *testing.T, s *rig) {
		for _, window := range []string{"", "; server_max_window_bits=9", ""} {
			c, h := s.open(offerDeflate + window)
			s.onLoop(func() {
				_ = h.conn.Send(Text, []byte(msg))
				_ = h.conn.SendPrepared(prepared)
			})
			for range 2 {
				assert.Equal(t, window != "", c.expectSqueezed(text, msg) > len(msg)/8)
			}
		}
	})
}

func TestCompressedOffence(t *testing.T) {
	const limit = 200_000
	valid := squeeze(letters(1000))[0]
	for name, tc := range map[string]struct {
		frames []wireFrame
		code   Code
		err    error
	}{
		"marked ping":         {[]wireFrame{{ping | squeezed, ""}}, ProtocolError, ErrProtocol},
		"marked continuation": {[]wireFrame{{moreText | squeezed, valid}, {last | squeezed, ""}}, ProtocolError, ErrProtocol},
		"corrupt":             {[]wireFrame{{text | squeezed, "\x07"}}, ProtocolError, ErrProtocol},
		"cut short":           {[]wireFrame{{blob | squeezed, squeeze(noise(1000))[0][:500]}}, ProtocolError, ErrProtocol},
		"context not agreed":  {[]wireFrame{{blob | squeezed, squeeze(noise(1000), noise(1000))[1]}}, ProtocolError, ErrProtocol},
		"bad text":            {[]wireFrame{squeezedFrame(text, "a\xff")}, InvalidData, ErrInvalidUTF8},
		"long bad text":       {[]wireFrame{squeezedFrame(text, letters(150_000)+"\xff")}, InvalidData, ErrInvalidUTF8},
		"one byte too many":   {[]wireFrame{squeezedFrame(blob, letters(limit+1))}, TooLarge, ErrTooLarge},
		"too large as it is":  {[]wireFrame{{blob | squeezed, noise(2 * limit)}}, TooLarge, ErrTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{Config: Config{Compress: true, MaxMessage: limit}}, func(t *testing.T, s *rig) {
				c, h := s.open(offerDeflate)
				c.send(append(tc.frames, wireFrame{text, "ignored"})...)
				assert.Equal(t, closeFrame(tc.code, "").payload, c.next().payload[:2])
				c.expectEnd()
				h.requireClosed(abnormal, tc.err)
				assert.Empty(t, h.messages)
				assert.Zero(t, s.loop.Stats().Held)
			})
		})
	}
}

func TestLimitIsOnTheInflatedSize(t *testing.T) {
	bomb := stream(squeezedFrame(blob, strings.Repeat("\x00", 8<<20)))
	for _, limit := range []int{100, 150_000} {
		simulate(t, setup{Config: Config{Compress: true, MaxMessage: limit}}, func(t *testing.T, s *rig) {
			c, h := s.open(offerDeflate)
			c.send(squeezedFrame(blob, noise(limit))) // which is longer on the wire
			c.expect(wireFrame{blob, noise(limit)})

			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			c.write(bomb)
			h.requireClosed(abnormal, ErrTooLarge)
			runtime.ReadMemStats(&after)
			assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(2<<20))
		})
	}
}

func TestManySmallBombsInOneReadTakeTurns(t *testing.T) {
	perTurn := map[uint64]int{}
	onMessage := func(c *Conn, _ Kind, msg []byte) { perTurn[c.Loop().Stats().Iterations] += len(msg) }
	simulate(t, setup{Config: compressing, onMessage: onMessage}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		c.send(slices.Repeat([]wireFrame{squeezedFrame(blob, letters(100_000))}, 20)...)
		time.Sleep(time.Second)
		synctest.Wait()
		assert.Len(t, h.messages, 20)
		for _, size := range perTurn {
			assert.Less(t, size, 2*inflatedPerTurn)
		}
	})
}

func TestIdleConnectionHoldsNothingForCompression(t *testing.T) {
	simulate(t, setup{Config: compressing}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		for _, size := range []int{1000, 300_000} {
			c.send(squeezedFrame(text, letters(size)))
			c.expectSqueezed(text, letters(size))
		}
		synctest.Wait()
		runtime.GC()
		z := h.conn.compression
		assert.Zero(t, s.loop.Stats().Held)
		assert.True(t, z.deflater == nil && z.history == nil && z.backlog.messages == nil)
		assert.True(t, z.inflated.spare.Value() == nil && h.conn.decoder.held.spare.Value() == nil)
	})
}

func FuzzInflatedMessageIsWhatFlateGives(f *testing.F) {
	for _, msg := range []string{"", "hello", letters(3000), noise(100)} {
		f.Add([]byte(squeeze(msg)[0]))
	}
	f.Add([]byte{3, 0, 3, 0, 3, 0, 0})
	f.Fuzz(func(t *testing.T, payload []byte) {
		with := setup{Config: Config{Compress: true, MaxMessage: 2000}, options: []reactor.Option{reactor.WithWorkers(1)}}
		simulate(t, with, func(t *testing.T, s *rig) {
			c, h := s.open(offerDeflate)
			c.send(wireFrame{blob | squeezed, string(payload)})
			if c.next().first == bye {
				return
			}
			synctest.Wait()
			firstStream, _ := io.ReadAll(flate.NewReader(strings.NewReader(string(payload) + payloadEnd)))
			require.LessOrEqual(t, len(h.messages[0]), 2000)
			require.True(t, strings.HasPrefix(h.messages[0], string(firstStream)))
		})
	})
}
