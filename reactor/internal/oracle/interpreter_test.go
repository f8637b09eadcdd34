package oracle_test

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
)

// An op is one step of a program.
type op struct {
	Op, ID, On, Log, Value, Throw, Return string
	Ms, N                                 int
	Catch                                 bool
	Of                                    []string
	Body                                  []*op
}

func (o *op) duration() time.Duration { return time.Duration(o.Ms) * time.Millisecond }

// An interpreter does on a Loop what testdata/run.js does on Node's.
type interpreter struct {
	loop       *reactor.Loop
	log        []string
	timers     map[string]*timer
	immediates map[string]*reactor.Immediate
	refreshes  map[*op]int
	promises   map[string]*promise.Promise[string]
	settlers   map[string]settler
}

// A timer remembers what Node's refresh needs and Reset does not:
// the first delay, and that a cleared timer stays cleared.
type timer struct {
	*reactor.Timer
	delay   time.Duration
	cleared bool
}

func (t *timer) clear() {
	t.cleared = true
	t.Stop()
}

type settler struct {
	resolve func(string)
	reject  func(error)
}

func newInterpreter(l *reactor.Loop) *interpreter {
	return &interpreter{
		loop:       l,
		log:        []string{},
		timers:     map[string]*timer{},
		immediates: map[string]*reactor.Immediate{},
		refreshes:  map[*op]int{},
		promises:   map[string]*promise.Promise[string]{},
		settlers:   map[string]settler{},
	}
}

func (in *interpreter) run(program []*op) {
	for _, o := range program {
		in.exec(o)
	}
}

func (in *interpreter) enter(o *op, suffix string) {
	if o.Log != "" {
		in.log = append(in.log, o.Log+suffix)
	}
	in.run(o.Body)
}

func (in *interpreter) exec(o *op) {
	callback := func() { in.enter(o, "") }
	switch o.Op {
	case "log":
		callback()
	case "busy":
		time.Sleep(o.duration())
	case "tick":
		in.loop.NextTick(callback)
	case "microtask":
		in.loop.QueueMicrotask(callback)
	case "immediate":
		in.immediates[o.ID] = in.loop.SetImmediate(callback)
	case "timeout":
		in.timers[o.ID] = &timer{Timer: in.loop.SetTimeout(o.duration(), callback), delay: o.duration()}
	case "interval":
		in.timers[o.ID] = in.interval(o)
	case "clear", "refresh", "ref", "unref":
		in.control(o)
	case "resolve":
		in.settlers[o.On].resolve(o.Value)
	case "reject":
		in.settlers[o.On].reject(errors.New(o.Value))
	default:
		in.promises[o.ID] = in.promise(o)
	}
}

func (in *interpreter) interval(o *op) *timer {
	t, runs := &timer{delay: o.duration()}, 0
	t.Timer = in.loop.SetInterval(t.delay, func() {
		in.enter(o, "")
		if runs++; runs == o.N {
			t.clear()
		}
	})
	return t
}

func (in *interpreter) control(o *op) {
	if o.Op == "refresh" {
		in.refreshes[o]++
	}
	if immediate := in.immediates[o.On]; immediate != nil {
		immediate.Stop()
	}
	switch t := in.timers[o.On]; {
	case t == nil:
	case o.Op == "clear":
		t.clear()
	case o.Op == "ref":
		t.Ref()
	case o.Op == "unref":
		t.Unref()
	case in.refreshes[o] <= o.N && !t.cleared:
		t.Reset(t.delay)
	}
}

func (in *interpreter) promise(o *op) *promise.Promise[string] {
	on := in.promises[o.On]
	var inputs []*promise.Promise[string]
	for _, name := range o.Of {
		inputs = append(inputs, in.promises[name])
	}
	switch o.Op {
	case "resolved":
		return promise.Resolved(in.loop, o.Value)
	case "rejected":
		return promise.Rejected[string](in.loop, errors.New(o.Value))
	case "pending":
		p, resolve, reject := promise.New[string](in.loop)
		in.settlers[o.ID] = settler{resolve, reject}
		return p
	case "then":
		return in.then(o, on)
	case "catch":
		return on.Catch(func(err error) (string, error) { return in.handle(o, show(err)) })
	case "finally":
		return on.Finally(func() { in.enter(o, "") })
	case "race":
		return promise.Race(in.loop, inputs...)
	case "any":
		return promise.Any(in.loop, inputs...)
	case "all":
		return promise.Then(promise.All(in.loop, inputs...), func(values []string) (string, error) {
			return list(values, func(v string) string { return v }), nil
		})
	case "allSettled":
		return promise.Then(promise.AllSettled(in.loop, inputs...), func(results []promise.Result[string]) (string, error) {
			return list(results, showResult), nil
		})
	case "async":
		return promise.Async(context.Background(), in.loop, func(t *promise.Task) (string, error) { return in.task(t, o) })
	case "sleep":
		return promise.Then(promise.Sleep(in.loop, o.duration()), func(struct{}) (string, error) { return o.Value, nil })
	}
	panic("unknown op " + o.Op)
}

func (in *interpreter) task(t *promise.Task, o *op) (string, error) {
	in.log = append(in.log, o.Log)
	for _, step := range o.Body {
		if step.Op != "await" {
			in.exec(step)
			continue
		}
		switch v, err := promise.Await(t, in.promises[step.On]); {
		case err == nil:
			in.log = append(in.log, step.Log+":"+v)
		case step.Catch && !errors.Is(err, reactor.ErrClosed):
			in.log = append(in.log, step.Log+"!"+show(err))
		default:
			return "", err
		}
	}
	switch {
	case o.Throw != "":
		return "", errors.New(o.Throw)
	case o.Return != "":
		return promise.Await(t, in.promises[o.Return])
	}
	return o.Value, nil
}

func (in *interpreter) then(o *op, on *promise.Promise[string]) *promise.Promise[string] {
	if o.Return == "" {
		return promise.Then(on, func(v string) (string, error) { return in.handle(o, v) })
	}
	return promise.Chain(on, func(v string) *promise.Promise[string] {
		in.enter(o, ":"+v)
		return in.promises[o.Return]
	})
}

func (in *interpreter) handle(o *op, received string) (string, error) {
	in.enter(o, ":"+received)
	if o.Throw != "" {
		return "", errors.New(o.Throw)
	}
	return o.Value, nil
}

func show(err error) string {
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		return "any" + list(several.Unwrap(), show)
	}
	return err.Error()
}

func showResult(r promise.Result[string]) string {
	if r.Err != nil {
		return "err=" + show(r.Err)
	}
	return "ok=" + r.Value
}

func list[T any](items []T, show func(T) string) string {
	shown := make([]string, len(items))
	for i, item := range items {
		shown[i] = show(item)
	}
	return "[" + strings.Join(shown, ",") + "]"
}
