package http1

import (
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor/promise"
)

// A stage is the server's side of some scenes.
type stage struct {
	*asker
	file    *os.File // has sceneText
	scenes  []*scene
	records []record
	proxies map[layerKind]Handler
	adapted Handler

	begun, ended int // exchanges, those from a proxy too
	filesOut     int // ranges whose done has not been called
	repliesOut   int // of callback handlers, which have neither ended nor heard of an abort
}

// A record is all that was seen of one scene.
type record struct {
	Handler string
	Outcome string
	Client  string
}

func digest(body []byte) string {
	return fmt.Sprintf("%d bytes %08x", len(body), crc32.ChecksumIEEE(body))
}

func (st *stage) sceneOf(id string) *scene {
	n, _ := strconv.Atoi(id)
	return st.scenes[n]
}

// serveScene runs a scene's layers, or those that are behind its proxy.
func (st *stage) serveScene(w *Response, r *Request) {
	s := st.sceneOf(r.Header("Scene"))
	st.begun++
	isFront, layers := r.Header("X-Forwarded-For") == "", s.Layers
	for i, layer := range layers {
		if st.proxies[layer] != nil && !isFront {
			layers = layers[i+1:]
		}
	}
	if s.ID%3 != 0 { // The other exchanges may be used again.
		st.watch(w, r)
	}
	w.Continue(st.stack(s, layers))
}

// watch checks the order of an exchange's callbacks.
func (st *stage) watch(w *Response, r *Request) {
	target, ctx, aborted, done := r.Target(), r.Context(), false, false
	w.OnAbort(func(error) {
		assert.False(st.t, aborted || done, "OnAbort came twice, or after OnDone")
		aborted = true
	})
	w.OnDone(func(Outcome) {
		assert.False(st.t, done, "OnDone came twice")
		assert.Error(st.t, ctx.Err())
		assert.Equal(st.t, target, r.Target())
		done = true
	})
}

func (st *stage) noteOutcome(r *Request, outcome Outcome) {
	if r.Header("Scene") == "" {
		return // The client has dialed a connection that it then had no use for.
	}
	st.ended++
	if r.Header("X-Forwarded-For") != "" {
		return
	}
	s := st.sceneOf(r.Header("Scene"))
	seen := &st.records[s.ID].Outcome
	assert.Empty(st.t, *seen, "a second outcome of %v", s)
	switch {
	case s.tooLarge():
		*seen = strconv.Itoa(outcome.Status)
	case s.Ending != endsWell:
		*seen = fmt.Sprint("failed: ", outcome.Err != nil || outcome.Status == http.StatusInternalServerError)
	default:
		*seen = fmt.Sprint(outcome.Status, outcome.Bytes, outcome.Err)
	}
}

func (st *stage) stack(s *scene, layers []layerKind) Handler {
	if len(layers) == 0 {
		return st.handler(s)
	}
	next := st.stack(s, layers[1:])
	before := func(do Handler) Handler {
		return Streaming(func(w *Response, r *Request) {
			do(w, r)
			w.Continue(next)
		})
	}
	switch layers[0] {
	case continuesAtOnce:
		return st.after(0, next)
	case continuesLater:
		return st.after(time.Second, next)
	case awaitsNothing:
		return awaiting(0, next)
	case awaitsTimer:
		return awaiting(time.Second, next)
	case limitsBody:
		return before(func(_ *Response, r *Request) { r.LimitBody(int64(s.Limit)) })
	case filtersBody:
		return before(func(w *Response, _ *Request) {
			w.Filter(func(_ *ReplyHead, out io.Writer) io.WriteCloser { return &capitalizer{out: out, sign: "!"} })
		})
	case filtersHead:
		return before(func(w *Response, _ *Request) {
			w.Filter(func(head *ReplyHead, _ io.Writer) io.WriteCloser {
				head.Header.Add("Note", strconv.Itoa(head.Status))
				return nil
			})
		})
	}
	return st.proxies[layers[0]]
}

func (st *stage) handler(s *scene) Handler {
	switch s.Handler {
	case plainHandler:
		return func(w *Response, r *Request) {
			st.noteRequest(s, r, r.Body())
			p := st.newPlayer(s, w)
			for p.play() {
			}
			p.finish()
		}
	case callbackHandler:
		return Streaming(func(w *Response, r *Request) { st.serveByCallbacks(s, w, r) })
	case taskHandler:
		return Streaming(Async(func(task *promise.Task, w *Response, r *Request) error { return st.serveByTask(s, task, w, r) }))
	}
	return st.adapted
}

func (st *stage) noteRequest(s *scene, r *Request, body []byte) {
	trailers := make(http.Header)
	for name, value := range maps.Collect(r.Trailers()) {
		trailers.Set(name, value)
	}
	st.noteSeen(s, r.Method(), r.Target(), r.Header("Note"), body, trailers.Get("Sum"))
}

func (st *stage) noteSeen(s *scene, method, target, header string, body []byte, trailer string) {
	st.mu.Lock() // An adapted handler has a goroutine of its own.
	defer st.mu.Unlock()
	st.records[s.ID].Handler = describeRequest(s, method, target, header, body, trailer)
}

