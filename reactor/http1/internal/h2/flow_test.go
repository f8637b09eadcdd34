package h2_test

import (
	"fmt"
	"net/http"
	"runtime"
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

// dialWide connects with windows that never run out.
func (s *site) dialWide() *peer { return s.dial(window(1<<30)).grant(0, 1<<30) }

func TestReplyFollowsBothWindows(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p := s.dial(window(0)).get(1, "/size?70000").expect("HEADERS 1 200")
		p.grant(1, 3).expect("DATA 1 3").set(http2.SettingInitialWindowSize, 10).expect("DATA 1 10")
		p.set(http2.SettingInitialWindowSize, 0).grant(1, 10).expect()
		p.grant(1, 1<<20).take()
		assert.Len(t, p.body(1), 65535)
		p.get(3, "/size?0").expect("HEADERS 3 200 END")
		p.grant(0, 1<<20).expect("DATA 1 4465 END")
		assert.Equal(t, pattern(70000), p.body(1))
	})
}

func TestSmallReplyOvertakesLargeOnesWhichShareTheRest(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		const size = 1 << 20
		p := s.dialWide()
		for id := uint32(1); id < 40; id += 2 {
			p.get(id, fmt.Sprint("/size?", size))
		}
		p.flush()
		for range 100 {
			p.next()
		}
		frames := p.get(41, "/").take()
		assert.Less(t, slices.Index(frames, "DATA 41 2 END"), 24, "it waits for the sockets' buffers and one queue")
		firstEnd := slices.IndexFunc(frames, func(f string) bool { return strings.HasSuffix(f, "END") && f != "DATA 41 2 END" })
		assert.Greater(t, firstEnd, len(frames)*3/4, "the large ones end together")
		for id := uint32(1); id < 40; id += 2 {
			require.True(t, p.body(id) == pattern(size), "stream %d", id)
		}
		assert.Len(t, s.outcomes, 21)
		assert.Zero(t, s.memory())
	})
}

func TestWritersThatWakeLaterStillTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, piece := &site{world: newWorld(t)}, pattern(8<<10)
		s.serve(func(w *http1.Response, _ *http1.Request) {
			w.Defer()
			w.Flush()
			fill := func() {
				for !w.Full() {
					_, _ = w.WriteString(piece)
				}
			}
			w.OnDrain(fill)
			fill()
		}, http1.Config{}, nil)
		p := s.dialWide().get(1, "/").get(3, "/").get(5, "/").flush()
		for range 600 {
			p.next()
		}
		for _, id := range []uint32{1, 3, 5} {
			assert.Greater(t, len(p.body(id)), 100*len(piece), "stream %d", id)
		}
	})
}

func TestReplyThatGetsNoWindowIsResetAlone(t *testing.T) {
	simulate(t, http1.Config{WriteTimeout: time.Minute}, func(t *testing.T, s *site) {
		p := s.dial(window(2)).get(1, "/size?9").get(3, "/size?9").get(5, "/hold").expectLast("DATA 3 2").works(7)
		pass(59 * time.Second)
		p.grant(3, 1).expect("DATA 3 1")
		pass(time.Second)
		p.expect("RST 1 CANCEL")
		assert.ErrorIs(t, s.lastErr(), reactor.ErrWriteTimeout)
		pass(time.Hour)
		p.expect("RST 3 CANCEL").works(9)

		p = s.dial(window(1<<20)).get(1, "/size?70000")
		p.take()
		pass(time.Minute)
		p.expect("RST 1 CANCEL")
	})
}

func TestWriteDeadlineAllowsALongerStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{world: newWorld(t)}
		s.serve(http1.Adapt(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			assert.NoError(t, http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour)))
			for range 64 {
				_, _ = w.Write(make([]byte, 64<<10))
			}
		}), nil), http1.Config{}, nil)
		noWindow, notReading := s.dial(window(0)).grant(0, 1<<30).get(1, "/").flush(), s.dialWide().get(1, "/").flush()
		pass(59 * time.Minute)
		for _, p := range []*peer{noWindow.grant(1, 1<<30), notReading} {
			p.take()
			assert.Equal(t, 4<<20, len(p.body(1)))
		}
	})
}

func TestClientThatReadsNothingIsDropped(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		s.dialWide().get(1, "/size?1000000").flush()
		pass(time.Minute)
		require.Len(t, s.outcomes, 1)
		assert.ErrorIs(t, s.lastErr(), reactor.ErrWriteTimeout)
		assert.LessOrEqual(t, s.outcomes[0].Bytes, int64(128<<10), "only what reached the kernel counts")
		assert.Zero(t, s.memory())
	})
}

