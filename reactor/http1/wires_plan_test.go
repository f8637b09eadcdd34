package http1

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// A scene is one random exchange: what its client does, and what its handlers do.
type scene struct {
	ID             int
	Start          time.Duration
	Method, Target string
	Header         string
	Upload         int // its size, or -1 if there is none
	Unsized        bool
	Expects        bool
	SendsTrailer   bool
	SlowUpload     bool
	SlowReader     bool
	LeavesAfter    time.Duration // 0 if the client stays

	Layers      []layerKind
	Limit       int // of the layer that limits the body
	Handler     handlerKind
	IgnoresBody bool
	Status      int
	Sized       bool
	Trailer     bool
	Hint        bool
	Steps       []step
	Ending      endingKind
}

type layerKind string

const (
	continuesAtOnce layerKind = "continues at once"
	continuesLater  layerKind = "continues after a wait"
	awaitsNothing   layerKind = "continues from a task"
	awaitsTimer     layerKind = "continues from a task, after a wait"
	limitsBody      layerKind = "limits the body"
	filtersBody     layerKind = "filters the body"
	filtersHead     layerKind = "filters the head"
	proxiesHTTP1    layerKind = "proxies over HTTP/1"
	proxiesHTTP2    layerKind = "proxies over HTTP/2"
)

type handlerKind string

const (
	plainHandler    handlerKind = "plain"
	callbackHandler handlerKind = "callbacks"
	taskHandler     handlerKind = "task"
	adaptedHandler  handlerKind = "adapted"
)

type endingKind string

const (
	endsWell  endingKind = "ends"
	aborts    endingKind = "aborts"
	panics    endingKind = "panics"
	endsShort endingKind = "ends short of its length"
)

// A step is one thing that a handler does with its reply.
type step struct {
	Kind stepKind
	Size int
}

type stepKind string

const (
	writes       stepKind = "Write"
	writesString stepKind = "WriteString"
	sendsFile    stepKind = "SendFile"
	flushes      stepKind = "Flush"
	waits        stepKind = "wait"
)

// sceneText is what uploads and replies are cut from. A step that follows n bytes of reply takes it from offset n.
var sceneText = sync.OnceValue(func() string { return strings.ReplaceAll(pattern(1<<20), " ", "x") })

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newScene(random *rand.Rand, id int) *scene {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	s := &scene{
		ID: id, Start: oneOf(random, 0, 0, time.Second, time.Minute), Upload: -1,
		Method: oneOf(random, "GET", "GET", "HEAD", "POST", "POST", "PUT", "DELETE"),
		Target: oneOf(random, "/", "/a%20b/c", "/a?b=c%26d&e", "/"+pattern(1)+strings.Repeat("/long", 600)),
		Header: oneOf(random, "a", "a, b;q=1", strings.Repeat("v", 20<<10)),

		SlowReader: oneIn(4), Limit: oneOf(random, 0, 3000, 100_000), Trailer: oneIn(4), Hint: oneIn(4), Sized: oneIn(3),
		Handler: oneOf(random, plainHandler, callbackHandler, taskHandler, adaptedHandler),
		Status:  oneOf(random, 200, 200, 200, 201, 204, 304, 404),
		Ending:  oneOf(random, endsWell, endsWell, endsWell, endsWell, endsWell, endsWell, aborts, panics, endsShort),
	}
	if s.Method[0] == 'P' {
		s.Upload, s.Unsized, s.SlowUpload = oneOf(random, 0, 1, 3000, 70_000, 300_000), oneIn(2), oneIn(4)
		s.Expects, s.SendsTrailer = oneIn(3), s.Unsized && oneIn(2)
	}
	if oneIn(5) {
		s.LeavesAfter = time.Duration(1+random.IntN(4000)) * time.Millisecond
	}
	for range random.IntN(4) {
		s.Layers = append(s.Layers, oneOf(random, continuesAtOnce, continuesLater, awaitsNothing, awaitsTimer, limitsBody, filtersBody, filtersHead))
	}
	if oneIn(4) {
		s.Layers = slices.Insert(s.Layers, random.IntN(len(s.Layers)+1), oneOf(random, proxiesHTTP1, proxiesHTTP2))
	}
	for range random.IntN(6) {
		kind := oneOf(random, writes, writes, writesString, sendsFile, flushes, waits)
		s.Steps = append(s.Steps, step{kind, oneOf(random, 0, 1, 1500, 5000, 70_000, 140_000)})
	}
	s.IgnoresBody = oneIn(5) && !s.has(limitsBody) && !s.proxied()
	if s.Ending != endsWell {
		// A client could take a failure for a success if that came after the last byte that it expects.
		s.Status, s.Sized, s.Method = http.StatusOK, s.Ending == endsShort, strings.Replace(s.Method, "HEAD", "GET", 1)
	}
	// A client that has all of its reply may stop sending, and that is then a truncated request.
	s.IgnoresBody = s.IgnoresBody && s.sendsBody() && !s.Sized
	s.Trailer = s.Trailer && !s.Sized // HTTP/1 has no place for both.
	s.Hint = s.Hint && s.Handler == adaptedHandler
	return s
}

func (s *scene) has(layer layerKind) bool { return slices.Contains(s.Layers, layer) }

func (s *scene) proxied() bool { return s.has(proxiesHTTP1) || s.has(proxiesHTTP2) }

func (s *scene) tooLarge() bool { return s.has(limitsBody) && s.Upload > s.Limit }

func (s *scene) sendsBody() bool {
	return s.Method != http.MethodHead && s.Status != http.StatusNoContent && s.Status != http.StatusNotModified
}

// written returns what the handler's steps write.
func (s *scene) written() string {
	size := 0
	for _, step := range s.Steps {
		if step.Kind != flushes && step.Kind != waits {
			size += step.Size
		}
	}
	return sceneText()[:size]
}

// reply returns the body that the client is to get if all goes well.
func (s *scene) reply() string {
	if !s.sendsBody() {
		return ""
	}
	body := s.written()
	for _, layer := range s.Layers {
		if layer == filtersBody {
			body = strings.ToUpper(body) + "!"
		}
	}
	return body
}

func (s *scene) String() string {
	type fields scene
	short := fields(*s)
	short.Target, short.Header = s.Target[:min(len(s.Target), 20)], s.Header[:min(len(s.Header), 20)]
	return fmt.Sprintf("%+v", short)
}
