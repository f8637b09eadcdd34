package http1

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAccessLogHasALineInCombinedFormatForEveryExchange(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		var out strings.Builder
		access := NewAccessLog(&out)
		s.serve(s.routes, &Config{OnDone: access.Record})
		from := func() string { return "127.0.0.1 - - [" + time.Now().Format("02/Jan/2006:15:04:05 -0700") + "] " }
		first := from()
		s.dial().send(get("/ms/2000?q", "Referer: http://a/", "User-Agent: curl/8")).ok("/ms/2000")
		later := from()
		s.dial().send(get(`/"\`, "User-Agent: \"\t\xc2\x9b2J")).ok(`/"\`)
		s.dial().send("\x1b[2J\r\n\r\n").begin(http.MethodGet)
		leaver := s.dial().send(get("/hold"))
		synctest.Wait()
		require.NoError(t, leaver.Close())
		pass(time.Minute)

		require.NoError(t, access.Flush(t.Context()))
		lines := strings.Split(out.String(), "\n")
		require.Len(t, lines, 5)
		assert.Equal(t, first+`"GET /ms/2000?q HTTP/1.1" 200 8 "http://a/" "curl/8"`, lines[0])
		assert.Equal(t, later+`"GET /\x22\x5C HTTP/1.1" 200 3 "-" "\x22\x09\xC2\x9B2J"`, lines[1])
		assert.Regexp(t, `\] "-" 400 [1-9]\d* "-" "-"$`, lines[2])
		assert.Equal(t, later+`"GET /hold HTTP/1.1" 499 0 "-" "-"`, lines[3])
	})
}

// captureLog collects what package slog is told during the test.
func captureLog(t *testing.T) *strings.Builder {
	var notes strings.Builder
	former := log.Writer()
	log.SetOutput(&notes)
	t.Cleanup(func() { log.SetOutput(former) })
	return &notes
}

func TestAccessLogThatIsStuckHoldsUpNoRequestAndCountsWhatItLoses(t *testing.T) {
	notes := captureLog(t)
	simulate(t, func(t *testing.T, s *rig) {
		reader, writer := io.Pipe()
		access := NewAccessLog(writer)
		c := s.serve(s.routes, &Config{OnDone: access.Record}).dial()
		c.send(get("/")).ok("/")
		pass(time.Second) // The first write has begun.
		const fitting = maxLogBacklog / (4 * 60_000)
		for range fitting + 8 {
			c.send(get("/", "User-Agent: "+strings.Repeat(`"`, 60_000))).ok("/")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorIs(t, access.Flush(ctx), context.DeadlineExceeded)

		go func() { writer.CloseWithError(access.Flush(t.Context())) }()
		all, err := io.ReadAll(reader)
		require.NoError(t, err)
		assert.Equal(t, 1+fitting+1, strings.Count(string(all), "\n"))
		assert.Contains(t, notes.String(), `lost lines lines=7 err="its writer is 16 MiB behind"`)
	})
}

func TestAccessLogNamesAFailingWriterOnceASecond(t *testing.T) {
	notes := captureLog(t)
	simulate(t, func(t *testing.T, s *rig) {
		reader, writer := io.Pipe()
		reader.CloseWithError(errors.New("disk full"))
		access := NewAccessLog(writer)
		c := s.serve(s.routes, &Config{OnDone: access.Record}).dial()
		for range 10 {
			c.send(get("/")).ok("/")
			pass(55 * time.Millisecond)
		}
		require.NoError(t, access.Flush(t.Context()))
		assert.Regexp(t, `^.* lines=1 err="disk full"\n.* lines=9 err="disk full"\n$`, notes.String())
	})
}
