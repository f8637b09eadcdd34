package promise

import (
	"container/list"
	"context"
	"errors"
	"runtime/debug"

	"github.com/evloop/evloop/reactor"
)

// A Task is one call of a function given to [Async]. It is for that function alone to [Await] with.
//
// A task has a goroutine, for the sake of its stack, but never runs beside the loop: the two pass a
// baton, and whoever does not have it waits. The coroutines of [iter.Pull] would switch faster, but they
// kill the process if one is resumed on a goroutine whose [runtime.LockOSThread] differs from its maker's.
type Task struct {
	ctx       context.Context
	scheduler *scheduler
	baton     chan struct{}
	goroutine uint64 // 0 unless the loop needs to know
	waiter    waiter
	resumed   bool  // it has waited, and so runs as a microtask and not inside Async
	ended     error // why Await waits no more

	// Where the scheduler lists it, from its first wait on.
	inAll, inWatch *list.Element
	watch          *watch
}

// Async calls fn as JavaScript calls an async function, and returns a promise of its result. fn runs
// at once, up to its first [Await], and goes on as a microtask each time that what it awaits has settled.
// It never runs at the same time as the loop's callbacks, so it may use the loop and share state with callbacks and
// other tasks without a lock, and like them it must not block.
//
// If fn panics or calls [runtime.Goexit], the promise is rejected with a [*reactor.PanicError].
// A task that passes on Await's [context.Canceled] or [reactor.ErrClosed] has done as it was told,
// and is not reported as an unhandled rejection.
//
// A waiting task does not keep the loop alive, though what it waits for may.
func Async[T any](ctx context.Context, l *reactor.Loop, fn func(*Task) (T, error)) *Promise[T] {
	l.CheckGoroutine("promise.Async")
	if ctx == nil || fn == nil {
		panic("promise: Async was given a nil context or function")
	}
	return start(ctx, l, fn, fn)
}

// start is Async, with the user's function that the inspector is to name the task after.
func start[T, F any](ctx context.Context, l *reactor.Loop, owner F, fn func(*Task) (T, error)) *Promise[T] {
	p := newPromise[T](l)
	t := &Task{ctx: ctx, scheduler: schedulerOf(l), baton: make(chan struct{})}
	t.waiter = waiter{task: t, run: func() {
		reactor.Attribute(l, owner)
		t.resumed = true
		t.scheduler.lend(t)
	}}
	go p.runTask(t, fn)
	t.scheduler.lend(t)
	return p
}

// runTask is the task's goroutine.
func (p *Promise[T]) runTask(t *Task, fn func(*Task) (T, error)) {
	<-t.baton
	t.scheduler.introduce(t)
	defer func() {
		if !p.settled {
			p.reject(crash(recover()))
		}
		t.scheduler.forget(t)
		t.baton <- struct{}{}
	}()
	v, err := fn(t)
	if err != nil && t.obeyed(err) {
		p.handled = true
	}
	p.settle(v, err)
}

func crash(recovered any) error {
	if recovered == nil {
		recovered = errGoexit
	}
	return &reactor.PanicError{Value: recovered, Stack: debug.Stack()}
}

// obeyed reports whether err only says that the task was told to stop. A missed deadline is a failure.
func (t *Task) obeyed(err error) bool {
	t.noteEnd()
	return t.ended != nil && errors.Is(err, t.ended) && !errors.Is(err, context.DeadlineExceeded)
}

// Context returns the context that was given to [Async].
func (t *Task) Context() context.Context { return t.ctx }

// Loop returns the loop that the task runs on.
func (t *Task) Loop() *reactor.Loop { return t.scheduler.loop }

// Await suspends t until p has settled, and returns p's outcome. The loop goes on meanwhile.
// As in JavaScript, that takes one microtask also if p has settled already.
//
// Once the task's context has ended Await returns its error, and once the loop is closing
// [reactor.ErrClosed], without waiting any longer. So the task returns, and its deferred calls run.
// Only input that a [Stream] has taken already, or a connection that is made, is still delivered.
//
// It panics if it is called from anywhere but t's own function, such as a callback or another task.
func Await[T any](t *Task, p *Promise[T]) (T, error) {
	t.scheduler.loop.CheckGoroutine("promise.Await")
	if t.scheduler.running != t {
		panic("promise: Await was called outside its task; a callback cannot wait, and each task has a Task of its own")
	}
	err := p.checkUsableOn(t.scheduler.loop)
	if err == nil {
		err = t.wait(&p.state)
	}
	if err != nil {
		var none T
		return none, err
	}
	return p.value, p.err
}

// wait returns nil once p has settled, or else why the task has ended.
func (t *Task) wait(p *state) error {
	p.handled = true
	t.noteEnd()
	switch {
	case t.ended != nil && p.perishable && p.settled && p.err == nil:
		return nil
	case t.ended != nil:
		p.updateDemand()
	case p.settled && t.resumed && t.scheduler.host.ExtendMicrotask():
		// Nothing would run in between, so the baton need not change hands.
	default:
		t.scheduler.enlist(t)
		p.add(&t.waiter)
		t.baton <- struct{}{}
		<-t.baton
	}
	return t.ended
}

func (t *Task) noteEnd() {
	if t.ended == nil {
		t.ended = t.ctx.Err()
	}
	if t.ended == nil && t.scheduler.host.Closed() {
		t.ended = reactor.ErrClosed
	}
}

// interrupt resumes a task whose context or loop has ended, unless its promise has settled in time.
func (t *Task) interrupt() {
	if t.waiter.on == nil {
		return
	}
	t.noteEnd()
	if t.waiter.leave() {
		t.scheduler.loop.QueueMicrotask(t.waiter.run)
	}
}
