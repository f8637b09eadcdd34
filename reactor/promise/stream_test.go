package promise_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A session is a running loop that serves one client with a task.
type session struct {
	*reactor.Loop
	client *reactortest.Conn
	cancel context.CancelFunc
	ran    chan error
	errs   chan error // that were reported
}

func serve(t *testing.T, cfg reactor.ConnConfig, fn func(*promise.Task, *promise.Stream) error, opts ...reactor.Option) *session {
	s := &session{ran: make(chan error, 1), errs: make(chan error, 10)}
	s.Loop = reactortest.New(t, append(opts, reactor.WithErrorHandler(func(err error) { s.errs <- err }))...)
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	ln, err := s.Listen("tcp", "10.0.0.1:80", func() reactor.Handler { return promise.Handler(ctx, fn) }, &reactor.ListenConfig{ConnConfig: cfg})
	require.NoError(t, err)
	go func() { s.ran <- s.Run(context.Background()) }()
	s.client, err = reactortest.Dial(t, "tcp", ln.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { assert.Empty(t, s.errs, "errors that the test did not expect") })
	synctest.Wait()
	return s
}

// send writes each piece once the loop has dealt with the one before.
func (s *session) send(t *testing.T, pieces ...string) {
	for _, piece := range pieces {
		_, err := io.WriteString(s.client, piece)
		require.NoError(t, err)
		synctest.Wait()
	}
}

func (s *session) closeWrite(t *testing.T) {
	require.NoError(t, s.client.CloseWrite())
}

func (s *session) reset(t *testing.T) {
	require.NoError(t, s.client.Reset())
	synctest.Wait()
}

func (s *session) rest(t *testing.T) string {
	text, err := io.ReadAll(s.client)
	require.NoError(t, err)
	return string(text)
}

func quoteLines(task *promise.Task, s *promise.Stream) error {
	for {
		line, err := promise.Await(task, s.ReadLine())
		if err != nil {
			s.WriteString(err.Error())
			return err
		}
		if _, err := promise.Await(task, s.WriteString("<"+line+">")); err != nil {
			return err
		}
	}
}

func TestLinesAreTheSameHoweverTheyAreSplit(t *testing.T) {
	const input = "one\r\n\ntwo\rtwo\n\r\nlast"
	for at := range len(input) {
		synctest.Test(t, func(t *testing.T) {
			s := serve(t, reactor.ConnConfig{}, quoteLines)
			s.send(t, input[:at], input[at:])
			s.closeWrite(t)
			assert.Equal(t, "<one><><two\rtwo><><last>EOF", s.rest(t))
		})
	}
}

func TestPipelinedLinesDoNotTakeATurnEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, reactor.ConnConfig{}, quoteLines)
		s.send(t, strings.Repeat("x\n", 10_000))
		s.closeWrite(t)
		assert.Equal(t, strings.Repeat("<x>", 10_000)+"EOF", s.rest(t))
		assert.Less(t, s.Stats().Iterations, uint64(50))
	})
}

func TestReadsOfEachKindAreServedInTheOrderAsked(t *testing.T) {
	for input, want := range map[string]string{
		"head\nbo\ndyrest": `head <nil>; "bo\ndy" <nil>; "" <nil>; "rest" <nil>`,
		"head\nbo":         `head <nil>; "" unexpected EOF; "" <nil>; "bo" <nil>`,
		"head\n":           `head <nil>; "" EOF; "" <nil>; "" EOF`,
	} {
		synctest.Test(t, func(t *testing.T) {
			s := serve(t, reactor.ConnConfig{}, func(task *promise.Task, s *promise.Stream) error {
				head := s.ReadLine()
				rest := promise.AllSettled(task.Loop(), s.ReadN(5), s.ReadN(0), s.Read())
				line, err := promise.Await(task, head)
				s.WriteString(fmt.Sprint(line, " ", err))
				results, err := promise.Await(task, rest)
				for _, r := range results {
					s.Write(fmt.Appendf(nil, "; %q %v", r.Value, r.Err))
				}
				return err
			})
			s.send(t, input)
			s.closeWrite(t)
			assert.Equal(t, want, s.rest(t))
		})
	}
}

