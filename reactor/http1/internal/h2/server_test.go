package h2_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/http1/internal/h2"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A site is a real server, with routes that the tests can watch.
type site struct {
	*world
	addr     string
	served   []string
	held     []*http1.Response
	paused   []*http1.Request
	uploaded strings.Builder
	outcomes []http1.Outcome
}

func simulate(t *testing.T, cfg http1.Config, test func(t *testing.T, s *site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &site{world: newWorld(t)}
		s.serve(s.routes, cfg, nil)
		test(t, s)
	})
}

func (s *site) serve(h http1.Handler, cfg http1.Config, listen *reactor.ListenConfig) {
	cfg.StreamBody = func(r *http1.Request) bool { return strings.HasPrefix(r.Path(), "/stream") }
	cfg.OnDone = func(_ *http1.Request, o http1.Outcome) { s.outcomes = append(s.outcomes, o) }
	ln, err := s.loop.Listen("tcp", "127.0.0.1:0", http1.NewServer(s.loop, h, &cfg).NewHandler, listen)
	require.NoError(s.t, err)
	s.addr = ln.Addr().String()
	s.start()
}

func (s *site) routes(w *http1.Response, r *http1.Request) {
	s.served = append(s.served, r.Target())
	switch r.Path() {
	case "/hold":
		w.Defer()
		s.held = append(s.held, w)
	case "/size":
		size, _ := strconv.Atoi(r.RawQuery())
		_, _ = w.WriteString(pattern(min(max(size, 0), 1<<20)))
	case "/fields":
		for name, value := range r.Headers() {
			_, _ = fmt.Fprintf(w, "%s=%s\n", name, value)
		}
	case "/panic":
		panic("boom")
	case "/stream/early":
		w.SetStatus(http.StatusForbidden)
	case "/stream", "/stream/paused":
		w.Defer()
		r.OnBody(func(piece []byte, last bool) {
			if s.uploaded.Write(piece); last {
				_, _ = fmt.Fprint(w, maps.Collect(r.Trailers()))
				w.End()
			}
		})
		if r.Path() == "/stream/paused" {
			r.PauseBody()
			s.paused = append(s.paused, r)
		}
	default:
		_, _ = w.WriteString("ok" + string(r.Body()))
	}
}

// connect sends the preface, and no frame.
func (s *site) connect() *peer {
	conn, err := reactortest.Dial(s.t, "tcp", s.addr)
	require.NoError(s.t, err)
	p := newPeer(s.t, conn)
	p.pending.WriteString(h2.Preface)
	return p
}

func (s *site) dial(settings ...http2.Setting) *peer {
	p := s.connect()
	return p.must(p.WriteSettings(settings...)).expect().must(p.WriteSettingsAck()).flush()
}

func window(size uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: size}
}

// works checks that the connection still serves a request.
func (p *peer) works(id uint32) *peer {
	p.t.Helper()
	return p.get(id, "/").expect(fmt.Sprintf("HEADERS %d 200", id), fmt.Sprintf("DATA %d 2 END", id))
}

func (s *site) lastErr() error { return s.outcomes[len(s.outcomes)-1].Err }

func TestRequestIsServedHoweverItsBytesAreSplit(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p := s.connect()
		block := p.encode(request("POST", "/stream")...)
		p.must(p.WriteSettings()).must(p.WriteHeaders(http2.HeadersFrameParam{
			StreamID: 1, BlockFragment: block[:3], PadLength: 4, Priority: http2.PriorityParam{Weight: 3},
		}))
		p.must(p.WriteContinuation(1, true, block[3:])).must(p.WriteDataPadded(1, false, []byte("hello"), make([]byte, 7)))
		p.must(p.WriteRawFrame(0x77, 0, 1, []byte("?"))).data(1, false, " world").headers(1, true, "sum=1", "authorization=x")
		for p.pending.Len() > 0 {
			_, err := p.conn.Write(p.pending.Next(1))
			p.must(err)
			synctest.Wait()
		}
		p.expect("HEADERS 1 200", "DATA 1 10 END")
		assert.Equal(t, "hello world", s.uploaded.String())
		assert.Equal(t, "map[sum:1]", p.body(1))
		assert.EqualValues(t, 128, p.settings[http2.SettingMaxConcurrentStreams])
		assert.Zero(t, s.memory())
	})
}