func describeRequest(s *scene, method, target, header string, body []byte, trailer string) string {
	if s.IgnoresBody {
		body, trailer = nil, ""
	}
	return fmt.Sprintln(method, digest([]byte(target)), digest([]byte(header)), digest(body), trailer)
}

// A player does a scene's steps on a Response.
type player struct {
	*stage
	scene  *scene
	w      *Response
	steps  []step
	offset int
}

func (st *stage) newPlayer(s *scene, w *Response) *player {
	w.SetStatus(s.Status)
	s.setHeaders(w.SetHeader)
	return &player{stage: st, scene: s, w: w, steps: s.Steps}
}

func (s *scene) setHeaders(set func(name, value string)) {
	set("Content-Type", "text/x-test")
	set("Note", s.Header)
	switch {
	case s.Ending == endsShort:
		set("Content-Length", strconv.Itoa(len(s.written())+1))
	case s.Sized:
		set("Content-Length", strconv.Itoa(len(s.written())))
	}
}

// play does the steps up to the next wait or until the reply is full, and reports whether any are left.
func (p *player) play() (more bool) {
	for len(p.steps) > 0 {
		step, w := p.steps[0], p.w
		p.steps = p.steps[1:]
		text := sceneText()[p.offset:][:step.Size]
		switch step.Kind {
		case waits:
			return true
		case flushes:
			w.Flush()
			continue
		case writes:
			_, _ = w.Write([]byte(text))
		case writesString:
			_, _ = w.WriteString(text)
		case sendsFile:
			if w.SendFile(p.file, int64(p.offset), int64(step.Size), func(error) { p.filesOut-- }) == nil {
				p.filesOut++
			}
		}
		p.offset += step.Size
		if w.Full() {
			return true
		}
	}
	return false
}

func (p *player) finish() {
	switch s := p.scene; {
	case s.Ending == aborts:
		p.w.Abort()
	case s.Ending == panics:
		panic("as the scene says")
	case s.Trailer:
		p.w.AddTrailer("Sum", "reply")
	}
}

func (st *stage) serveByCallbacks(s *scene, w *Response, r *Request) {
	var p *player
	var body []byte
	var resume func()
	over, awaitsDrain := false, false
	stop := func() {
		if !over {
			over = true
			st.repliesOut--
		}
	}
	st.repliesOut++
	w.Defer()
	w.OnAbort(func(error) { stop() })
	resume = func() {
		switch more := p.play(); {
		case !more:
			stop()
			w.Continue(func(*Response, *Request) { p.finish() })
		case w.Full():
			awaitsDrain = true
		default:
			st.loop.SetTimeout(time.Second, resume)
		}
	}
	w.OnDrain(func() {
		if awaitsDrain {
			awaitsDrain = false
			resume()
		}
	})
	reply := func() {
		st.noteRequest(s, r, body)
		p = st.newPlayer(s, w)
		resume()
	}
	if s.IgnoresBody {
		r.OnBody(func([]byte, bool) {})
		reply()
		return
	}
	r.OnBody(func(piece []byte, last bool) {
		body = append(body, piece...)
		if last {
			reply()
		} else if len(body)%3 == 0 {
			r.PauseBody()
			st.loop.SetTimeout(time.Millisecond, r.ResumeBody)
		}
	})
}

func (st *stage) serveByTask(s *scene, task *promise.Task, w *Response, r *Request) error {
	var body []byte
	for !s.IgnoresBody {
		piece, err := promise.Await(task, r.NextPiece())
		if err == io.EOF { //nolint:errorlint // It is promised as it is.
			break
		} else if err != nil {
			return err
		}
		body = append(body, piece...)
	}
	st.noteRequest(s, r, body)
	p := st.newPlayer(s, w)
	for p.play() {
		if _, err := promise.Await(task, w.Drained()); err != nil {
			return err
		}
		if err := sleep(task, time.Second); err != nil {
			return err
		}
	}
	p.finish()
	return nil
}

// ServeHTTP is the adapted handler.
func (st *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s := st.sceneOf(r.Header.Get("Scene"))
	var body []byte
	if !s.IgnoresBody {
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			panic(http.ErrAbortHandler)
		}
	}
	st.noteSeen(s, r.Method, r.RequestURI, r.Header.Get("Note"), body, r.Trailer.Get("Sum"))
	if s.Hint {
		w.WriteHeader(http.StatusEarlyHints)
	}
	s.setHeaders(w.Header().Set)
	w.WriteHeader(s.Status)
	rest := s.written()
	for _, step := range s.Steps {
		switch step.Kind {
		case waits:
			time.Sleep(time.Second)
		case flushes:
			_ = http.NewResponseController(w).Flush()
		default:
			_, _ = io.WriteString(w, rest[:step.Size])
			rest = rest[step.Size:]
		}
	}
	switch {
	case s.Ending == aborts || s.Ending == panics:
		panic("as the scene says")
	case s.Trailer:
		w.Header().Set(http.TrailerPrefix+"Sum", "reply")
	}
}
