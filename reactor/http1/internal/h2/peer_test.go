package h2_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A world is a running loop on virtual time. What the loop changes may be read after synctest.Wait.
type world struct {
	t        *testing.T
	loop     *reactor.Loop
	reported []error
	stopped  chan struct{}
}

func newWorld(t *testing.T, options ...reactor.Option) *world {
	w := &world{t: t, stopped: make(chan struct{})}
	w.loop = reactortest.New(t, append(options, reactor.WithErrorHandler(func(err error) { w.reported = append(w.reported, err) }))...)
	return w
}

// runningLoop is the loop of the test at hand.
var runningLoop *reactor.Loop

func (w *world) start() {
	runningLoop = w.loop
	go func() {
		defer close(w.stopped)
		_ = w.loop.Run(context.Background()) // The last shutdown has no grace.
	}()
	w.t.Cleanup(func() {
		w.loop.Shutdown(0)
		<-w.stopped
		assert.Empty(w.t, w.reported)
	})
}

// onLoop runs fn on the loop, and waits for all that follows from it.
func (w *world) onLoop(fn func()) {
	synctest.Wait()
	require.NoError(w.t, w.loop.Post(fn))
	synctest.Wait()
}

func (w *world) memory() int {
	synctest.Wait()
	return int(w.loop.Stats().Held)
}

// pass lets virtual time go by. Its post orders what the test has read before what the timers will write.
func pass(d time.Duration) {
	_ = runningLoop.Post(func() {}) // A loop that has closed writes nothing.
	time.Sleep(d)
	synctest.Wait()
}

// A peer speaks raw frames with x/net's Framer. What it writes leaves in one piece, at the next flush or take.
type peer struct {
	*http2.Framer
	t       testing.TB
	conn    net.Conn
	pending bytes.Buffer
	block   bytes.Buffer
	encoder *hpack.Encoder

	bodies   map[uint32][]byte
	fields   map[uint32][]hpack.HeaderField // the latest block of each stream
	granted  map[uint32]int                 // the sum of the window updates
	settings map[http2.SettingID]uint32
	ping     [8]byte
}

func newPeer(t testing.TB, conn net.Conn) *peer {
	p := &peer{t: t, conn: conn, bodies: map[uint32][]byte{}, fields: map[uint32][]hpack.HeaderField{}, granted: map[uint32]int{}}
	p.settings, p.encoder, p.Framer = map[http2.SettingID]uint32{}, hpack.NewEncoder(&p.block), http2.NewFramer(&p.pending, conn)
	p.AllowIllegalWrites, p.ReadMetaHeaders = true, hpack.NewDecoder(4096, nil)
	return p
}

// encode makes a block of fields that are written as name=value.
func (p *peer) encode(fields ...string) []byte {
	p.block.Reset()
	for _, field := range fields {
		name, value, _ := strings.Cut(field, "=")
		require.NoError(p.t, p.encoder.WriteField(hpack.HeaderField{Name: name, Value: value}))
	}
	return bytes.Clone(p.block.Bytes())
}

func (p *peer) must(err error) *peer {
	p.t.Helper()
	require.NoError(p.t, err)
	return p
}

func (p *peer) headers(id uint32, end bool, fields ...string) *peer {
	block := p.encode(fields...)
	n := min(len(block), 16<<10)
	p.must(p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block[:n], EndStream: end, EndHeaders: n == len(block)}))
	for block = block[n:]; len(block) > 0; block = block[n:] {
		n = min(len(block), 16<<10)
		p.must(p.WriteContinuation(id, n == len(block), block[:n]))
	}
	return p
}

func request(method, path string, fields ...string) []string {
	return append([]string{":method=" + method, ":scheme=http", ":authority=a", ":path=" + path}, fields...)
}

func (p *peer) get(id uint32, path string, fields ...string) *peer {
	return p.headers(id, true, request("GET", path, fields...)...)
}

func (p *peer) post(id uint32, path string, fields ...string) *peer {
	return p.headers(id, false, request("POST", path, fields...)...)
}