func TestHandlerSeesOneHostAndOneCookie(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p := s.dial()
		for id := uint32(1); id < 8; id += 2 { // The later ones come from the cache.
			p.get(id, "/fields", "cookie=a=1", "host=A", "te=trailers", "cookie=b=2").take()
			assert.Equal(t, "te=trailers\ncookie=a=1; b=2\nhost=A\n", p.body(id))
		}
	})
}

func TestMalformedRequestResetsItsStreamAndReachesNoHandler(t *testing.T) {
	cases := [][]string{
		request("GET", "/a b"), request("GET", "/\r\nx: y"), request("GET", ""), request("GET", "a"), request("GET", "*"),
		request("GET", "http://b/"), request("GET /x", "/"), request("", "/"), request("CONNECT", "/"),
		request("GET", "/", "x=a\r\nb: c"), request("GET", "/", "x=a\nb"), request("GET", "/", "x=a\x00"),
		request("GET", "/", "x= a"), request("GET", "/", "x=a\t"), request("GET", "/", "X=a"), request("GET", "/", "x:y=a"),
		request("GET", "/", "x y=a"), request("GET", "/", "=a"), request("GET", "/", ":=a"),
		request("GET", "/", "host=b"), request("GET", "/", "host=a", "host=a"),
		request("GET", "/", "connection=close"), request("GET", "/", "transfer-encoding=chunked"), request("GET", "/", "te=gzip"),
		request("GET", "/", "upgrade=h2c"), request("GET", "/", ":path=/"), request("GET", "/", ":status=200"),
		request("GET", "/", ":protocol=websocket"), request("GET", "/", "content-length=1"),
		request("GET", "/", "content-length=+0"), request("GET", "/", "content-length=0", "content-length=0"),
		{":method=GET", ":scheme=http", ":path=/"}, {":method=GET", ":authority=a", ":path=/"},
		{":method=GET", ":scheme=http", ":authority=u@a", ":path=/"}, {":method=GET", ":scheme=http", ":authority=a b", ":path=/"},
		{":method=GET", ":scheme=http", ":authority=a", "x=y", ":path=/"},
	}
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p, id := s.dial(), uint32(1)
		for _, fields := range cases {
			for range 3 { // The fields are in the table after the first time.
				assert.Equal(t, []string{fmt.Sprintf("RST %d PROTOCOL_ERROR", id)}, p.headers(id, true, fields...).take(), "%q", fields)
				id += 2
			}
		}
		assert.Empty(t, s.served)
		p.works(id)
	})
}

func TestBodyThatDisagreesWithItsLengthResetsItsStream(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p := s.dial()
		p.post(1, "/stream", "content-length=3").data(1, false, "ab").data(1, true, "cd").expect("RST 1 PROTOCOL_ERROR")
		p.post(3, "/stream", "content-length=3").data(3, true, "ab").expect("RST 3 PROTOCOL_ERROR")
		p.post(5, "/stream", "content-length=3").headers(5, true, "a=b").expect("RST 5 PROTOCOL_ERROR")
		p.post(7, "/", "content-length=3").flush().data(7, true, "abcd").expect("RST 7 PROTOCOL_ERROR")
		p.post(9, "/", "content-length=3").flush().headers(9, true, "a=b").expect("RST 9 PROTOCOL_ERROR")
		p.post(11, "/").flush().headers(11, true, ":path=/").expect("RST 11 PROTOCOL_ERROR")
		p.post(13, "/").flush().headers(13, false, "a=b").expect("RST 13 PROTOCOL_ERROR")
		p.post(15, "/stream").data(15, false, "ab").reset(15, http2.ErrCodeCancel).expect()
		assert.Empty(t, s.served)
		assert.ErrorIs(t, s.lastErr(), http1.ErrClientGone)
		p.works(17).post(19, "/", "content-length=0").expect().data(19, true, "").expect("HEADERS 19 200", "DATA 19 2 END")
	})
}

