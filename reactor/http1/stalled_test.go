package http1

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEchoIsHeldBackByAClientThatDoesNotRead(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(Streaming(func(w *Response, r *Request) { r.CopyBody(w, func(error) { w.End() }) }), nil)
		body := pattern(8 << 20)
		res := c.open(http.MethodPost, "/", strings.NewReader(body))
		pass(time.Second)
		assert.Less(t, c.loop.Stats().Held, int64(1<<20))
		echo, err := io.ReadAll(res.Body)
		require.NoError(t, err)
		assert.True(t, string(echo) == body, "%d of %d bytes", len(echo), len(body))
	})
}

func TestStreamWithoutWindowReadsNoneOfItsFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, make([]byte, 1<<20), 0o600))
	file, err := os.Open(name)
	require.NoError(t, err)
	defer file.Close()
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(func(w *Response, _ *Request) { assert.NoError(t, w.SendFile(file, 0, 1<<20, nil)) }, nil)
		const preface, noWindow = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "\x00\x00\x06\x04\x00\x00\x00\x00\x00\x00\x04\x00\x00\x00\x00"
		const streams, get = 50, "\x00\x00\x06\x01\x05\x00\x00\x00%c\x82\x86\x84\x01\x01a"
		c := s.dial().send(preface + noWindow)
		for i := range streams {
			c.send(fmt.Sprintf(get, 2*i+1))
		}
		pass(time.Second)
		assert.Greater(t, s.loop.Stats().Held, int64(streams<<10), "each stream counts")
		assert.Less(t, s.loop.Stats().Held, int64(streams*4<<10))
	})
}
