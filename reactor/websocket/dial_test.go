package websocket

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/reactortest"
)

// dialOut starts a client on the rig's loop. It keeps the messages that it gets.
func (s *rig) dialOut(ctx context.Context, url string, cfg *DialConfig) *session {
	h := &session{rig: &rig{setup: setup{onMessage: keepOnly}, t: s.t}, closed: make(chan struct{})}
	s.onLoop(func() {
		Dial(ctx, s.loop, url, h, cfg)
		assert.False(s.t, h.over, "no callback may run inside the call")
	})
	return h
}

// answerDial has a client dial a server that the test plays. "KEY" in the answer becomes the right proof.
func (s *rig) answerDial(cfg *DialConfig, answer string) (server *client, h *session) {
	ln, err := reactortest.Listen(s.t, "tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	h = s.dialOut(s.t.Context(), "ws://"+ln.Addr().String(), cfg)
	conn, err := ln.Accept()
	require.NoError(s.t, err)
	server = newClient(s.t, conn)
	req, err := http.ReadRequest(server.in)
	require.NoError(s.t, err)
	_, _ = io.WriteString(conn, strings.ReplaceAll(answer, "KEY", acceptKey(req.Header.Get("Sec-WebSocket-Key"))))
	synctest.Wait()
	return server, h
}

const switching = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: WebSocket\r\nConnection: upgrade\r\nSec-WebSocket-Accept: KEY\r\n"

// readMasked reads a client's frame of under 126 bytes.
func readMasked(t *testing.T, in *bufio.Reader) (f wireFrame, key string) {
	head := make([]byte, 6)
	_, err := io.ReadFull(in, head)
	require.NoError(t, err)
	require.NotZero(t, head[1]&0x80)
	payload := make([]byte, head[1]&0x7f)
	_, err = io.ReadFull(in, payload)
	require.NoError(t, err)
	for i := range payload {
		payload[i] ^= head[2+i%4]
	}
	return wireFrame{head[0], string(payload)}, string(head[2:])
}

func TestClientTalksToOurServer(t *testing.T) {
	messages := []string{"", "héllo", letters(126), noise(5000), letters(5000), large, noise(70_000), letters(5000)}
	for _, server := range []Config{{}, compressing, keepingContext} {
		for _, client := range []Config{compressing, keepingContext} {
			simulate(t, setup{Config: server}, func(t *testing.T, s *rig) {
				h := s.dialOut(t.Context(), " WS://"+s.addr+"/ws ", &DialConfig{Config: client})
				require.NotNil(t, h.conn)
				var want []string
				s.onLoop(func() {
					for _, msg := range messages {
						prepared, _ := Prepare(Binary, []byte(msg))
						assert.NoError(t, h.conn.Send(Binary, []byte(msg)))
						assert.NoError(t, h.conn.SendPrepared(prepared))
						want = append(want, msg, msg)
					}
				})
				time.Sleep(10 * period) // in which each end pings the other
				s.onLoop(func() {
					assert.True(t, assert.ObjectsAreEqual(want, h.messages))
					assert.Equal(t, server.Compress, s.loop.Stats().BytesWritten < uint64(4*len(large)))
					assert.NoError(t, h.conn.Close(4000, "bye"))
				})
				h.requireClosed(Status{4000, "bye"}, nil)
				s.sessions[0].requireClosed(Status{4000, "bye"}, nil)
			})
		}
	}
}

func TestClientSpellsItsFieldsAsTheRFCDoes(t *testing.T) {
	var names []string
	route := func(s *rig, w *http1.Response, r *http1.Request) {
		for name := range r.Headers() {
			if strings.HasPrefix(strings.ToLower(name), "sec-") {
				names = append(names, strings.Clone(name))
			}
		}
		s.upgrade(w, r)
	}
	simulate(t, setup{route: route}, func(t *testing.T, s *rig) {
		header := http.Header{"Sec-Websocket-Protocol": {"v1"}, "Sec-Websocket-Version": {"8"}}
		s.dialOut(t.Context(), "ws://"+s.addr, &DialConfig{Config: compressing, Header: header})
		assert.ElementsMatch(t, []string{"Sec-WebSocket-Extensions", "Sec-WebSocket-Key", "Sec-WebSocket-Protocol", "Sec-WebSocket-Version"}, names)
	})
}

func TestClientSendsItsHeadersAndSubprotocols(t *testing.T) {
	route := func(s *rig, w *http1.Response, r *http1.Request) {
		assert.Equal(t, "/rooms?id=1", r.Target())
		assert.Equal(t, "id=7", r.Header("Cookie"))
		assert.Equal(t, "Basic dTpw", r.Header("Authorization"))
		assert.Equal(t, "v3, v2, v1", r.Header("Sec-WebSocket-Protocol"))
		s.upgrade(w, r)
	}
	simulate(t, setup{Config: Config{Subprotocols: []string{"v1"}}, route: route}, func(t *testing.T, s *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		h := s.dialOut(ctx, "ws://u:p@"+s.addr+"/rooms?id=1", &DialConfig{
			Config: Config{Subprotocols: []string{"v3", "v2"}},
			Header: http.Header{"cookie": {"id=7"}, "sec-websocket-protocol": {"v1"}, "sec-websocket-key": {"ignored"}},
		})
		cancel()
		require.NotNil(t, h.conn)
		assert.Equal(t, "v1", h.conn.Subprotocol())
		s.onLoop(func() { assert.Equal(t, s.addr, h.conn.RemoteAddr().String()) })
		s.loop.Shutdown(5 * time.Second)
		<-s.stopped
		assert.NoError(t, s.runErr)
		assert.Equal(t, GoingAway, h.status.Code)
	})
}

func TestRefusalGivesItsStatusHeadersAndTheStartOfItsBody(t *testing.T) {
	for rest, body := range map[string]string{
		"Content-Length: 4\r\n\r\nwho?": "who?",
		"\r\n" + letters(10_000):        letters(longestRefusal), // and it never ends
	} {
		simulate(t, setup{}, func(t *testing.T, s *rig) {
			_, h := s.answerDial(nil, "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Bearer\r\n"+rest)
			require.True(t, h.over)
			h.requireClosed(abnormal, ErrHandshake)
			var refusal *RefusalError
			require.ErrorAs(t, h.err, &refusal)
			assert.ErrorContains(t, h.err, "401 Unauthorized")
			assert.Equal(t, 401, refusal.Status)
			assert.Equal(t, "Bearer", refusal.Header.Get("www-authenticate"))
			assert.Equal(t, body, string(refusal.Body))
			assert.Nil(t, h.conn)
			time.Sleep(5 * time.Second)
			assert.Zero(t, s.loop.Stats().Conns)
		})
	}
}

func TestBadAnswerFailsTheDialAndNamesTheFault(t *testing.T) {
	for _, tc := range []struct {
		config         Config
		answer, reason string
	}{
		{Config{}, strings.Replace(switching, "KEY", handshakeAcceptKey, 1), "Accept"},
		{Config{}, switching + "Sec-WebSocket-Protocol: v1\r\n", "subprotocol"},
		{Config{Subprotocols: []string{"v1", "v2"}}, switching + "Sec-WebSocket-Protocol: v1, v2\r\n", "subprotocol"},
		{Config{}, switching + offerDeflate + "\r\n", "not offered"},
		{compressing, switching + offerDeflate + ", permessage-deflate\r\n", "not offered"},
		{compressing, switching + offerDeflate + "; client_max_window_bits\r\n", "parameter"},
		{compressing, switching + "Sec-WebSocket-Extensions: mux\r\n", "not known"},
	} {
		simulate(t, setup{}, func(t *testing.T, s *rig) {
			_, h := s.answerDial(&DialConfig{Config: tc.config}, tc.answer+"\r\n")
			h.requireClosed(abnormal, ErrHandshake)
			assert.ErrorContains(t, h.err, tc.reason)
			assert.Nil(t, h.conn)
			assert.Zero(t, s.loop.Stats().Conns)
		})
	}
}

// prober tries every method of a connection that never opened.
type prober struct {
	BaseHandler
	t   *testing.T
	err error
}

func (p *prober) OnClose(c *Conn, _ Status, err error) {
	p.err = err
	c.PauseRead()
	c.ResumeRead()
	c.Yield()
	c.Abort(nil)
	assert.ErrorIs(p.t, c.Send(Text, nil), net.ErrClosed)
	assert.ErrorIs(p.t, c.Close(Normal, ""), net.ErrClosed)
	assert.True(p.t, c.Loop() != nil && c.LocalAddr() == nil && c.RemoteAddr() == nil && c.Queued() == 0 && !c.Full())
}

func TestDialThatGetsNoAnswerGivesOnCloseAlone(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		silent, err := reactortest.Listen(t, "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		s.dialOut(t.Context(), "ws://127.0.0.1:1", nil).requireClosed(abnormal, syscall.ECONNREFUSED)
		s.dialOut(t.Context(), "ws://"+silent.Addr().String(), nil).requireClosed(abnormal, os.ErrDeadlineExceeded)
		ctx, cancel := context.WithCancel(t.Context())
		h := s.dialOut(ctx, "wss://"+silent.Addr().String(), nil)
		cancel()
		h.requireClosed(abnormal, context.Canceled)

		for url, reason := range map[string]string{"chat.test/ws": "must begin with ws://", "ws://[": "parse", "ws:///ws": "no host"} {
			p := &prober{t: t}
			s.onLoop(func() { Dial(t.Context(), s.loop, url, p, nil) })
			assert.ErrorContains(t, p.err, reason)
		}
	})
}