func (p *peer) data(id uint32, end bool, body string) *peer {
	for ; len(body) > 16<<10; body = body[16<<10:] {
		p.must(p.WriteData(id, false, []byte(body[:16<<10])))
	}
	return p.must(p.WriteData(id, end, []byte(body)))
}

func (p *peer) reset(id uint32, code http2.ErrCode) *peer { return p.must(p.WriteRSTStream(id, code)) }

func (p *peer) grant(id uint32, n int) *peer { return p.must(p.WriteWindowUpdate(id, uint32(n))) }

func (p *peer) set(id http2.SettingID, value uint32) *peer {
	return p.must(p.WriteSettings(http2.Setting{ID: id, Val: value}))
}

func (p *peer) flush() *peer {
	if p.pending.Len() > 0 {
		_, _ = p.pending.WriteTo(p.conn) // The other end may have closed, which reading shows.
		p.pending.Reset()
	}
	synctest.Wait()
	return p
}

// next describes the next frame, or returns "" if none comes. DATA that does not end its stream shows its size.
func (p *peer) next() string {
	p.must(p.conn.SetReadDeadline(time.Now().Add(time.Microsecond)))
	f, err := p.ReadFrame()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return ""
	}
	if err != nil {
		return err.Error()
	}
	id, end := f.Header().StreamID, ""
	if f.Header().Flags.Has(http2.FlagDataEndStream) {
		end = " END"
	}
	switch f := f.(type) {
	case *http2.MetaHeadersFrame:
		p.fields[id] = f.Fields
		return fmt.Sprintf("HEADERS %d %s%s", id, f.Fields[0].Value, end)
	case *http2.DataFrame:
		p.bodies[id] = append(p.bodies[id], f.Data()...)
		return fmt.Sprintf("DATA %d %d%s", id, len(f.Data()), end)
	case *http2.RSTStreamFrame:
		return fmt.Sprintf("RST %d %v", id, f.ErrCode)
	case *http2.GoAwayFrame:
		return fmt.Sprintf("GOAWAY %d %v", f.LastStreamID, f.ErrCode)
	case *http2.WindowUpdateFrame:
		p.granted[id] += int(f.Increment)
		return p.next()
	case *http2.PingFrame:
		if p.ping = f.Data; f.IsAck() {
			return "PONG"
		}
		return "PING"
	case *http2.SettingsFrame:
		for i := range f.NumSettings() {
			p.settings[f.Setting(i).ID] = f.Setting(i).Val
		}
		return p.next()
	}
	return f.Header().String()
}

// take returns all the frames that come, but for settings and window updates.
func (p *peer) take() (frames []string) {
	p.flush()
	for f := p.next(); f != ""; f = p.next() {
		if frames = append(frames, f); f == "EOF" || strings.Contains(f, "read") {
			break
		}
	}
	return frames
}

func (p *peer) expect(frames ...string) *peer {
	p.t.Helper()
	require.Equal(p.t, frames, p.take())
	return p
}

// expectLast checks how the frames that come end.
func (p *peer) expectLast(frames ...string) *peer {
	p.t.Helper()
	all := p.take()
	require.Equal(p.t, frames, all[max(len(all)-len(frames), 0):])
	return p
}

func (p *peer) body(id uint32) string { return string(p.bodies[id]) }

func (p *peer) pong() *peer { return p.must(p.WritePing(true, p.ping)) }

// lines returns a stream's latest fields as name=value, without the date.
func (p *peer) lines(id uint32) (lines []string) {
	for _, f := range p.fields[id] {
		lines = append(lines, f.Name+"="+f.Value)
	}
	return slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "date=") })
}

// pattern returns n bytes in which a piece that is lost or misplaced shows.
func pattern(n int) string { return longPattern()[:n] }

var longPattern = sync.OnceValue(func() string {
	var text []byte
	for len(text) < 1<<20 {
		text = append(strconv.AppendInt(text, int64(len(text)), 16), ',')
	}
	return string(text)
})
