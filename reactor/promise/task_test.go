package promise_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A bubble fails its test if a goroutine is left, so each of these also shows that no task is.

// spawn starts a task that has no result.
func spawn(ctx context.Context, l *reactor.Loop, fn func(*promise.Task)) {
	promise.Async(ctx, l, func(task *promise.Task) (struct{}, error) {
		fn(task)
		return struct{}{}, nil
	})
}

func errorOf[T any](task *promise.Task, p *promise.Promise[T]) error {
	_, err := promise.Await(task, p)
	return err
}

func never(l *reactor.Loop) *promise.Promise[int] {
	p, _, _ := promise.New[int](l)
	return p
}

func awaitNever(task *promise.Task) (int, error) { return promise.Await(task, never(task.Loop())) }

func TestTaskRunsAtOnceAndGoesOnAsAMicrotask(t *testing.T) {
	onLoop(t, func(t *testing.T, l *reactor.Loop) {
		var steps []string
		step := func(s string) func() { return func() { steps = append(steps, s) } }
		p := promise.Async(t.Context(), l, func(task *promise.Task) (int, error) {
			assert.Equal(t, t.Context(), task.Context())
			step("start")()
			one, _ := promise.Await(task, promise.Resolved(l, 1))
			l.NextTick(step("tick"))
			_ = errorOf(task, promise.Resolved(l, 0))
			step("before the tick")()
			l.QueueMicrotask(step("microtask"))
			assert.Equal(t, errFirst, errorOf(task, promise.Rejected[int](l, errFirst)))
			step("after the microtask")()
			two, err := promise.Await(task, after(l, time.Hour, 2, nil))
			return one + two, err
		})
		step("caller")()
		assert.Equal(t, promise.Result[int]{Value: 3}, await(t, l, p))
		assert.Equal(t, []string{"start", "caller", "before the tick", "microtask", "after the microtask", "tick"}, steps)
	})
}

func TestTaskThatPanicsOrExitsRejectsItsPromise(t *testing.T) {
	for name, end := range map[string]func(){"panic": func() { panic(errFirst) }, "Goexit": runtime.Goexit} {
		for _, waits := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " after waiting ", waits), func(t *testing.T) {
				onLoop(t, func(t *testing.T, l *reactor.Loop) {
					deferred := false
					err := await(t, l, promise.Async(t.Context(), l, func(task *promise.Task) (int, error) {
						defer func() { deferred = errorOf(task, promise.Sleep(l, time.Second)) == nil }()
						if waits {
							_ = errorOf(task, promise.Sleep(l, time.Second))
						}
						end()
						return 1, nil
					})).Err
					var panicked *reactor.PanicError
					require.ErrorAs(t, err, &panicked)
					assert.Contains(t, string(panicked.Stack), "task_test.go")
					assert.True(t, deferred, "a deferred call can wait too")
				})
			})
		}
	}
}

func TestCancellingInTheLastCallbackStillEndsTheTasksInOrder(t *testing.T) {
	for name, end := range map[string]func(*reactor.Loop){
		"the run ends": func(*reactor.Loop) {},
		"a shutdown":   func(l *reactor.Loop) { l.Shutdown(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			onLoop(t, func(t *testing.T, l *reactor.Loop) {
				ctx, cancel := context.WithCancel(t.Context())
				var ended []int
				for i := range 4 {
					promise.Async(ctx, l, func(task *promise.Task) (int, error) {
						defer func() { ended = append(ended, i) }()
						assert.Equal(t, context.Canceled, errorOf(task, promise.Sleep(l, time.Hour)))
						return promise.Await(task, promise.Resolved(l, 1)) // every later wait fails too
					})
				}
				start := time.Now()
				l.SetTimeout(time.Second, func() { end(l); l.SetImmediate(cancel) })
				require.NoError(t, l.Run(t.Context()))
				assert.Equal(t, []int{0, 1, 2, 3}, ended)
				assert.Equal(t, time.Second, time.Since(start))
			})
		})
	}
}

func TestTheEarlierOfOutcomeAndCancellationWins(t *testing.T) {
	for _, cancelFirst := range []bool{true, false} {
		onLoop(t, func(t *testing.T, l *reactor.Loop) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			p, resolve, _ := promise.New[int](l)
			task := promise.Async(ctx, l, func(task *promise.Task) (int, error) { return promise.Await(task, p) })
			want := promise.Result[int]{Value: 1}
			if cancelFirst {
				want = promise.Result[int]{Err: context.Canceled}
				cancel()
			}
			resolve(1)
			cancel()
			assert.Equal(t, want, await(t, l, task))
		})
	}
}

func TestTaskWithAnEndedContextRunsButWaitsForNothing(t *testing.T) {
	onLoop(t, func(t *testing.T, l *reactor.Loop) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		var err error
		spawn(ctx, l, func(task *promise.Task) { err = errorOf(task, promise.Sleep(l, time.Hour)) })
		assert.Equal(t, context.Canceled, err)
		assert.Zero(t, l.Stats().Timers)
	})
}

func TestFailedTaskIsReportedButACancelledOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reported []error
		l := reactortest.New(t, reactor.WithErrorHandler(func(err error) { reported = append(reported, err) }))
		late, cancelLate := context.WithTimeout(t.Context(), time.Second)
		defer cancelLate()
		cancelled, cancel := context.WithCancel(t.Context())
		promise.Async(t.Context(), l, func(*promise.Task) (int, error) { return 0, errFirst })
		promise.Async(late, l, awaitNever)
		promise.Async(cancelled, l, awaitNever)
		promise.Async(t.Context(), l, awaitNever)
		l.SetTimeout(time.Minute, cancel)
		require.NoError(t, l.Run(t.Context()))
		require.NoError(t, l.Close())

		require.Len(t, reported, 2)
		assert.ErrorIs(t, reported[0], errFirst)
		assert.ErrorIs(t, reported[1], context.DeadlineExceeded)
		assert.ErrorIs(t, reported[1], promise.ErrUnhandled)
	})
}

