package http1

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor"
)

var wireSeeds = flag.Uint64("wires", 25, "how many seeds TestRandomExchangesAreTheSameOnBothWires tries")

// Each seed runs a few scenes side by side, over HTTP/1.1 and then over HTTP/2. What the handler, OnDone and the
// client see must be what the scene says, and the same on both. Nothing may be left behind.
func TestRandomExchangesAreTheSameOnBothWires(t *testing.T) {
	file := fileWith(t, sceneText())
	for seed := range *wireSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, scenes := rand.New(rand.NewPCG(seed, 3)), make([]*scene, 6)
			for id := range scenes {
				scenes[id] = newScene(random, id)
			}
			stop := newStop(random)
			var runs [][]record
			onBoth(t, func(_ *testing.T, c *asker) {
				st := &stage{asker: c, file: file, scenes: scenes, records: make([]record, len(scenes))}
				st.perform(stop)
				runs = append(runs, st.records)
			})
			for _, s := range scenes {
				if s.LeavesAfter == 0 && stop == nil && len(runs) == 2 {
					assert.Equal(t, runs[0][s.ID], runs[1][s.ID], "%v", s)
				}
			}
		})
	}
}

// newStop returns a way to end the loop in the middle of things, or more often nil.
func newStop(random *rand.Rand) func(*reactor.Loop) {
	at, grace := time.Duration(random.IntN(3000))*time.Millisecond, oneOf(random, 0, time.Second, time.Minute)
	return oneOf(random, nil, nil, nil, nil, nil, nil,
		func(l *reactor.Loop) { l.SetTimeout(at, func() { l.Shutdown(grace) }) },
		func(l *reactor.Loop) { l.SetTimeout(at, func() { _ = l.Close() }) })
}

func (st *stage) perform(stop func(*reactor.Loop)) {
	t := st.t
	st.transport.ExpectContinueTimeout = time.Hour
	st.adapted = Adapt(st, nil)
	st.serve(Streaming(st.serveScene), &Config{OnDone: st.noteOutcome})
	st.onLoop(func() {
		st.proxies = make(map[layerKind]Handler)
		for layer, scheme := range map[layerKind]string{proxiesHTTP1: "http://", proxiesHTTP2: "h2c://"} {
			proxy, err := NewProxy(st.loop, []string{scheme + st.addr}, nil)
			assert.NoError(t, err)
			st.proxies[layer] = proxy
		}
		if stop != nil {
			stop(st.loop)
		}
	})
	var clients sync.WaitGroup
	for _, s := range st.scenes {
		clients.Go(func() { st.visit(s) })
	}
	clients.Wait()
	pass(10 * time.Minute)

	for _, s := range st.scenes {
		if stop == nil {
			st.check(s)
		}
	}
	assert.Equal(t, st.begun, st.ended, "exchanges that have begun, and have ended")
	assert.Zero(t, st.filesOut, "files that were never given back")
	assert.Zero(t, st.repliesOut, "replies that are still waiting")
	assert.Zero(t, st.openConns())
	if stop == nil { // An adapted handler that outlasts its loop has nobody to give its memory back to.
		assert.Zero(t, st.loop.Stats().Held)
	}
	for _, err := range st.reported {
		assert.ErrorAs(t, err, new(*reactor.PanicError))
		assert.ErrorContains(t, err, "as the scene says")
	}
	st.reported = nil
}

// check compares a scene's record with what the scene says.
func (st *stage) check(s *scene) {
	t, seen := st.t, &st.records[s.ID]
	trailer := map[bool]string{true: "upload"}[s.SendsTrailer]
	request := describeRequest(s, s.Method, s.Target, s.Header, []byte(sceneText()[:max(s.Upload, 0)]), trailer)
	switch {
	case s.LeavesAfter > 0:
		assert.Contains(t, []string{"", request}, seen.Handler, "%v", s)
	case s.tooLarge():
		assert.Equal(t, record{"", "413", "413"}, *seen, "%v", s)
	case s.Ending != endsWell:
		assert.Equal(t, record{request, "failed: true", "failed"}, *seen, "%v", s)
	default:
		assert.Equal(t, request, seen.Handler, "%v", s)
		assert.Equal(t, fmt.Sprint(s.Status, len(s.reply()), nil), seen.Outcome, "%v", s)
		trailer := map[bool]string{true: "reply"}[s.Trailer && s.sendsBody()]
		assert.Contains(t, seen.Client, fmt.Sprintf("%d %s trailer %q", s.Status, digest([]byte(s.reply())), trailer), "%v", s)
	}
}

// A dawdler is a reader that waits before each 32 KiB.
type dawdler struct {
	io.Reader
	left int
}

func (d *dawdler) Read(p []byte) (int, error) {
	if d.left == 0 {
		time.Sleep(300 * time.Millisecond)
		d.left = 32 << 10
	}
	n, err := d.Reader.Read(p[:min(len(p), d.left)])
	d.left -= n
	return n, err
}

func (s *scene) request(ctx context.Context) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, s.Method, "http://a"+s.Target, nil) // The scene's parts are valid.
	req.Header = http.Header{"Scene": {strconv.Itoa(s.ID)}, "Note": {s.Header}}
	if s.Upload < 0 || s.Upload == 0 && !s.Unsized {
		return req
	}
	req.Body, req.ContentLength = io.NopCloser(strings.NewReader(sceneText()[:s.Upload])), int64(s.Upload)
	if s.SlowUpload {
		req.Body = io.NopCloser(&dawdler{Reader: req.Body})
	}
	if s.Unsized {
		req.ContentLength = -1
	}
	if s.Expects {
		req.Header.Set("Expect", "100-continue")
	}
	if s.SendsTrailer {
		req.Trailer = http.Header{"Sum": {"upload"}}
	}
	return req
}

// visit is a scene's client.
func (st *stage) visit(s *scene) {
	time.Sleep(s.Start)
	patience := s.LeavesAfter
	if patience == 0 {
		patience = 5 * time.Minute
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(status int, _ textproto.MIMEHeader) error {
		assert.True(st.t, status == http.StatusContinue && s.Expects || status == http.StatusEarlyHints && s.Hint, "%d for %v", status, s)
		return nil
	}})
	var body []byte
	res, err := st.transport.RoundTrip(s.request(ctx))
	if err == nil {
		defer res.Body.Close()
		reader := io.Reader(res.Body)
		if s.SlowReader {
			reader = &dawdler{Reader: reader}
		}
		body, err = io.ReadAll(reader)
	}
	if res != nil && res.StatusCode == s.Status {
		assert.True(st.t, strings.HasPrefix(s.reply(), string(body)), "wrong bytes for %v", s)
	}
	seen := &st.records[s.ID].Client
	switch {
	case ctx.Err() != nil:
		*seen = "no answer in time"
	case s.Ending != endsWell && !s.tooLarge() && (err != nil || res.StatusCode >= http.StatusInternalServerError):
		*seen = "failed"
	case err != nil:
		*seen = err.Error()
	case s.tooLarge():
		*seen = strconv.Itoa(res.StatusCode)
	default:
		*seen = fmt.Sprintf("%d %s trailer %q; %q %s %d", res.StatusCode, digest(body), res.Trailer.Get("Sum"),
			res.Header.Get("Content-Type"), digest([]byte(strings.Join(res.Header["Note"], "\n"))), len(res.Header["Date"]))
	}
}
