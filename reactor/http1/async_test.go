package http1

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/promise"
)

func sleep(task *promise.Task, d time.Duration) error {
	_, err := promise.Await(task, promise.Sleep(task.Loop(), d))
	return err
}

func TestAsyncReplyEndsWhenItsFunctionReturns(t *testing.T) {
	errBroken := errors.New("broken")
	for _, waits := range []bool{false, true} {
		onBoth(t, func(t *testing.T, c *asker) {
			c.serve(Async(func(task *promise.Task, w *Response, r *Request) error {
				_, _ = w.WriteString("so far")
				if waits {
					assert.NoError(t, sleep(task, time.Hour))
				}
				switch r.Path() {
				case "/error":
					return errBroken
				case "/panic":
					panic("boom")
				case "/exit":
					runtime.Goexit()
				case "/ms/5":
					w.Continue(c.routes)
				}
				return nil
			}), nil)
			const failed = "500 the handler failed\n"
			assert.Equal(t, "200 so far", c.ask(http.MethodGet, "/", nil))
			assert.Equal(t, "200 so far/ms/5", c.ask(http.MethodGet, "/ms/5", nil))
			assert.Equal(t, failed, c.ask(http.MethodGet, "/error", nil))
			assert.ErrorIs(t, c.takeReport(), errBroken)
			assert.Equal(t, failed, c.ask(http.MethodGet, "/panic", nil))
			assert.Equal(t, "boom", c.takePanic())
			assert.Equal(t, failed, c.ask(http.MethodGet, "/exit", nil))
			assert.ErrorContains(t, c.takeReport(), "Goexit")
		})
	}
}

func TestAsyncIsCancelledWhenItsClientLeaves(t *testing.T) {
	for name, await := range map[string]func(*promise.Task, *Response, *Request) error{
		"a timer": func(task *promise.Task, _ *Response, _ *Request) error { return sleep(task, time.Hour) },
		"the body": func(task *promise.Task, _ *Response, r *Request) error {
			_, err := promise.Await(task, r.NextPiece())
			return err
		},
		"room": func(task *promise.Task, w *Response, _ *Request) error {
			_, _ = w.WriteString(pattern(1 << 20))
			_, err := promise.Await(task, w.Drained())
			return err
		},
	} {
		onBoth(t, func(t *testing.T, c *asker) {
			var got error
			c.serve(Streaming(Async(func(task *promise.Task, w *Response, r *Request) error {
				got = await(task, w, r)
				return got
			})), nil)
			body, upload := io.Pipe()
			defer upload.Close()
			c.askAndLeave(http.MethodPost, "/", body)
			assert.True(t, errors.Is(got, context.Canceled) || errors.Is(got, ErrClientGone), "%s: %v", name, got)
			assert.Zero(t, c.loop.Stats().Held)
		})
	}
}

func echoByTask(task *promise.Task, w *Response, r *Request) error {
	for {
		piece, err := promise.Await(task, r.NextPiece())
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		_, _ = w.Write(piece)
		if _, err := promise.Await(task, w.Drained()); err != nil {
			return err
		}
	}
}

func TestAsyncEchoHoldsLittleForAClientThatIsBehind(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(Streaming(Async(echoByTask)), nil)
		body := pattern(20 << 20)
		res := c.open(http.MethodPost, "/", strings.NewReader(body))
		pass(10 * time.Second)
		assert.Less(t, c.loop.Stats().Held, int64(5<<20))
		assert.True(t, res.text(t) == "200 "+body)
	})
}

func TestNextPieceGivesAWholeBodyAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(Async(echoByTask), nil)
		assert.Equal(t, "200 body", c.ask(http.MethodPost, "/", strings.NewReader("body")))
		assert.Equal(t, "200 ", c.ask(http.MethodGet, "/", nil))
	})
}

func TestPromisesOfAReplyThatIsOverAreRejected(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		var errs []error
		s.serve(func(w *Response, r *Request) {
			w.Defer()
			w.End()
			promise.Async(t.Context(), s.loop, func(task *promise.Task) (bool, error) {
				_, noPiece := promise.Await(task, r.NextPiece())
				_, noRoom := promise.Await(task, w.Drained())
				errs = append(errs, noPiece, noRoom)
				return true, nil
			})
		}, nil).dial().send(get("/")).ok("")
		synctest.Wait()
		require.Equal(t, []error{net.ErrClosed, net.ErrClosed}, errs)
	})
}

// trickle returns a body whose pieces come a minute apart.
func trickle(pieces ...string) io.Reader {
	body, upload := io.Pipe()
	go func() {
		defer upload.Close()
		for _, piece := range pieces {
			time.Sleep(time.Minute)
			_, _ = io.WriteString(upload, piece)
		}
	}()
	return body
}

func TestNextPieceLosesAndRepeatsNothingHoweverItIsAwaited(t *testing.T) {
	for name, next := range map[string]func(*promise.Task, *Request) ([]byte, error){
		"asked again after a timeout": func(task *promise.Task, r *Request) ([]byte, error) {
			piece, err := promise.Await(task, promise.Timeout(r.NextPiece(), time.Second))
			if errors.Is(err, context.DeadlineExceeded) {
				err = sleep(task, 90*time.Second)
			}
			return piece, err
		},
		"awaited again after a timeout": func(task *promise.Task, r *Request) ([]byte, error) {
			read := r.NextPiece()
			_, _ = promise.Await(task, promise.Timeout(read, time.Second))
			_ = sleep(task, 90*time.Second)
			return promise.Await(task, read)
		},
		"two at once": func(task *promise.Task, r *Request) ([]byte, error) {
			both, err := promise.Await(task, promise.All(task.Loop(), r.NextPiece(), r.NextPiece()))
			return bytes.Join(both, nil), err
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, c *asker) {
				c.serve(Streaming(Async(func(task *promise.Task, w *Response, r *Request) error {
					for {
						piece, err := next(task, r)
						if errors.Is(err, io.EOF) {
							return nil
						}
						if err != nil {
							return err
						}
						_, _ = w.Write(piece)
					}
				})), &Config{BodyTimeout: time.Hour})
				assert.Equal(t, "200 abcd", c.ask(http.MethodPost, "/", trickle("a", "b", "c", "d")))
			})
		})
	}
}

func TestNextPieceGivesAWholeBodyToEachHandler(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(Async(func(task *promise.Task, w *Response, r *Request) error {
			err := echoByTask(task, w, r)
			w.Continue(Async(echoByTask))
			return err
		}), nil)
		assert.Equal(t, "200 bodybody", c.ask(http.MethodPost, "/", strings.NewReader("body")))
	})
}
