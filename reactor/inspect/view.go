package inspect

import (
	"fmt"
	"net/http"
	"path"
	"strconv"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/httpstats"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// The types here are what the page reads. Their times are nanoseconds, from the Inspector's making.

const (
	liveEvents = 1000
	// replayEvents is as many as the page can take at once. The trace file has them all.
	replayEvents = 1 << 16
)

type liveView struct {
	Run       string        `json:"run"`
	Now       time.Duration `json:"now"`
	Threshold time.Duration `json:"threshold"`
	Records   bool          `json:"records"`
	Lesson    *lessonState  `json:"lesson"`
	Loops     []loopSummary `json:"loops"`
	Loop      *loopView     `json:"loop"` // the one asked for, or else the first
}

// A lessonState changes whenever a lesson's recording does.
type lessonState struct {
	Running   bool          `json:"running"`
	Events    uint64        `json:"events"`
	LastPrint time.Duration `json:"lastPrint"`
}

type loopSummary struct {
	ID     int           `json:"id"`
	Closed bool          `json:"closed"`
	Stuck  bool          `json:"stuck"`
	Stats  reactor.Stats `json:"stats"`
}

type loopView struct {
	loopSummary
	Phase      string                   `json:"phase"`
	Running    uint32                   `json:"running"` // a site, or 0
	RunningFor time.Duration            `json:"runningFor"`
	Counts     map[string]int64         `json:"counts"`
	Spent      map[string]time.Duration `json:"spent"`
	Lag        time.Duration            `json:"lag"` // the greatest of late
	Stalls     []stallView              `json:"stalls"`
	Recent     recordView               `json:"recent"`
	HTTP       httpView                 `json:"http"`
}

type httpView struct {
	Bounds    []time.Duration           `json:"bounds"` // of each route's buckets
	Routes    []httpstats.RouteStats    `json:"routes"`
	Upstreams []httpstats.UpstreamStats `json:"upstreams"`
}

type stallView struct {
	Cause   string        `json:"cause"`
	Name    string        `json:"name"`
	Kind    string        `json:"kind"`
	At      time.Duration `json:"at"`
	Held    time.Duration `json:"held"`
	Ongoing bool          `json:"ongoing"`
	Culprit string        `json:"culprit"`
	Stack   string        `json:"stack"`
	SeenAgo time.Duration `json:"seenAgo"` // the age of the name, the culprit and the stack
}

type recordView struct {
	ID      int         `json:"id"`
	Earlier uint64      `json:"earlier"`
	Sites   []siteView  `json:"sites"`
	Events  []eventView `json:"events"`
	// Unfinished says that the last event is a callback that is still running.
	Unfinished bool `json:"unfinished"`
	Stuck      bool `json:"stuck"`
}

type siteView struct {
	Name    string        `json:"name"`
	Kind    string        `json:"kind"`
	Place   string        `json:"place"`
	Line    int           `json:"line"` // in the lesson, or 0
	Calls   uint64        `json:"calls"`
	Total   time.Duration `json:"total"`
	Longest time.Duration `json:"longest"`
}

type eventView struct {
	At     time.Duration  `json:"at"`
	Took   time.Duration  `json:"took"`
	Phase  string         `json:"phase"`
	Site   uint32         `json:"site,omitempty"`
	Queued *time.Duration `json:"queued,omitempty"`
	Counts [7]uint64      `json:"counts"`
}

type replayView struct {
	Run       string        `json:"run"`
	Threshold time.Duration `json:"threshold"`
	Loops     []recordView  `json:"loops"`
	Lesson    *lessonView   `json:"lesson"`
}

type lessonView struct {
	Title     string    `json:"title"`
	Code      string    `json:"code"`
	FirstLine int       `json:"firstLine"`
	Output    []printed `json:"output"`
}

func (in *Inspector) serveLive(w http.ResponseWriter, r *http.Request) {
	view := liveView{
		Run: in.run, Now: time.Since(in.epoch), Threshold: in.config.Threshold,
		Records: !in.config.MetricsOnly, Lesson: in.lessonState(), Loops: []loopSummary{},
	}
	loops := in.tracers()
	for _, t := range loops {
		view.Loops = append(view.Loops, t.summary())
	}
	if t := chosen(loops, r); t != nil {
		view.Loop = in.viewLoop(t)
	}
	serveJSON(w, view)
}

// serveRecording gives one loop's events, or for a lesson those of all its loops.
func (in *Inspector) serveRecording(w http.ResponseWriter, r *http.Request) {
	view := replayView{Run: in.run, Threshold: in.config.Threshold, Loops: []recordView{}}
	loops := in.tracers()
	if lesson := in.config.Lesson; lesson != nil {
		view.Lesson = &lessonView{lesson.Title, lesson.Code, lesson.firstLine(), in.output()}
	} else if t := chosen(loops, r); t != nil {
		loops = []*tracer{t}
	}
	for _, t := range loops {
		view.Loops = append(view.Loops, in.viewRecord(t, replayEvents))
	}
	serveJSON(w, view)
}

// lessonState returns nil without a lesson.
func (in *Inspector) lessonState() *lessonState {
	if in.config.Lesson == nil {
		return nil
	}
	var state lessonState
	if output := in.output(); len(output) > 0 {
		state.LastPrint = output[len(output)-1].At
	}
	for _, t := range in.tracers() {
		state.Running = state.Running || seam.Phase(t.phase.Load()) != seam.Stopped
		if t.ring != nil {
			state.Events += t.ring.added.Load()
		}
	}
	return &state
}

func chosen(loops []*tracer, r *http.Request) *tracer {
	if len(loops) == 0 {
		return nil
	}
	id, _ := strconv.Atoi(r.URL.Query().Get("loop"))
	for _, t := range loops {
		if t.id == id {
			return t
		}
	}
	return loops[0]
}

func (t *tracer) summary() loopSummary {
	return loopSummary{t.id, t.closed.Load(), t.watchdog.ongoing() != nil, t.loop.Stats()}
}

func (in *Inspector) viewLoop(t *tracer) *loopView {
	t.watchdog.lookAgain()
	view := &loopView{
		loopSummary: t.summary(), Phase: phaseNames[t.phase.Load()], Counts: t.counts.read(),
		Spent: make(map[string]time.Duration), Stalls: []stallView{},
		HTTP: httpView{httpstats.Bounds[:], t.http.Routes(), t.http.Upstreams()},
	}
	running, entered := t.running()
	turnBegan := t.turnBegan.load()
	now := t.now()
	if entered != none {
		view.Running, view.RunningFor = running.id, now-entered
	}
	view.Lag = t.lag.recentPeak(now)
	if turnBegan != none {
		view.Lag = max(view.Lag, now-turnBegan)
	}
	for phase, name := range phaseNames {
		view.Spent[name] = time.Duration(t.spent[phase].Load())
	}
	if entered != none {
		view.Spent[view.Phase] += now - entered // or a stuck phase would seem to take no time
	}
	for _, s := range t.watchdog.stalls() {
		view.Stalls = append(view.Stalls, viewStall(s, t.probe.Epoch.Sub(in.epoch), now))
	}
	view.Recent = in.viewRecord(t, liveEvents) // last, so that its sites include the running one
	return view
}

func viewStall(s *stall, origin, now time.Duration) stallView {
	seen := s.seen.Load()
	view := stallView{
		Cause: causeNames[s.cause], Name: seen.site.name(), Kind: kindNames[seen.site.kind], At: origin + s.began, SeenAgo: now - seen.at,
	}
	if ended := s.ended.load(); ended != none {
		view.Held = ended - s.began
	} else {
		view.Held, view.Ongoing = now-s.began, true
	}
	if seen.stack != nil {
		view.Culprit, view.Stack = seen.stack.culprit, seen.stack.text
	}
	return view
}

func (in *Inspector) viewRecord(t *tracer, limit int) recordView {
	r := t.record(limit)
	view := recordView{
		ID: t.id, Earlier: r.earlier, Sites: make([]siteView, len(r.sites)), Events: make([]eventView, len(r.events)),
		Unfinished: r.unfinished, Stuck: t.watchdog.ongoing() != nil,
	}
	for i, s := range r.sites {
		view.Sites[i] = in.viewSite(s)
	}
	origin := t.probe.Epoch.Sub(in.epoch)
	for i, e := range r.events {
		view.Events[i] = eventView{At: origin + e.at, Took: e.took, Phase: phaseNames[e.phase], Site: e.site, Counts: e.gauges.unpack()}
		if e.queued != seam.Unqueued {
			view.Events[i].Queued = new(origin + e.queued)
		}
	}
	return view
}

func (in *Inspector) viewSite(s *site) siteView {
	view := siteView{
		Name: s.name(), Kind: kindNames[s.kind],
		Calls: s.calls.Load(), Total: time.Duration(s.total.Load()), Longest: time.Duration(s.longest.Load()),
	}
	if file, line := s.position(); line != 0 {
		view.Place = fmt.Sprintf("%s:%d", path.Base(file), line)
	}
	if in.config.Lesson != nil {
		view.Line = in.config.Lesson.lineOf(s)
	}
	return view
}