func TestRefusalsHaveTheStatusesOfHTTP1(t *testing.T) {
	simulate(t, http1.Config{MaxTarget: 100, MaxHeader: 1000, MaxBody: 10}, func(t *testing.T, s *site) {
		p, id := s.dial(), uint32(1)
		for status, fields := range map[int][]string{
			414: request("GET", "/"+strings.Repeat("a", 100)),
			431: request("GET", "/", "x="+strings.Repeat("{", 40_000)),
			417: request("GET", "/", "expect=more"),
			501: {":method=CONNECT", ":authority=a:443"},
			400: request("GET", "/%zz"),
			413: request("POST", "/", "content-length=11"),
		} {
			frames := p.headers(id, false, fields...).data(id, false, "x").take()
			require.Len(t, frames, 2)
			assert.Equal(t, fmt.Sprintf("HEADERS %d %d", id, status), frames[0])
			id += 2
		}
		p.post(id, "/").flush().headers(id, true, "x="+strings.Repeat("a", 1000)).expect("HEADERS 13 431", "DATA 13 32 END")
		assert.Empty(t, s.served)
		assert.Len(t, s.outcomes, 7)
		p.works(15)
	})
}

func TestEarlyReplyIsFollowedByAResetOnceItCanHaveBeenRead(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p := s.dial()
		for id := uint32(1); id < 8; id += 2 {
			p.post(id, "/stream/early").expect(fmt.Sprintf("HEADERS %d 403 END", id))
		}
		p.data(1, true, "ended").reset(3, http2.ErrCodeCancel).data(5, false, pattern(int(p.settings[http2.SettingInitialWindowSize]))).expect()
		p.data(5, false, pattern(p.granted[5])).expect("RST 5 NO_ERROR")
		pass(500 * time.Millisecond)
		p.expect("RST 7 NO_ERROR")
		for id := uint32(9); id <= 9+2*128; id += 2 {
			p.post(id, "/stream/early")
		}
		p.expectLast("RST 9 NO_ERROR")
	})
}

func TestBrokenFramingEndsTheConnection(t *testing.T) {
	raw := func(kind http2.FrameType, flags http2.Flags, id uint32, payload string) func(*peer) {
		return func(p *peer) { p.must(p.WriteRawFrame(kind, flags, id, []byte(payload))) }
	}
	for code, cases := range map[string][]func(*peer){
		"PROTOCOL_ERROR": {
			raw(http2.FrameData, 0, 0, ""), raw(http2.FrameData, 0, 9, "a"), raw(http2.FrameData, http2.FlagDataPadded, 5, "\x01"),
			raw(http2.FrameContinuation, 0, 5, ""), raw(http2.FramePushPromise, 0, 5, "1234"), raw(http2.FramePriority, 0, 9, "\x00\x00\x00\x09a"),
			raw(http2.FrameHeaders, http2.FlagHeadersPadded, 9, "\x01"),
			func(p *peer) { p.get(6, "/") }, func(p *peer) { p.get(1, "/") }, func(p *peer) { p.reset(9, 0) },
			func(p *peer) { p.grant(0, 0) }, func(p *peer) { p.grant(9, 1) }, func(p *peer) { p.set(http2.SettingMaxFrameSize, 1) },
			func(p *peer) { raw(http2.FrameHeaders, 0, 9, "")(p); p.grant(0, 1) },
		},
		"FRAME_SIZE_ERROR":   {raw(http2.FramePing, 0, 0, "a"), raw(http2.FrameData, 0, 5, pattern(16<<10+1))},
		"COMPRESSION_ERROR":  {raw(http2.FrameHeaders, 4, 9, "\xff\x7f"), raw(http2.FrameHeaders, 4, 9, "\x82\x20"), raw(http2.FrameHeaders, 4, 9, "\x04\x05/")},
		"FLOW_CONTROL_ERROR": {func(p *peer) { p.grant(0, 1<<31-1) }, func(p *peer) { p.grant(5, 1).set(http2.SettingInitialWindowSize, 1<<31-1) }},
		"STREAM_CLOSED":      {func(p *peer) { p.get(3, "/") }},
	} {
		simulate(t, http1.Config{}, func(t *testing.T, s *site) {
			for i, send := range cases {
				p := s.dial().works(3).post(5, "/").flush()
				send(p)
				assert.Equal(t, []string{"GOAWAY 5 " + code, "EOF"}, p.take(), "case %d", i)
				assert.ErrorContains(t, s.lastErr(), code)
			}
			p := s.connect()
			p.must(p.WritePing(false, p.ping)).expect("GOAWAY 0 PROTOCOL_ERROR", "EOF")
		})
	}
}

