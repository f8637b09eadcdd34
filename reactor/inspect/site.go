package inspect

import (
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/frame"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const phases = seam.Timers + 1

var phaseNames = [phases]string{
	seam.Stopped: "stopped", seam.Start: "start", seam.Pending: "pending", seam.Idle: "idle", seam.Prepare: "prepare",
	seam.Sleep: "sleep", seam.Poll: "poll", seam.Check: "check", seam.Close: "close", seam.Timers: "timers",
}

var kindNames = [...]string{
	seam.Tick: "tick", seam.Microtask: "microtask", seam.AfterDrain: "after drain",
	seam.Timeout: "timeout", seam.Interval: "interval", seam.Immediate: "immediate", seam.Hook: "hook",
	seam.Post: "post", seam.WorkDone: "job done", seam.Watch: "watcher",
	seam.NewHandler: "new handler", seam.TLSStarted: "TLS started",
	seam.OnOpen: "OnOpen", seam.OnData: "OnData", seam.OnDrain: "OnDrain", seam.OnEOF: "OnEOF",
	seam.OnTimeout: "OnTimeout", seam.OnShutdown: "OnShutdown", seam.OnClose: "OnClose",
	seam.OnTakeOver: "OnTakeOver", seam.OnBroken: "OnBroken", seam.OnMemoryLimit: "OnMemoryLimit",
	seam.OnEvict: "OnEvict",
}

// A site is one function, called for one reason. A program has only as many as its code allows.
type site struct {
	siteKey
	id uint32 // from 1

	// Written by the loop, while it records.
	calls          atomic.Uint64
	total, longest atomic.Int64
}

type siteKey struct {
	kind    seam.Kind
	pc      uintptr
	handler reflect.Type
}

func (s *site) is(kind seam.Kind, pc uintptr, handler reflect.Type) bool {
	return s.kind == kind && s.pc == pc && s.handler == handler
}

func (s *site) observe(took time.Duration) {
	s.calls.Add(1)
	s.total.Add(int64(took))
	if int64(took) > s.longest.Load() {
		s.longest.Store(int64(took))
	}
}

// name is the function as a stack trace spells it, without the package's directory.
func (s *site) name() string {
	if s.handler == nil {
		return shortName(runtime.FuncForPC(s.pc).Name())
	}
	receiver := s.handler.String()
	if s.handler.Kind() == reflect.Pointer && s.handler.Elem().Name() != "" {
		pkg, typ, _ := strings.Cut(s.handler.Elem().String(), ".")
		receiver = pkg + ".(*" + typ + ")"
	}
	switch {
	case s.kind == seam.OnData && s.handler.Implements(reflect.TypeFor[frame.Handler]()):
		return receiver + ".OnMessage"
	case s.kind >= seam.OnOpen && s.handler.Implements(reflect.TypeFor[reactor.Handler]()):
		return receiver + "." + kindNames[s.kind]
	}
	return receiver // the handler of a layer above, which alone knows the method
}

// position is where the function begins. It is not known for a method.
func (s *site) position() (file string, line int) {
	fn := runtime.FuncForPC(s.pc)
	if fn == nil || strings.HasSuffix(fn.Name(), methodValueSuffix) {
		return "", 0
	}
	return fn.FileLine(s.pc)
}

// methodValueSuffix ends the name of the wrapper that the compiler makes for a method value.
const methodValueSuffix = "-fm"

func shortName(function string) string {
	return strings.TrimSuffix(function[strings.LastIndexByte(function, '/')+1:], methodValueSuffix)
}

// parts divides a callback among its owners. A part is one request, or else the work of one owner that
// [reactor.Attribute] names. Each part counts as a call of the site that owns it when it ends.
type parts struct {
	attributed bool          // until then the site is only the layer that the loop called
	inRequest  bool          // the present part is a request, which its handlers pass on
	since      time.Duration // when the present part began
	slowest    *site         // of the parts that have ended
	took       time.Duration // by slowest
}

// next reports whether a new owner begins a new part.
func (p *parts) next(newRequest bool) bool {
	begins := p.attributed && (newRequest || !p.inRequest)
	p.attributed, p.inRequest = true, p.inRequest || newRequest
	return begins
}

// end counts the present part under s.
func (p *parts) end(s *site, now time.Duration) {
	took := now - p.since
	s.observe(took)
	if took >= p.took {
		p.slowest, p.took = s, took
	}
	p.since = now
}

type siteTable struct {
	shared atomic.Pointer[[]*site] // only ever grows

	// The loop's own. Most kinds call the same layer and owner as last time, which spares the map.
	lastOfKind [len(kindNames)][2]*site
	byKey      map[siteKey]*site
}

func (t *siteTable) intern(kind seam.Kind, pc uintptr, handler reflect.Type) *site {
	last := &t.lastOfKind[kind]
	for _, s := range last {
		if s != nil && s.is(kind, pc, handler) {
			return s
		}
	}
	key := siteKey{kind, pc, handler}
	s := t.byKey[key]
	if s == nil {
		if t.byKey == nil {
			t.byKey = make(map[siteKey]*site)
		}
		s = &site{siteKey: key, id: uint32(len(t.byKey) + 1)}
		t.byKey[key] = s
		all := append(t.all(), s)
		t.shared.Store(&all)
	}
	last[0], last[1] = s, last[0]
	return s
}

// all returns the sites in the order of their ids. Any goroutine may call it.
func (t *siteTable) all() []*site {
	if all := t.shared.Load(); all != nil {
		return *all
	}
	return nil
}
