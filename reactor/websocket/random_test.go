package websocket

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/reactortest"
)

var seeds = flag.Uint64("seeds", 25, "how many random conversations to try")

// A talker sends random messages whenever it is not Full, and pauses and yields at random. An empty message is its last.
type talker struct {
	BaseHandler
	t      *testing.T
	random *rand.Rand
	left   int
	paused bool

	sent, heard []string
	peerIsDone  bool
	closed      bool
	err         error
}

var (
	talkText  = letters(150_000)
	talkNoise = noise(150_000)
)

func fingerprint(msg []byte) string { return fmt.Sprint(len(msg), crc32.ChecksumIEEE(msg)) }

func (h *talker) OnOpen(c *Conn) { h.OnDrain(c) }

func (h *talker) OnDrain(c *Conn) {
	for ; h.left >= 0 && !c.Full(); h.left-- {
		source := []string{talkText, talkText, talkNoise}[h.random.IntN(3)]
		msg := []byte(source[h.random.IntN(100):][:1+h.random.IntN([]int{40, 2000, 2000, 149_000}[h.random.IntN(4)])])
		if h.left == 0 {
			msg = nil
		}
		h.sent = append(h.sent, fingerprint(msg))
		if prepared, _ := Prepare(Binary, msg); h.random.IntN(3) == 0 {
			_ = c.SendPrepared(prepared)
		} else {
			_ = c.Send(Binary, msg)
		}
	}
	if h.left < 0 && h.peerIsDone && c.client() {
		_ = c.Close(Normal, "")
	}
}

func (h *talker) OnMessage(c *Conn, _ Kind, msg []byte) {
	assert.False(h.t, h.paused || h.closed)
	h.heard, h.peerIsDone = append(h.heard, fingerprint(msg)), len(msg) == 0
	switch h.random.IntN(5) {
	case 0:
		h.paused = true
		c.PauseRead()
		c.Loop().SetTimeout(time.Duration(h.random.IntN(2000))*time.Millisecond, func() {
			h.paused = false
			c.ResumeRead()
		})
	case 1:
		c.Yield()
	case 2:
		_ = c.Ping(nil)
	}
	if h.peerIsDone {
		h.OnDrain(c)
	}
}

func (h *talker) OnClose(_ *Conn, _ Status, err error) {
	assert.False(h.t, h.closed)
	h.closed, h.err = true, err
}

func TestRandomConversationsLoseNothing(t *testing.T) {
	for seed := range *seeds {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			faults := reactortest.Faults{Seed: seed, SplitReads: 0.3, ShortWrites: 0.2, MaxDelay: time.Millisecond}
			if seed%4 == 0 {
				faults.Resets = 0.01
			}
			reactortest.Inject(t, faults)
			config := func() Config {
				cfg := []Config{{}, compressing, compressing, keepingContext, keepingContext}[random.IntN(5)]
				cfg.CloseTimeout = time.Minute
				return cfg
			}
			server, client := &talker{t: t, random: random, left: 8}, &talker{t: t, random: random, left: 8}

			l := reactortest.New(t)
			ln, err := l.Listen("tcp", "127.0.0.1:0", http1.NewServer(l, func(w *http1.Response, r *http1.Request) {
				_ = Upgrade(w, r, server, new(config()))
			}, nil).NewHandler, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{HighWater: 1 << (10 + random.IntN(10))}})
			require.NoError(t, err)
			ln.Unref()
			l.SetTimeout(time.Hour, l.Stop).Unref()
			Dial(t.Context(), l, "ws://"+ln.Addr().String(), client, &DialConfig{Config: config()})
			require.NoError(t, l.Run(t.Context()))

			require.True(t, client.closed)
			assert.Zero(t, l.Stats().Held)
			assert.Zero(t, l.Stats().Conns)
			for from, to := range map[*talker]*talker{client: server, server: client} {
				if faults.Resets == 0 {
					require.NoError(t, to.err)
					require.Len(t, to.heard, 9)
				}
				for i, got := range to.heard {
					require.Equal(t, from.sent[i], got)
				}
			}
		})
	}
}