func TestMisuseOfOneStreamResetsOnlyThat(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p := s.dial().works(1).data(1, true, "a").expect("RST 1 STREAM_CLOSED")
		p.get(3, "/hold").flush().data(3, false, "a").expect("RST 3 STREAM_CLOSED")
		p.get(5, "/hold").flush().headers(5, true, "a=b").expect("RST 5 STREAM_CLOSED")
		p.get(7, "/hold").grant(7, 0).expect("RST 7 PROTOCOL_ERROR")
		p.get(9, "/hold").grant(9, 1<<31-1).expect("RST 9 FLOW_CONTROL_ERROR")
		p.post(11, "/stream/paused").data(11, false, pattern(256<<10+1)).expect("RST 11 FLOW_CONTROL_ERROR")
		p.must(p.WriteHeaders(http2.HeadersFrameParam{
			StreamID: 13, BlockFragment: p.encode(request("GET", "/")...), EndHeaders: true, Priority: http2.PriorityParam{StreamDep: 13},
		})).expect("RST 13 PROTOCOL_ERROR")
		p.headers(11, true, "late=trailer").works(15).get(17, "/fields", "late=trailer").take()
		assert.Contains(t, p.body(17), "late=trailer", "a block for a closed stream still changes the table")
		assert.Zero(t, s.memory())
	})
}

func TestPanicAndAbortResetOneStreamWithoutEndingIt(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p := s.dial().get(1, "/hold").get(3, "/panic").expect("HEADERS 3 500", "DATA 3 19 END")
		require.Len(t, s.reported, 1)
		s.reported = nil
		s.onLoop(func() {
			_, _ = s.held[0].WriteString("half")
			s.held[0].Flush()
			s.held[0].Abort()
		})
		p.expect("HEADERS 1 200", "DATA 1 4", "RST 1 INTERNAL_ERROR").works(5)
	})
}

func TestClientThatCancelsOrLeavesAbortsItsRequests(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p := s.dial().get(1, "/hold").get(3, "/hold").flush().reset(1, http2.ErrCodeCancel).expect()
		require.Len(t, s.outcomes, 1)
		assert.ErrorContains(t, s.lastErr(), "CANCEL")
		p.must(p.conn.Close()).flush()
		require.Len(t, s.outcomes, 2)
		assert.ErrorIs(t, s.lastErr(), http1.ErrClientGone)
	})
}

func TestShutdownLosesNoRequestThatWasOnItsWay(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		p, mute := s.dial().get(1, "/hold").flush(), s.dial()
		told := false
		s.onLoop(func() { s.held[0].OnShutdown(func() { told = true }) })
		s.loop.Shutdown(time.Minute)
		p.expect("GOAWAY 2147483647 NO_ERROR", "PING").works(3)
		assert.True(t, told)
		p.pong().expect("GOAWAY 3 NO_ERROR").get(5, "/").expect("RST 5 REFUSED_STREAM")
		pass(2 * time.Second)
		mute.expect("GOAWAY 2147483647 NO_ERROR", "PING", "GOAWAY 0 NO_ERROR", "EOF")
		s.onLoop(s.held[0].End)
		p.expect("HEADERS 1 200 END", "EOF")
	})
}