func TestClientMasksWithFreshKeysAndLetsTheServerCloseFirst(t *testing.T) {
	for _, serverCloses := range []bool{true, false} {
		simulate(t, setup{}, func(t *testing.T, s *rig) {
			server, h := s.answerDial(nil, switching+"\r\n"+"\x81\x05early"+"\x89\x01?"+"\x88\x02\x03\xe8"+"\x81\x04late")
			began := time.Now()
			first, firstKey := readMasked(t, server.in)
			second, secondKey := readMasked(t, server.in)
			assert.Equal(t, []wireFrame{{pong, "?"}, closeFrame(Normal, "")}, []wireFrame{first, second})
			assert.NotEqual(t, firstKey, secondKey)
			if serverCloses {
				require.NoError(t, server.CloseWrite())
			}
			server.expectEnd()
			assert.Equal(t, serverCloses, time.Since(began) < serversTurn)
			h.requireClosed(Status{Code: Normal}, nil)
			assert.Equal(t, []string{"early"}, h.messages)
		})
	}
}

func TestClientRefusesAMaskedFrame(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		server, h := s.answerDial(nil, switching+"\r\n")
		server.send(wireFrame{text, "masked"})
		answer, _ := readMasked(t, server.in)
		assert.Equal(t, closeFrame(ProtocolError, "").payload, answer.payload[:2])
		server.expectEnd()
		h.requireClosed(abnormal, ErrProtocol)
	})
}

func TestClientKeepsTheContextOfAServerThatInsists(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		server, h := s.answerDial(&DialConfig{Config: compressing}, switching+offerDeflate+"; client_max_window_bits=9\r\n\r\n")
		msg := noise(100)
		for _, payload := range squeeze(msg, msg) {
			server.write(append([]byte{blob | squeezed, byte(len(payload))}, payload...))
		}
		synctest.Wait()
		assert.Equal(t, []string{msg, msg}, h.messages)
		assert.Equal(t, 512, h.conn.compression.window)
	})
}
