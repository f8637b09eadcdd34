package h2_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/net/http2"

	"github.com/evloop/evloop/reactor/http1"
)

// FuzzFrames sends any bytes, in two parts, to a server. It must answer in valid frames, or end the connection with
// a GOAWAY, and must keep nothing when the client has left.
func FuzzFrames(f *testing.F) {
	for _, write := range []func(p *peer){
		func(p *peer) { p.get(1, "/").get(3, "/a").get(5, "/size?70000").grant(0, 9).grant(5, 9) },
		func(p *peer) { p.post(1, "/stream", "content-length=2").data(1, false, "ab").headers(1, true, "a=b") },
		func(p *peer) { p.post(1, "/stream/paused").data(1, true, "ab").reset(1, http2.ErrCodeCancel) },
		func(p *peer) {
			p.set(http2.SettingInitialWindowSize, 1).get(1, "/fields", "cookie=a", "cookie=b").get(3, "/hold")
		},
		func(p *peer) {
			p.must(p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, PadLength: 2, Priority: http2.PriorityParam{Weight: 1}}))
			p.must(p.WriteContinuation(1, true, p.encode(request("POST", "/")...))).must(p.WriteDataPadded(1, true, []byte("a"), []byte{0}))
			p.must(p.WritePing(false, p.ping)).must(p.WriteGoAway(0, 0, []byte("bye")))
		},
	} {
		p := newPeer(f, nil)
		write(p)
		f.Add(p.pending.Bytes(), uint8(20))
	}
	f.Fuzz(func(t *testing.T, input []byte, cut uint8) {
		simulate(t, http1.Config{MaxInFlight: 3}, func(t *testing.T, s *site) {
			p, at := s.dial(), min(int(cut), len(input))
			p.pending.Write(input[:at])
			p.flush().pending.Write(input[at:])
			frames := p.take()
			for i, frame := range frames {
				if frame == "EOF" {
					assert.Contains(t, frames[max(i-1, 0)], "GOAWAY")
				} else {
					assert.Regexp(t, "^(HEADERS|DATA|RST|PONG|GOAWAY)", frame)
				}
			}
			p.must(p.conn.Close())
			assert.Zero(t, s.memory())
		})
	})
}
