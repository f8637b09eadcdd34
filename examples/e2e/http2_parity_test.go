package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor/http1"
)

func TestHTTP2MeetsTheSameHandlerLimitsAndLog(t *testing.T) {
	cert := rig.NewCertificate(t)
	logFile, err := os.Create(filepath.Join(t.TempDir(), "access.log"))
	require.NoError(t, err)
	defer logFile.Close()
	log := http1.NewAccessLog(logFile)
	guard := func(w *http1.Response, r *http1.Request) {
		if r.Header("Authorization") != "open sesame" {
			w.SetStatus(401)
			return
		}
		fmt.Fprintf(w, "%s %s %s %q", r.Method(), r.Host(), r.Target(), r.Body())
	}
	cfg := &http1.Config{MaxTarget: 100, MaxHeader: 1000, MaxBody: 10, OnDone: log.Record}
	site := httpSite{url: "https://" + serveOnLoop(t, guard, cfg, serverConfigOf(t, cert)), cert: cert}

	logged := 0
	nextLine := func() (line string) {
		require.Eventually(t, func() bool {
			text, _ := os.ReadFile(logFile.Name())
			line = string(text[logged:])
			return strings.HasSuffix(line, "\n")
		}, rig.Patience, pollPeriod)
		logged += len(line)
		return line
	}
	const key = "Authorization: open sesame"
	for _, tc := range []struct {
		status, path string
		args         []string
		wholeHead    bool // A head that is past a limit is logged as far as it was read.
	}{
		{"401", "/private", nil, true},
		{"200", "/private/a%2Fb?c=d", []string{"-H", key, "-d", "small"}, true},
		{"413", "/private", []string{"-H", key, "-d", "one byte more"}, true},
		{"413", "/private", []string{"-H", key, "-H", "Transfer-Encoding: chunked", "-d", "one byte more"}, true},
		{"414", "/" + strings.Repeat("a", 200), []string{"-H", key}, false},
		{"431", "/private", []string{"-H", key, "-H", "Large: " + strings.Repeat("a", 2000)}, false},
	} {
		var replies, lines []string
		for version, proto := range map[string]string{"1.1": "HTTP/1.1", "2": "HTTP/2.0"} {
			reply := site.curl(t, version, append(tc.args, "-w", " %{http_code} %{http_version}", site.url+tc.path)...)
			require.True(t, strings.HasSuffix(reply, " "+tc.status+" "+version), "want %s over %s, got %s", tc.status, proto, reply)
			line := nextLine()
			assert.Contains(t, line, `" `+tc.status+" ")
			replies = append(replies, strings.TrimSuffix(reply, version))
			lines = append(lines, regexp.MustCompile(`\[.*\]|`+proto).ReplaceAllString(line, ""))
		}
		assert.Equal(t, replies[0], replies[1])
		if tc.wholeHead {
			assert.Equal(t, lines[0], lines[1])
		}
	}
}

func TestHTTP2IsLimitedLoggedAndTurnedOffByTheFlags(t *testing.T) {
	upstream := httpServe(t, "http")
	for _, command := range [][]string{{"serve"}, {"proxy", "-to", upstream.url}} {
		t.Run(command[0], func(t *testing.T) {
			site := httpStart(t, "https", append(command, "-max-body", "4", "-access-log", "-")...)
			for version, proto := range map[string]string{"1.1": "HTTP/1.1", "2": "HTTP/2.0"} {
				assert.Equal(t, "four", site.curl(t, version, "-d", "four", site.url+"/echo"))
				assert.Equal(t, "the body is too large\n413", site.curl(t, version, "-w", "%{http_code}", "-d", "five!", site.url+"/echo"))
				site.Await(`(?s)"POST /echo ` + proto + `" 200 4 .*"POST /echo ` + proto + `" 413 `)
			}

			site = httpStart(t, "https", append(command, "-http2=false")...)
			assert.Equal(t, "Hello, World! 1.1", site.curl(t, "2", "-w", " %{http_version}", site.url))
		})
	}
}
