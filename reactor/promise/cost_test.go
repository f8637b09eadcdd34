package promise_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
)

func onKernel(t testing.TB) *reactor.Loop {
	l, err := reactor.New(reactor.WithErrorHandler(func(err error) { t.Error(err) }))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	return l
}

func TestPendingPromiseKeepsNothingOfThoseThatGaveUpOnIt(t *testing.T) {
	type chunk [1024]byte
	type pending = *promise.Promise[*chunk]
	drop := func(error) (*chunk, error) { return nil, nil }
	for name, giveUp := range map[string]func(l *reactor.Loop, stop, result pending){
		"Race": func(l *reactor.Loop, stop, result pending) { promise.Race(l, stop, result) },
		"Any":  func(l *reactor.Loop, stop, result pending) { promise.Any(l, result, stop) },
		"All": func(l *reactor.Loop, stop, result pending) {
			watch(promise.All(l, result, stop, promise.Rejected[*chunk](l, errFirst)), func(promise.Result[[]*chunk]) {})
		},
		"Timeout": func(l *reactor.Loop, stop, result pending) {
			promise.Timeout(stop, time.Second).Finally(func() { runtime.KeepAlive(result) }).Catch(drop)
		},
		"Await": func(l *reactor.Loop, stop, result pending) {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			spawn(ctx, l, func(task *promise.Task) {
				_ = errorOf(task, stop)
				runtime.KeepAlive(result)
			})
		},
	} {
		onLoop(t, func(t *testing.T, l *reactor.Loop) {
			stop, _, _ := promise.New[*chunk](l)
			c := new(chunk)
			kept := weak.Make(c)
			giveUp(l, stop, promise.Resolved(l, c))
			require.NoError(t, l.Run(t.Context()))
			synctest.Wait()
			runtime.GC()
			assert.True(t, kept.Value() == nil, name)
			runtime.KeepAlive(stop)
		})
	}
}

func inUse() uint64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return m.HeapAlloc + m.StackInuse
}

// BenchmarkWaitingTasks reports the heap and stack of each of many tasks that wait.
func BenchmarkWaitingTasks(b *testing.B) {
	measure := func(name string, n int, start func(*testing.B, *reactor.Loop)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				l := onKernel(b)
				before := inUse()
				for range n {
					start(b, l)
					_, _ = l.RunNoWait()
				}
				b.ReportMetric(float64(inUse()-before)/float64(n), "B/task")
				require.NoError(b, l.Close())
			}
		})
	}
	measure("for a promise", 100_000, func(b *testing.B, l *reactor.Loop) { promise.Async(b.Context(), l, awaitNever) })
	silent, err := net.Listen("tcp", "127.0.0.1:0") // its backlog is the peers
	require.NoError(b, err)
	defer silent.Close()
	measure("for a line", 1000, func(b *testing.B, l *reactor.Loop) {
		l.Dial("tcp", silent.Addr().String(), promise.Handler(b.Context(), quoteLines), nil)
	})
	measure("with a deadline", 100_000, func(b *testing.B, l *reactor.Loop) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
		promise.Async(ctx, l, func(task *promise.Task) (struct{}, error) {
			defer cancel()
			fmt.Fprint(io.Discard, ctx)
			return promise.Await(task, promise.Timeout(promise.Sleep(l, time.Hour), time.Hour))
		})
	})
}

func BenchmarkAwaitSettled(b *testing.B) {
	for name, tasks := range map[string]int{"alone": 1, "taking turns": 2} {
		b.Run(name, func(b *testing.B) {
			l := onKernel(b)
			settled := promise.Resolved(l, 1)
			for range tasks {
				spawn(b.Context(), l, func(task *promise.Task) {
					for range b.N / tasks {
						_, _ = promise.Await(task, settled)
					}
				})
			}
			b.ReportAllocs()
			b.ResetTimer()
			require.NoError(b, l.Run(b.Context()))
		})
	}
}

func BenchmarkStartAndEndATask(b *testing.B) {
	l := onKernel(b)
	b.ReportAllocs()
	for b.Loop() {
		promise.Async(b.Context(), l, func(*promise.Task) (int, error) { return 1, nil })
	}
}
