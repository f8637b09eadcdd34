package http1

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

func fileWith(t *testing.T, content string) *os.File {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	f, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	return f
}

func TestFileRangesKeepTheirPlaceInTheBody(t *testing.T) {
	content := pattern(200 << 10)
	f, want := fileWith(t, content), "<"+content[5:]+"|"+content[:3]+">"
	for _, first := range []Handler{steps(), steps("flush"), steps("set Content-Length=" + strconv.Itoa(len(want)))} {
		simulate(t, func(t *testing.T, s *rig) {
			var results []error
			done := func(err error) { results = append(results, err) }
			c := s.serve(func(w *Response, r *Request) {
				if r.Path() != "/file" {
					s.routes(w, r)
					return
				}
				first(w, r)
				_, _ = w.WriteString("<")
				assert.NoError(t, w.SendFile(f, 5, int64(len(content)-5), done))
				assert.NoError(t, w.SendFile(f, 0, 0, done))
				_, _ = w.WriteString("|")
				assert.NoError(t, w.SendFile(f, 0, 3, nil))
				_, _ = w.WriteString(">")
			}, nil).dial()
			c.send(get("/file")).ok(want)
			c.send(get("/ms/1"), requestText("HEAD", "/file"), get("/file")).ok("/ms/1")
			assert.Equal(t, http.StatusOK, c.begin("HEAD").StatusCode)
			c.ok(want)
			synctest.Wait()
			assert.Equal(t, make([]error, 6), results)
		})
	}
}

func TestFileThatIsNotSentIsGivenBackOnce(t *testing.T) {
	f := fileWith(t, "abc")
	simulate(t, func(t *testing.T, s *rig) {
		var results []error
		done := func(err error) { results = append(results, err) }
		c := s.serve(s.routes, nil).dial().send(get("/hold"), get("/hold"), get("/hold"))
		s.onLoop(func() {
			assert.NoError(t, s.held[1].SendFile(f, 0, 3, done))
			s.held[1].Abort()
			assert.ErrorIs(t, s.held[1].SendFile(f, 0, 3, done), net.ErrClosed)
			s.held[2].SetHeader("Content-Length", "3")
			assert.ErrorIs(t, s.held[2].SendFile(f, -1, 3, done), os.ErrInvalid)
			assert.ErrorIs(t, s.held[2].SendFile(f, 0, 4, done), http.ErrContentLength)
			assert.NoError(t, s.held[2].SendFile(f, 0, 3, done))
			s.held[2].End()
		})
		require.NoError(t, c.Reset())
		pass(time.Minute)
		require.Len(t, results, 2)
		assert.ErrorIs(t, results[0], message.ErrHandler)
		assert.ErrorIs(t, results[1], ErrClientGone)
	})
}

func TestFileThatEndsEarlyDoesNotLookWhole(t *testing.T) {
	f := fileWith(t, "abc")
	simulate(t, func(t *testing.T, s *rig) {
		var result error
		c := s.serve(func(w *Response, _ *Request) {
			w.Flush()
			assert.NoError(t, w.SendFile(f, 0, 4, func(err error) { result = err }))
		}, nil).dial()
		_, err := io.ReadAll(c.send("GET / HTTP/1.0\r\n\r\n"))
		assert.Error(t, err)
		synctest.Wait()
		assert.ErrorIs(t, result, io.ErrUnexpectedEOF)
	})
}
