package http1

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJSONAccessLogNamesTheUpstreamAndKeepsTheClientsText(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		var out strings.Builder
		access, b, start := NewJSONAccessLog(&out), newBackend(t), time.Now()
		s.serve(mustProxy(s, nil, b.url), &Config{OnDone: access.Record})
		const text = "\",\"status\":1 \\ é\t\u009b2J\u2028\u202e\U000e0001"
		c := s.dial().send(get("/a?b", "Referer: "+text, "User-Agent: a\xff\xc3"))
		v := b.accept()
		pass(1500 * time.Millisecond)
		v.answer("/a?b", sizedReply("hello"))
		c.ok("hello")
		s.dial().send("\x1b[2J\r\n\r\n").begin(http.MethodGet)
		pass(time.Second)

		require.NoError(t, access.Flush(t.Context()))
		lines := strings.Split(out.String(), "\n")
		require.Len(t, lines, 3)
		var entries [2]map[string]any
		for i := range entries {
			require.NoError(t, json.Unmarshal([]byte(lines[i]), &entries[i]))
			assert.True(t, utf8.ValidString(lines[i]))
			assert.False(t, strings.ContainsFunc(lines[i], func(r rune) bool { return !unicode.IsPrint(r) }), lines[i])
		}
		assert.Equal(t, map[string]any{
			"time": start.Format("2006-01-02T15:04:05.000Z07:00"), "client": "127.0.0.1", "method": "GET", "host": "a", "target": "/a?b",
			"protocol": "HTTP/1.1", "status": 200.0, "bytes": 5.0, "duration": 1.5, "upstream": b.url,
			"referer": text, "user_agent": `a\xFF\xC3`, "error": "",
		}, entries[0])
		assert.Len(t, entries[1], len(entries[0]))
		assert.Equal(t, []any{400.0, ""}, []any{entries[1]["status"], entries[1]["protocol"]})
		assert.NotEmpty(t, entries[1]["error"])
	})
}