func TestReadPastTheLimitIsRefusedAndCanBeExplained(t *testing.T) {
	for _, pieces := range [][]string{{"1234\r", "\n12345\n"}, {"1234\n123", "45"}} {
		synctest.Test(t, func(t *testing.T) {
			s := serve(t, reactor.ConnConfig{MaxUnconsumed: 4}, func(task *promise.Task, s *promise.Stream) error {
				assert.ErrorIs(t, errorOf(task, s.ReadN(5)), reactor.ErrInputTooLarge)
				assert.ErrorIs(t, errorOf(task, s.ReadN(-1)), reactor.ErrInputTooLarge)
				assert.ErrorIs(t, quoteLines(task, s), reactor.ErrInputTooLarge)
				return nil
			})
			s.send(t, pieces...)
			assert.Equal(t, "<1234>reactor: too much unconsumed input (the limit is 4 bytes)", s.rest(t))
		})
	}
}

func TestReadThatWasGivenUpTakesNoInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, reactor.ConnConfig{}, func(task *promise.Task, s *promise.Stream) error {
			l, timedOut := task.Loop(), s.ReadLine()
			assert.ErrorIs(t, errorOf(task, promise.Timeout(timedOut, time.Second)), os.ErrDeadlineExceeded)
			assert.NoError(t, errorOf(task, promise.Race(l, s.ReadLine(), promise.Resolved(l, "winner"))))
			ctx, cancel := context.WithTimeout(task.Context(), time.Second)
			defer cancel()
			assert.Error(t, errorOf(task, promise.Async(ctx, l, func(inner *promise.Task) ([]byte, error) { return promise.Await(inner, s.ReadN(4)) })))

			first, _ := promise.Await(task, s.ReadLine())
			second, err := promise.Await(task, timedOut)
			s.WriteString(first + " " + second)
			return err
		})
		s.send(t, "fir")
		time.Sleep(time.Minute)
		s.send(t, "st\nsecond\n")
		assert.Equal(t, "first second", s.rest(t))
	})
}

func TestTaskThatIsBehindHoldsItsPeerBack(t *testing.T) {
	const size = 4 << 20
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, reactor.ConnConfig{NoAutoPause: true}, func(task *promise.Task, s *promise.Stream) error {
			for {
				data, err := promise.Await(task, s.Read())
				if err == nil {
					err = errorOf(task, s.Write(data))
				}
				if err != nil {
					return err
				}
			}
		})
		go func() {
			_, err := s.client.Write(make([]byte, size))
			assert.NoError(t, err)
			s.closeWrite(t)
		}()
		time.Sleep(time.Hour)
		assert.Less(t, s.Stats().BytesRead, uint64(size/4))
		assert.Less(t, s.Stats().Held, int64(size/4))
		assert.Equal(t, size, len(s.rest(t)))
		time.Sleep(time.Hour)
		assert.Zero(t, s.Stats().Held)
	})
}

func TestLinesThatCameBeforeAResetAreReadButNotAPartOfOne(t *testing.T) {
	for _, lines := range []int{3, 20_000} { // below and above what is read ahead
		synctest.Test(t, func(t *testing.T) {
			read := 0
			s := serve(t, reactor.ConnConfig{}, func(task *promise.Task, s *promise.Stream) error {
				_ = errorOf(task, promise.Sleep(task.Loop(), time.Minute))
				assert.ErrorIs(t, errorOf(task, s.WriteString("late")), syscall.ECONNRESET)
				for ; ; read++ {
					if err := errorOf(task, s.ReadLine()); err != nil {
						assert.ErrorIs(t, err, syscall.ECONNRESET)
						return err
					}
				}
			})
			s.send(t, strings.Repeat("x\n", lines), "cut sh")
			s.reset(t)
			time.Sleep(time.Hour)
			synctest.Wait()
			assert.Equal(t, lines, read)
		})
	}
}

