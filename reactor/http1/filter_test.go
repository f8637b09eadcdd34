package http1

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A capitalizer is a filter's writer that turns a body to upper case, and signs it.
type capitalizer struct {
	out     io.Writer
	sign    string
	given   int
	flushes int
	onWrite func() error
}

func (s *capitalizer) filter(head *ReplyHead, out io.Writer) io.WriteCloser {
	head.Header.Add("Seen", fmt.Sprint(s.sign, head.Length))
	s.out = out
	return s
}

func (s *capitalizer) Write(p []byte) (int, error) {
	s.given += len(p)
	if s.onWrite != nil {
		if err := s.onWrite(); err != nil {
			return 0, err
		}
	}
	return s.out.Write(bytes.ToUpper(p))
}

func (s *capitalizer) Flush() error {
	s.flushes++
	return nil
}

func (s *capitalizer) Close() error {
	_, err := io.WriteString(s.out, s.sign)
	return err
}

func filtered(f Filter, next Handler) Handler {
	return func(w *Response, r *Request) {
		w.Filter(f)
		next(w, r)
	}
}

func TestFiltersWrapAsHandlersDo(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		outer, inner := &capitalizer{sign: "o"}, &capitalizer{sign: "i"}
		c.serve(filtered(outer.filter, filtered(inner.filter, steps("set Content-Length=4", "write body", "trailer T=1"))), nil)
		res := c.open(http.MethodGet, "/", nil)
		assert.Equal(t, "200 BODYIo", res.text(t))
		assert.Equal(t, []string{"i4", "o-1"}, res.Header["Seen"])
		assert.Equal(t, int64(6), res.ContentLength)

		res = c.open(http.MethodHead, "/", nil)
		assert.Equal(t, "200 ", res.text(t))
		assert.Equal(t, []string{"i4", "o-1"}, res.Header["Seen"])
		assert.Empty(t, res.Header["Content-Length"])
	})
}

func TestEverySourceOfRepliesPassesTheFilter(t *testing.T) {
	content, name := "a"+pattern(300<<10), filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	f, err := os.Open(name)
	require.NoError(t, err)
	defer f.Close()
	whole := "200 " + strings.ToUpper(content) + "!"
	for name, test := range map[string]struct {
		handler func() Handler
		want    string
	}{
		"string": {func() Handler { return steps("write " + content) }, whole},
		"stream": {func() Handler { return steps("write a", "flush", "write "+content[1:]) }, whole},
		"bytes":  {func() Handler { return func(w *Response, _ *Request) { _, _ = w.Write([]byte(content)) } }, whole},
		"file": {func() Handler {
			return func(w *Response, _ *Request) {
				_, _ = w.WriteString("a")
				assert.NoError(t, w.SendFile(f, 1, 0, nil))
				assert.NoError(t, w.SendFile(f, 1, int64(len(content)-1), func(err error) { assert.NoError(t, err) }))
			}
		}, whole},
		"adapter": {func() Handler {
			return Adapt(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }), nil)
		}, whole},
		"abort":      {func() Handler { return steps("write half", "abort") }, "500 THE HANDLER FAILED\n!"},
		"no content": {func() Handler { return steps("status 204") }, "204 "},
	} {
		onBoth(t, func(t *testing.T, c *asker) {
			c.serve(filtered((&capitalizer{sign: "!"}).filter, test.handler()), nil)
			assert.True(t, c.ask(http.MethodGet, "/", nil) == test.want, name)
		})
	}
}

func TestFilterThatLeavesTheBodyAloneKeepsItsLength(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(filtered(func(head *ReplyHead, _ io.Writer) io.WriteCloser {
			head.Status = http.StatusAccepted
			head.Header.Set("Was", head.Header.Get("Content-Type"))
			head.Header.Set("Content-Type", "a/b")
			head.Header.Set("Content-Length", "1")
			return nil
		}, steps("set Content-Length=4", "flush", "write body")), nil)
		res := c.open(http.MethodGet, "/", nil)
		assert.Equal(t, "202 body", res.text(t))
		assert.Equal(t, int64(4), res.ContentLength)
		assert.Equal(t, []string{"a/b"}, res.Header["Content-Type"])
		assert.Equal(t, "text/plain; charset=utf-8", res.Header.Get("Was"))
	})
}

func TestFilterIsFlushedOnceForEachBurstOfAStream(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		s := new(capitalizer)
		c.serve(filtered(s.filter, func(w *Response, r *Request) {
			c.routes(w, r)
			w.Flush()
		}), nil)
		res := c.open(http.MethodGet, "/hold", nil)
		for burst := 1; burst <= 2; burst++ {
			c.onLoop(func() { steps("write a", "write b")(c.held[0], nil) })
			assert.Equal(t, "AB", readText(t, res.Body, 2))
			assert.Equal(t, burst, s.flushes)
		}
	})
}

func TestFilterGoesNoFasterThanItsClientAndSharesTheLoop(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		body, turns := pattern(8<<20), map[uint64]bool{}
		s := &capitalizer{onWrite: func() error {
			turns[c.loop.Stats().Iterations] = true
			return nil
		}}
		c.serve(filtered(s.filter, steps("write "+body)), nil)
		res := c.open(http.MethodGet, "/", nil)
		pass(time.Second)
		assert.Less(t, s.given, 1<<20)
		assert.True(t, res.text(t) == "200 "+body)
		assert.GreaterOrEqual(t, len(turns), len(body)/(64<<10))
	})
}

func TestFilterThatFailsNeverLeavesAReplyThatLooksWhole(t *testing.T) {
	errBroken := errors.New("broken")
	for _, fail := range []func() error{func() error { return errBroken }, func() error { panic(errBroken) }} {
		onBoth(t, func(t *testing.T, c *asker) {
			s := &capitalizer{onWrite: fail}
			c.serve(filtered(s.filter, func(w *Response, r *Request) {
				c.routes(w, r)
				if r.Path() == "/hold" {
					w.Flush()
				}
			}), nil)
			assert.Equal(t, "500 the handler failed\n", c.ask(http.MethodGet, "/", nil))
			assert.ErrorContains(t, c.takeReport(), "broken")

			res := c.open(http.MethodGet, "/hold", nil)
			c.onLoop(func() { _, _ = c.held[0].WriteString("a") })
			_, err := io.ReadAll(res.Body)
			require.Error(t, err)
			assert.ErrorContains(t, c.takeReport(), "broken")
			assert.Len(t, c.aborts, 1)
		})
	}
}

func TestFilteredBodyThatIsShortOfItsLengthIsCutOff(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(filtered(new(capitalizer).filter, steps("set Content-Length=9", "flush", "write half")), nil)
		_, err := io.ReadAll(c.open(http.MethodGet, "/", nil).Body)
		require.Error(t, err)
		synctest.Wait()
		assert.Zero(t, c.loop.Stats().Held)
	})
}
