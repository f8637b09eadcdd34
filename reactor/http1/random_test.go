package http1

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

var randomRuns = flag.Uint64("runs", 60, "how many seeds TestRandomHandlersAndClients tries")

// A whim is a handler that does random legal things, and keeps account of them.
type whim struct {
	*rig
	random  *rand.Rand
	written map[string]*strings.Builder // by target
	whole   map[string]bool             // the reply was ended, not aborted
	open    int                         // deferred replies that have neither ended nor heard of an abort
}

func (h *whim) serve(w *Response, r *Request) {
	target, body := r.Target(), new(strings.Builder)
	h.written[target] = body
	w.SetHeader("Target", target)
	deferred, over := h.random.IntN(3) > 0, false
	var timer *reactor.Timer
	finish := func() {
		if timer != nil {
			timer.Stop()
		}
		if !over && deferred {
			h.open--
		}
		over = true
	}
	if deferred {
		h.open++
		w.Defer()
		w.OnAbort(func(error) { finish() })
	}
	var act func()
	act = func() {
		for !over {
			switch choice := h.random.IntN(24); {
			case choice < 8:
				piece := strings.Repeat(string(rune('a'+body.Len()%26)), []int{0, 1, 50, 2000, 70000}[h.random.IntN(5)])
				n, _ := w.WriteString(piece)
				body.WriteString(piece[:n])
			case choice < 10:
				w.Flush()
			case choice < 12 && deferred:
				r.OnBody(func([]byte, bool) {})
			case choice == 12:
				r.PauseBody()
			case choice == 13:
				r.ResumeBody()
			case choice < 19 && deferred:
				timer = h.loop.SetTimeout(time.Duration(h.random.IntN(400))*time.Millisecond, act)
				return
			case choice == 19:
				w.Abort()
				finish()
			case choice > 19:
				h.whole[target] = true
				w.End()
				finish()
			}
		}
	}
	act()
}

func randomRequest(random *rand.Rand, target string) (method, request string) {
	size := []int{1, 3000, 100000}[random.IntN(3)]
	switch random.IntN(12) {
	case 0:
		return "HEAD", requestText("HEAD", target)
	case 1:
		return "POST", post(target, strings.Repeat("x", size))
	case 2:
		return "POST", post(target, strings.Repeat("x", size), "Expect: 100-continue")
	case 3:
		return "PUT", requestText("PUT", target, chunked) + fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", size, strings.Repeat("x", size))
	case 4:
		return "GET", get(target, "Upgrade: x")
	}
	return "GET", get(target)
}

// Whatever handlers and clients do, replies are well framed and in order, every
// deferred reply hears of its end, and nothing is left behind.
func TestRandomHandlersAndClients(t *testing.T) {
	for seed := range *randomRuns {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				reactortest.Inject(t, reactortest.Faults{Seed: seed, SplitReads: 0.3, ShortWrites: 0.3})
				visitAtRandom(t, seed)
			})
		})
	}
}

func visitAtRandom(t *testing.T, seed uint64) {
	h := &whim{rig: newRig(t), random: rand.New(rand.NewPCG(seed, 1)), written: map[string]*strings.Builder{}, whole: map[string]bool{}}
	var j journal
	cfg := &Config{MaxInFlight: 3, StreamBody: func(*Request) bool { return h.random.IntN(2) == 0 }}
	if seed%2 == 1 {
		cfg.OnDone = j.note
	}
	c := h.rig.serve(h.serve, cfg).dial()

	random := rand.New(rand.NewPCG(seed, 2))
	methods, requests := make([]string, 8), make([]string, 8)
	for i := range methods {
		methods[i], requests[i] = randomRequest(random, "/"+strconv.Itoa(i))
	}
	halfClose := random.IntN(2) == 0
	go func() {
		if _, err := io.WriteString(c, strings.Join(requests, "")); err == nil && halfClose {
			_ = c.CloseWrite()
		}
	}()
	disturbances := []func(){func() { _ = c.Close() }, func() { _ = c.Reset() }, func() { h.loop.Shutdown(time.Minute) }}
	choice := random.IntN(2 * len(disturbances))
	disturbed, leaves := choice < len(disturbances), choice < 2 // One that leaves may do so in mid-line.
	if disturbed {
		time.AfterFunc(time.Duration(random.IntN(1500))*time.Millisecond, disturbances[choice])
	}

	var bodies []string // of the complete replies, with "" for a 500
	mayStop := disturbed
	for len(bodies) < len(methods) {
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		res, err := http.ReadResponse(c.in, &http.Request{Method: methods[len(bodies)]}) //nolint:bodyclose // The connection is closed instead.
		if err != nil {
			require.True(t, leaves || errors.Is(err, io.ErrUnexpectedEOF), err)
			break
		}
		body, err := io.ReadAll(res.Body)
		switch {
		case err != nil:
			require.True(t, leaves || errors.Is(err, io.ErrUnexpectedEOF), err)
		case res.StatusCode == http.StatusOK:
			require.Equal(t, "/"+strconv.Itoa(len(bodies)), res.Header.Get("Target"))
			bodies = append(bodies, string(body))
		case res.StatusCode != http.StatusContinue:
			bodies = append(bodies, "")
		}
		mayStop = mayStop || res.Close
		if err != nil {
			break
		}
	}
	pass(5 * time.Minute)

	for i, body := range bodies {
		if target := "/" + strconv.Itoa(i); h.whole[target] && methods[i] != "HEAD" && (body != "" || !disturbed) {
			require.True(t, h.written[target].String() == body, "the body of %s", target)
		}
	}
	if next := len(bodies); next < len(methods) && !mayStop {
		// A connection ends unannounced only on an abort, or on a body that a stream left unread.
		unread := next > 0 && methods[next-1][0] == 'P'
		assert.True(t, unread || h.written["/"+strconv.Itoa(next)] != nil && !h.whole["/"+strconv.Itoa(next)], "only %d replies", next)
	}
	assert.Zero(t, h.open)
	assert.Zero(t, h.openConns())
	assert.Zero(t, h.loop.Stats().Timers)
	assert.Zero(t, h.loop.Stats().Held)
	assert.GreaterOrEqual(t, len(j.lines), len(h.written)*int(seed%2), "OnDone hears of every request that was served")
}