func TestWriteThatWaitsForRoomLearnsOfAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var errs []error
		s := serve(t, reactor.ConnConfig{}, func(task *promise.Task, s *promise.Stream) error {
			errs = append(errs, errorOf(task, s.Write(make([]byte, 1<<20))), errorOf(task, s.Close()))
			return errs[0]
		})
		assert.Empty(t, errs)
		s.reset(t)
		require.Len(t, errs, 2)
		assert.ErrorIs(t, errs[0], syscall.ECONNRESET)
		assert.ErrorIs(t, errs[1], syscall.ECONNRESET)
	})
}

func TestStreamThatFailsIsNotTakenForWhole(t *testing.T) {
	for name, c := range map[string]struct {
		end      func(*promise.Task) error
		reported error
	}{
		"an error":          {func(*promise.Task) error { return errFirst }, errFirst},
		"an upstream's EOF": {func(*promise.Task) error { return io.EOF }, io.EOF},
		"a panic":           {func(*promise.Task) error { panic(errSecond) }, errSecond},
		"a cancellation":    {func(task *promise.Task) error { return errorOf(task, never(task.Loop())) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := serve(t, reactor.ConnConfig{}, func(task *promise.Task, s *promise.Stream) error {
					s.WriteString("the first half")
					return c.end(task)
				})
				s.cancel()
				text, err := io.ReadAll(s.client)
				assert.Equal(t, "the first half", string(text))
				assert.ErrorIs(t, err, syscall.ECONNRESET)
				if c.reported != nil {
					assert.ErrorIs(t, <-s.errs, c.reported)
				}
			})
		})
	}
}

func TestIdleTaskEndsInOrderWhenItIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, reactor.ConnConfig{}, func(task *promise.Task, s *promise.Stream) error { return errorOf(task, s.ReadLine()) })
		s.cancel()
		assert.Empty(t, s.rest(t))
	})
}

func TestShutdownLetsARequestFinishAndEndsTheWaitForTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, reactor.ConnConfig{}, quoteLines)
		s.send(t, "under ")
		s.Shutdown(time.Hour)
		time.Sleep(time.Minute)
		s.send(t, "way\n")
		assert.Equal(t, "<under way>"+reactor.ErrShutdown.Error(), s.rest(t))
		assert.NoError(t, <-s.ran)
	})
}

func TestUnreadInputCountsAgainstTheMemoryLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got error
		s := serve(t, reactor.ConnConfig{}, func(task *promise.Task, s *promise.Stream) error {
			got = errorOf(task, s.ReadLine())
			return got
		}, reactor.WithMemoryLimit(1<<20))
		_, err := s.client.Write(make([]byte, 3<<20))
		assert.Error(t, err)
		synctest.Wait()
		assert.ErrorIs(t, got, reactor.ErrMemoryLimit)
		assert.Zero(t, s.Stats().Held)
	})
}

func TestDialAskAndClose(t *testing.T) {
	inTask(t, func(t *testing.T, task *promise.Task, l *reactor.Loop) {
		ln, err := l.Listen("tcp", "10.0.0.1:80", func() reactor.Handler { return promise.Handler(t.Context(), quoteLines) }, nil)
		assert.NoError(t, err)
		defer ln.Close()
		s, err := promise.Await(task, promise.Dial(l, "tcp", "10.0.0.1:80", &reactor.DialConfig{}))
		require.NoError(t, err)
		assert.Equal(t, "10.0.0.1:80", s.Conn().RemoteAddr().String())
		s.WriteString("ping\n")
		reply, err := promise.Await(task, promise.Timeout(s.ReadN(6), time.Second))
		assert.NoError(t, err)
		assert.Equal(t, "<ping>", string(reply))

		waiting := promise.AllSettled(l, s.ReadLine())
		assert.NoError(t, errorOf(task, s.Close()))
		results, _ := promise.Await(task, waiting)
		assert.ErrorIs(t, results[0].Err, net.ErrClosed)
		assert.ErrorIs(t, errorOf(task, s.WriteString("late")), net.ErrClosed)
		assert.ErrorIs(t, errorOf(task, promise.NewStream(s.Conn()).Read()), net.ErrClosed)
	})
}