func TestOnlyAConnectionWithoutStreamsIsIdle(t *testing.T) {
	simulate(t, http1.Config{IdleTimeout: time.Minute}, func(t *testing.T, s *site) {
		p, mute := s.dial().get(1, "/hold").flush(), s.connect().flush()
		pass(time.Hour)
		mute.expect("GOAWAY 0 NO_ERROR", "EOF")
		s.onLoop(s.held[0].End)
		pass(59 * time.Second)
		p.expect("HEADERS 1 200 END").works(3)
		pass(59 * time.Second)
		p.must(p.WritePing(false, p.ping)).expect("PONG")
		pass(time.Second)
		p.expect("GOAWAY 2147483647 NO_ERROR", "PING").pong().expect("GOAWAY 3 NO_ERROR", "EOF")
	})
}

func TestHeadThatStallsGets408(t *testing.T) {
	simulate(t, http1.Config{}, func(t *testing.T, s *site) {
		stall := func(p *peer, id uint32) []byte {
			block := p.encode(request("GET", "/")...)
			p.must(p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block[:1], EndStream: true})).flush()
			pass(9 * time.Second)
			p.expect()
			pass(time.Second)
			return block[1:]
		}
		alone := s.dial()
		stall(alone, 1)
		alone.expect("HEADERS 1 408", "DATA 1 34 END", "GOAWAY 1 NO_ERROR", "EOF")

		p := s.dial().get(1, "/hold")
		p.must(p.WriteContinuation(3, true, stall(p, 3))).expect("HEADERS 3 408", "DATA 3 34 END").works(5)
		stall(p, 7)
		pass(10 * time.Second)
		p.expectLast("RST 7 NO_ERROR", "GOAWAY 7 ENHANCE_YOUR_CALM", "EOF")
		assert.Equal(t, []string{"/hold", "/"}, s.served)
	})
}

func TestIdleConnectionMakesRoomWithGoAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{world: newWorld(t)}
		s.serve(s.routes, http1.Config{}, &reactor.ListenConfig{MaxConns: 2})
		busy, idle := s.dial().works(1).get(3, "/hold").flush(), s.dial().works(1)
		pass(2 * time.Second)
		s.dial().works(1)
		idle.expect("GOAWAY 1 NO_ERROR", "EOF")
		busy.works(5)
	})
}

func TestReplyLosesTheFieldsOfHTTP1Connections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{world: newWorld(t)}
		large := pattern(40_000)
		s.serve(func(w *http1.Response, r *http1.Request) {
			w.SetHeader("Connection", "close")
			w.SetHeader("Keep-Alive", "5")
			w.SetHeader("Set-Cookie", "id=1")
			w.SetHeader("X-Large", large[:len(r.Path())*10_000-9_999])
		}, http1.Config{}, nil)
		p := s.dial()
		for i, path := range []string{"/", "/", "/", "/abc", "/", "/", "/"} {
			id := uint32(2*i + 1)
			switch i {
			case 4:
				p.ReadMetaHeaders.SetAllowedMaxDynamicTableSize(0)
				p.set(http2.SettingHeaderTableSize, 0)
			case 2, 6:
				pass(5 * time.Second) // The encoder forgets its table.
			}
			p.get(id, path).expect(fmt.Sprintf("HEADERS %d 200 END", id))
			assert.Equal(t, []string{":status=200", "set-cookie=id=1", "x-large=" + large[:len(path)*10_000-9_999], "content-length=0"}, p.lines(id))
			assert.True(t, p.fields[id][slices.IndexFunc(p.lines(id), func(l string) bool { return l == "set-cookie=id=1" })+1].Sensitive)
		}
	})
}