func TestPausedUploadIsChargedAndHoldsUpNoOther(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p := s.dial()
		size := int(p.settings[http2.SettingInitialWindowSize])
		body := pattern(2 * size)
		p.post(1, "/stream/paused").data(1, false, body[:size]).expect()
		assert.InDelta(t, size, s.memory(), 80<<10)
		assert.Zero(t, p.granted[1])
		p.post(3, "/").data(3, true, "!").expect("HEADERS 3 200", "DATA 3 3 END")

		s.onLoop(s.paused[0].ResumeBody)
		p.expect()
		require.GreaterOrEqual(t, p.granted[1], size/2)
		body = body[:size+p.granted[1]]
		s.onLoop(s.paused[0].PauseBody)
		p.data(1, false, body[size:]).headers(1, true, "a=b").expect()
		s.onLoop(s.paused[0].ResumeBody)
		p.expect("HEADERS 1 200", "DATA 1 8 END")
		assert.True(t, body == s.uploaded.String())
		assert.Zero(t, s.memory())
	})
}

func TestWindowComesBackForDataThatGoesNowhere(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p, body := s.dial(), pattern(128<<10)
		before := p.granted[0]
		p.post(1, "/stream/early").data(1, false, body).expect("HEADERS 1 403 END")
		p.post(3, "/", "X=malformed").data(3, false, body).expect("RST 3 PROTOCOL_ERROR")
		p.post(5, "/stream/paused").data(5, false, body).flush().reset(5, http2.ErrCodeCancel).expect()
		p.post(7, "/stream")
		for range 512 {
			p.must(p.WriteDataPadded(7, false, []byte("a"), make([]byte, 254)))
		}
		p.expect()
		assert.Equal(t, 4*len(body), p.granted[0]-before)
		assert.Equal(t, len(body), p.granted[7])
	})
}

func TestUploadWindowGrowsOnlyWithTheRoundTrip(t *testing.T) {
	for roundTrip, want := range map[time.Duration]int{100 * time.Microsecond: 256 << 10, 50 * time.Millisecond: 4 << 20} {
		simulate(t, http1.Config{}, func(t *testing.T, s *site) {
			p, sent, open := s.connect(), 0, 0
			p.must(p.WriteSettings()).expect()
			pass(roundTrip)
			p.must(p.WriteSettingsAck()).post(1, "/stream")
			for range 5 {
				open = int(p.settings[http2.SettingInitialWindowSize]) + p.granted[1] - sent
				sent += open
				p.data(1, false, string(make([]byte, open))).expect()
				pass(roundTrip)
			}
			assert.LessOrEqual(t, open, want)
			assert.GreaterOrEqual(t, open, want/2)
		})
	}
}

func TestStalledClientsStayWithinTheMemoryLimit(t *testing.T) {
	const limit, streams, idleCost = 16 << 20, 100, 12 << 10
	clients := 1000
	if testing.Short() || raceEnabled {
		clients = 200
	}
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	synctest.Test(t, func(t *testing.T) {
		s, reply := &site{world: newWorld(t, reactor.WithMemoryLimit(limit))}, make([]byte, 1000)
		ln, err := s.loop.Listen("tcp", "127.0.0.1:0", http1.NewServer(s.loop, func(w *http1.Response, _ *http1.Request) { _, _ = w.Write(reply) }, nil).NewHandler, nil)
		require.NoError(t, err)
		s.addr = ln.Addr().String()
		s.start()
		light, before := s.dial(), heap()
		for i := range clients {
			p := s.dial(window(0))
			for id := range uint32(streams) {
				p.get(2*id+1, "/")
			}
			p.take()
			require.LessOrEqual(t, s.memory(), limit)
			if i%100 == 0 {
				light.get(uint32(i+1), "/").expectLast(fmt.Sprintf("DATA %d 1000 END", i+1))
			}
		}
		assert.Positive(t, s.loop.Stats().Shed)
		assert.Less(t, heap()-before, limit*5/4+clients*idleCost)
	})
}

func TestClientThatIsShedIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{world: newWorld(t, reactor.WithMemoryLimit(200<<10))}
		s.serve(s.routes, http1.Config{}, nil)
		p := s.dial().post(1, "/stream/paused").data(1, false, pattern(250<<10))
		p.expect("HEADERS 1 503", "DATA 1 30 END", "GOAWAY 1 ENHANCE_YOUR_CALM", "EOF")
		s.dial().works(1)
	})
}

func TestProxyShedsTheClientThatStallsAndNotItsUpstream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		upstream, front := &site{world: newWorld(t)}, &site{world: newWorld(t, reactor.WithMemoryLimit(2<<20))}
		upstream.serve(upstream.routes, http1.Config{}, nil)
		proxy, err := http1.NewProxy(front.loop, []string{"h2c://" + upstream.addr}, nil)
		require.NoError(t, err)
		front.serve(proxy, http1.Config{}, nil)
		light := front.dial().headers(1, true, request("POST", "/hold")...).expect()
		for range 30 {
			front.dial(window(0)).get(1, "/size?1000000").take()
		}
		assert.Positive(t, front.loop.Stats().Shed)
		upstream.onLoop(upstream.held[0].End)
		light.expect("HEADERS 1 200 END")
	})
}
