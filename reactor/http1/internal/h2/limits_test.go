package h2_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
)

func TestStreamPastTheLimitIsRefusedUntilWorkHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, release := &site{world: newWorld(t)}, make(chan struct{})
		s.serve(http1.Adapt(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			<-release
			_, _ = w.Write([]byte("ok"))
		}), nil), http1.Config{MaxInFlight: 2}, nil)
		p := s.dial().get(1, "/").get(3, "/").get(5, "/").expect("RST 5 REFUSED_STREAM")
		p.reset(1, http2.ErrCodeCancel).reset(3, http2.ErrCodeCancel).flush().get(7, "/").expect("RST 7 REFUSED_STREAM")
		close(release)
		p.flush().works(9)
	})
}

func TestClientAtItsLimitOfStreamsIsNeverRefused(t *testing.T) {
	simulate(t, http1.Config{MaxInFlight: 8}, func(t *testing.T, s *site) {
		p, id := s.dialWide(), uint32(1)
		for ; id < 16; id += 2 {
			p.get(id, "/size?40000")
		}
		for p.flush(); id < 400; {
			f := p.next()
			require.NotContains(t, f, "RST")
			if strings.HasSuffix(f, "END") {
				p.get(id, "/size?40000").flush()
				id += 2
			}
		}
	})
}

func TestFloodGetsAQuickGoAway(t *testing.T) {
	for name, flood := range map[string]struct {
		frames int
		send   func(p *peer, id uint32)
	}{
		"pings":      {1100, func(p *peer, _ uint32) { p.must(p.WritePing(false, p.ping)) }},
		"settings":   {1100, func(p *peer, _ uint32) { p.must(p.WriteSettings()) }},
		"empty data": {1100, func(p *peer, _ uint32) { p.data(1, false, "") }},
		"resets":     {3400, func(p *peer, id uint32) { p.get(id, "/hold").reset(id, http2.ErrCodeCancel) }},
		"provoked":   {1100, func(p *peer, id uint32) { p.get(id, "/hold").grant(id, 0) }},
		"malformed":  {1100, func(p *peer, id uint32) { p.get(id, "") }},
		"refused":    {10_300, func(p *peer, id uint32) { p.get(id, "/hold") }},
		"priorities": {10_100, func(p *peer, id uint32) { p.must(p.WritePriority(id, http2.PriorityParam{})) }},
		"windows":    {10_100, func(p *peer, _ uint32) { p.grant(0, 1) }},
		"bomb":       {1, func(p *peer, id uint32) { p.get(id, "/", slices.Repeat([]string{"x=" + pattern(4000)}, 100)...) }},
		"endless":    {1, func(p *peer, id uint32) { p.get(id, "/", "x="+strings.Repeat("{", 400_000)) }},
		"continuations": {200, func(p *peer, id uint32) {
			if id == 3 {
				p.must(p.WriteHeaders(http2.HeadersFrameParam{StreamID: 3}))
			}
			p.must(p.WriteContinuation(3, false, nil))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, http1.Config{}, func(t *testing.T, s *site) {
				p, other := s.dial().post(1, "/").flush(), s.dial()
				for i := range flood.frames {
					flood.send(p, uint32(2*i+3))
				}
				frames := p.take()
				require.GreaterOrEqual(t, len(frames), 2)
				assert.Regexp(t, "GOAWAY .* ENHANCE_YOUR_CALM", frames[len(frames)-2])
				other.works(1)
				assert.Zero(t, s.memory())
			})
		})
	}
}

func TestBusyClientIsNotTakenForAFlood(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p := s.dial().grant(0, 1<<20)
		for id := uint32(1); id < 12_000; id += 4 { // As gRPC does: a ping for each reply, and many cancelled calls.
			p.get(id, "/hold").get(id+2, "/").flush().reset(id, http2.ErrCodeCancel).grant(0, 2).must(p.WritePing(false, p.ping))
			p.expect(fmt.Sprintf("HEADERS %d 200", id+2), fmt.Sprintf("DATA %d 2 END", id+2), "PONG")
		}
		for i := range uint32(30) { // Strain also wears off with time.
			for range 500 {
				p.must(p.WritePing(false, p.ping))
			}
			assert.Len(t, p.take(), 500)
			pass(6 * time.Second)
			p.get(20_001+2*i, "/hold")
		}
	})
}

func TestAnswersToPingsDoNotPileUp(t *testing.T) {
	simulate(t, http1.Config{WriteTimeout: -1}, func(t *testing.T, s *site) {
		p := s.dialWide().get(1, "/size?1000000").flush()
		for i := 0; len(s.outcomes) == 0; i++ {
			require.Less(t, i, 25)
			for range 500 {
				p.must(p.WritePing(false, p.ping))
			}
			p.flush()
			pass(6 * time.Second)
		}
		assert.ErrorContains(t, s.lastErr(), "have not been read")
	})
}

func TestOneBatchOfRequestsDoesNotHogATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, perTurn := &site{world: newWorld(t)}, map[uint64]int{}
		s.serve(func(*http1.Response, *http1.Request) { perTurn[s.loop.Stats().Iterations]++ }, http1.Config{}, nil)
		p := s.dial()
		for id := uint32(1); id < 4000; id += 2 {
			p.get(id, "/")
		}
		assert.Len(t, p.take(), 2000)
		for _, n := range perTurn {
			assert.LessOrEqual(t, n, 256)
		}
	})
}

func TestTinyFramesThatWereOnTheirWayAreNoFlood(t *testing.T) {
	const frames = 11_000
	synctest.Test(t, func(t *testing.T) {
		s := &site{world: newWorld(t)}
		s.serve(func(w *http1.Response, _ *http1.Request) {
			w.Flush()
			for range frames {
				_, _ = w.WriteString("a")
			}
		}, http1.Config{}, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{HighWater: 1 << 20}})
		p := s.dial().post(1, "/stream")
		require.Greater(t, len(p.take()), frames)
		for range frames {
			p.data(1, false, "a").grant(0, 1).grant(1, 1)
		}
		p.must(p.WritePing(false, p.ping)).expect("PONG")
	})
}