func TestClosingTheLoopEndsItsTasks(t *testing.T) {
	for name, closeLoop := range map[string]func(*testing.T, *reactor.Loop){
		"before any run": func(t *testing.T, l *reactor.Loop) { require.NoError(t, l.Close()) },
		"after a run": func(t *testing.T, l *reactor.Loop) {
			require.NoError(t, l.Run(t.Context()))
			require.NoError(t, l.Close())
		},
		"from a task that is starting": func(t *testing.T, l *reactor.Loop) {
			spawn(t.Context(), l, func(*promise.Task) { assert.NoError(t, l.Close()) })
		},
		"from a task that has waited": func(t *testing.T, l *reactor.Loop) {
			promise.Async(t.Context(), l, func(task *promise.Task) (int, error) {
				_ = errorOf(task, promise.Sleep(l, time.Second))
				assert.NoError(t, l.Close())
				return awaitNever(task)
			})
			require.NoError(t, l.Run(t.Context()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onLoop(t, func(t *testing.T, l *reactor.Loop) {
				var errs []error
				wait := func(task *promise.Task) { errs = append(errs, errorOf(task, never(l))) }
				spawn(context.Background(), l, func(task *promise.Task) {
					defer spawn(context.Background(), l, wait)
					defer wait(task)
					wait(task)
				})
				closeLoop(t, l)
				spawn(context.Background(), l, wait)
				assert.Equal(t, []error{reactor.ErrClosed, reactor.ErrClosed, reactor.ErrClosed, reactor.ErrClosed}, errs)
			})
		})
	}
}

func TestAwaitOutsideItsTaskPanics(t *testing.T) {
	onLoop(t, func(t *testing.T, l *reactor.Loop) {
		misuses := 0
		spawn(t.Context(), l, func(outer *promise.Task) {
			misuse := func() {
				misuses++
				assert.Panics(t, func() { _, _ = awaitNever(outer) })
			}
			spawn(t.Context(), l, func(*promise.Task) { misuse() })
			l.NextTick(misuse)
			l.SetTimeout(time.Hour, misuse)
			assert.NoError(t, errorOf(outer, promise.Sleep(l, time.Second)))
			assert.ErrorContains(t, errorOf[int](outer, nil), "nil promise")
			assert.ErrorContains(t, errorOf(outer, never(reactortest.New(t))), "another loop")
		})
		require.NoError(t, l.Run(t.Context()))
		assert.Equal(t, 3, misuses)
		assert.Panics(t, func() { promise.Async[int](t.Context(), l, nil) })
	})
}

func TestTaskMovesBetweenLockedAndUnlockedThreads(t *testing.T) {
	onLoop(t, func(t *testing.T, l *reactor.Loop) {
		var errs []error
		spawn(t.Context(), l, func(task *promise.Task) {
			errs = append(errs, errorOf(task, promise.Sleep(l, time.Second)))
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			errs = append(errs, errorOf(task, never(l)))
		})
		var locked sync.WaitGroup
		locked.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			assert.NoError(t, l.Run(t.Context()))
		})
		locked.Wait()
		require.NoError(t, l.Close())
		assert.Equal(t, []error{nil, reactor.ErrClosed}, errs)
	})
}

func TestGoroutineCheckAdmitsTasksAndNamesOtherCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := reactortest.New(t, reactor.WithGoroutineCheck())
		p, resolve, reject := promise.New[int](l)
		finished := promise.Async(t.Context(), l, func(task *promise.Task) (int, error) {
			assert.NoError(t, errorOf(task, promise.Sleep(l, time.Second)))
			spawn(t.Context(), l, func(inner *promise.Task) { assert.NoError(t, errorOf(inner, promise.Sleep(l, 0))) })
			var other sync.WaitGroup
			other.Go(func() {
				for name, call := range map[string]func(){
					"a promise's resolve":     func() { resolve(1) },
					"a promise's reject":      func() { reject(errFirst) },
					"promise.New":             func() { never(l) },
					"promise.Resolved":        func() { promise.Resolved(l, 1) },
					"promise.Rejected":        func() { promise.Rejected[int](l, errFirst) },
					"promise.Go":              func() { promise.Go[int](t.Context(), l, nil) },
					"promise.Then":            func() { promise.Then[int, int](p, nil) },
					"promise.Chain":           func() { promise.Chain[int, int](p, nil) },
					"promise.Promise.Catch":   func() { p.Catch(nil) },
					"promise.Promise.Finally": func() { p.Finally(nil) },
					"promise.All":             func() { promise.All(l, p) },
					"promise.AllSettled":      func() { promise.AllSettled(l, p) },
					"promise.Race":            func() { promise.Race(l, p) },
					"promise.Any":             func() { promise.Any(l, p) },
					"promise.Async":           func() { promise.Async(t.Context(), l, awaitNever) },
					"promise.Await":           func() { _ = errorOf(task, p) },
					"promise.Sleep":           func() { promise.Sleep(l, 0) },
					"promise.Timeout":         func() { promise.Timeout(p, 0) },
				} {
					assert.PanicsWithValue(t, "reactor: "+name+" was called off the loop's goroutine; use Loop.Post", call)
				}
			})
			other.Wait()
			l.SetImmediate(func() { resolve(2) })
			return promise.Await(task, p)
		})
		assert.Equal(t, promise.Result[int]{Value: 2}, await(t, l, finished))
	})
}