func TestDialThatFailsOrIsGivenUpLeavesNothing(t *testing.T) {
	assert.Equal(t, time.Second, inTask(t, func(t *testing.T, task *promise.Task, l *reactor.Loop) {
		assert.ErrorIs(t, errorOf(task, promise.Dial(l, "tcp", "10.0.0.1:80", nil)), syscall.ECONNREFUSED)
		reactortest.Blackhole(t, "10.0.0.2")
		assert.ErrorIs(t, errorOf(task, promise.Timeout(promise.Dial(l, "tcp", "10.0.0.2:80", nil), time.Second)), os.ErrDeadlineExceeded)
	}).Truncate(time.Millisecond))
}

// upgrader gives its connection away after the first byte.
type upgrader struct {
	reactor.BaseHandler
	giveAway func(*reactor.Conn)
}

func (u upgrader) OnData(c *reactor.Conn, _ []byte) int {
	u.giveAway(c)
	return 1
}

func TestStreamTakesOverAConnectionWithItsUnconsumedInput(t *testing.T) {
	ctx := context.Background()
	for name, giveAway := range map[string]func(*reactor.Conn){
		"SetHandler": func(c *reactor.Conn) { c.SetHandler(promise.Handler(ctx, quoteLines)) },
		"HandOver":   func(c *reactor.Conn) { c.HandOver(promise.Handler(ctx, quoteLines)) },
		"NewStream": func(c *reactor.Conn) {
			spawn(ctx, c.Loop(), func(task *promise.Task) {
				s := promise.NewStream(c)
				defer s.Close()
				assert.ErrorIs(t, quoteLines(task, s), io.EOF)
			})
		},
	} {
		onLoop(t, func(t *testing.T, l *reactor.Loop) {
			_, err := l.Listen("tcp", "10.0.0.1:80", func() reactor.Handler { return upgrader{giveAway: giveAway} }, nil)
			require.NoError(t, err)
			go l.Run(t.Context()) //nolint:errcheck // the reply is the outcome
			s := new(session)
			s.client, err = reactortest.Dial(t, "tcp", "10.0.0.1:80")
			require.NoError(t, err)
			s.send(t, "!one\ntwo\n")
			s.closeWrite(t)
			assert.Equal(t, "<one><two>EOF", s.rest(t), name)
		})
	}
}

func TestShutdownReachesATaskThatWasBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, reactor.ConnConfig{}, func(task *promise.Task, s *promise.Stream) error {
			_ = errorOf(task, promise.Sleep(task.Loop(), time.Minute))
			return quoteLines(task, s)
		})
		line := strings.Repeat("x", 20_000)
		s.send(t, line+"\n")
		s.Shutdown(time.Hour)
		assert.Equal(t, reactor.ErrShutdown.Error(), strings.TrimPrefix(s.rest(t), "<"+line+">"))
		assert.NoError(t, <-s.ran)
	})
}

func TestCancelledTaskGetsTheInputThatItHasTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, reactor.ConnConfig{}, func(task *promise.Task, s *promise.Stream) error {
			_ = errorOf(task, never(task.Loop()))
			line, _ := promise.Await(task, s.ReadLine())
			s.WriteString(fmt.Sprint(line, ", then ", errorOf(task, s.ReadLine())))
			return nil
		})
		s.send(t, "taken\n")
		s.cancel()
		assert.Equal(t, "taken, then context canceled", s.rest(t))
	})
}

func TestHandlerThatIsUsedTwiceRefusesTheSecondConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := reactortest.Listen(t, "tcp", "10.0.0.2:80")
		require.NoError(t, err)
		s := serve(t, reactor.ConnConfig{}, func(task *promise.Task, s *promise.Stream) error {
			task.Loop().Dial("tcp", "10.0.0.2:80", s.Conn().Handler(), nil)
			return errorOf(task, promise.Chain(s.ReadLine(), s.WriteString))
		})
		assert.ErrorContains(t, <-s.errs, "one connection")
		s.send(t, "unharmed\n")
		assert.Equal(t, "unharmed", s.rest(t))
	})
}
