package http1

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"
)

const (
	// logDelay is how long lines are gathered, so that one write serves many.
	logDelay = 10 * time.Millisecond
	// maxLogBacklog bounds the bytes that wait while a write is in progress.
	maxLogBacklog = 16 << 20
	// statusClientLeft is what nginx logs for a request that got no reply, so tools know it.
	statusClientLeft = 499
)

// An AccessLog writes a line for each exchange, in the Combined Log Format of Apache and nginx:
//
//	192.0.2.1 - - [02/Jan/2026:15:04:05 +0000] "GET /a?b HTTP/1.1" 200 13 "referrer" "user agent"
//
// The time is the request's start, the size is that of the reply's body, and the status is 499 if there
// was no reply. In what the client sent, quotes, backslashes and all but printable ASCII appear as \xHH.
// The address is [Request.ClientIP]. [NewJSONAccessLog] has another format.
//
// Lines are written off the loop, whole, within moments. If the writer fails, or falls 16 MiB behind, lines are
// lost, and [log/slog] is told how many. Any goroutine may use an AccessLog, so loops can share one.
type AccessLog struct {
	out  io.Writer
	json bool

	mu      sync.Mutex
	lines   []byte
	dropped int           // for want of room in lines
	written chan struct{} // closed when the writing goroutine ends; nil while there is none
	second  int64         // the Unix time that stamp spells
	stamp   []byte

	nextLossNote time.Time // belongs to the writing goroutine
}

// NewAccessLog returns a log that writes to out, from one goroutine at a time.
func NewAccessLog(out io.Writer) *AccessLog { return &AccessLog{out: out} }

// NewJSONAccessLog is [NewAccessLog] for lines that are JSON objects, and say more:
//
//	{"time":"2026-01-02T15:04:05.000Z","client":"192.0.2.1","method":"GET","host":"example.com","target":"/a?b",
//	"protocol":"HTTP/2.0","status":200,"bytes":13,"duration":0.001250,"upstream":"http://10.0.0.1:3000",
//	"referer":"","user_agent":"curl/8","error":""}
//
// Every line has every key. The duration is in seconds, and the upstream and the error are those of the [Outcome].
// Characters that cannot be printed are escaped. A byte that is not UTF-8 has no place in JSON, so it becomes
// the four characters \xHH.
func NewJSONAccessLog(out io.Writer) *AccessLog { return &AccessLog{out: out, json: true} }

// Record logs an exchange, and never waits for the writer. Give it to [Config.OnDone].
func (a *AccessLog) Record(r *Request, o Outcome) {
	if o.Status == 0 {
		o.Status = statusClientLeft
	}
	if o.Start.IsZero() { // The request began before the server had a log.
		o.Start = time.Now()
	}
	entry := newLogEntry(r, o)

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case len(a.lines) >= maxLogBacklog:
		a.dropped++
		return
	case a.json:
		a.lines = entry.appendJSON(a.lines)
	default:
		if second := o.Start.Unix(); second != a.second || a.stamp == nil {
			a.second, a.stamp = second, o.Start.AppendFormat(a.stamp[:0], " - - [02/Jan/2006:15:04:05 -0700]")
		}
		a.lines = entry.appendCombined(a.lines, a.stamp)
	}
	if a.written == nil {
		a.written = make(chan struct{})
		go a.write()
	}
}

// write runs for as long as lines keep coming, so an idle log has no goroutine and no buffer.
func (a *AccessLog) write() {
	var lines []byte
	var lost int
	var cause error
	for {
		time.Sleep(logDelay)
		a.mu.Lock()
		lines, a.lines = a.lines, lines[:0]
		if a.dropped > 0 {
			lost, a.dropped, cause = lost+a.dropped, 0, errLogBehind
		}
		if len(lines) == 0 && lost == 0 {
			close(a.written)
			a.lines, a.written = nil, nil
			a.mu.Unlock()
			return
		}
		a.mu.Unlock()
		if len(lines) > 0 {
			if n, err := a.out.Write(lines); err != nil {
				lost, cause = lost+bytes.Count(lines[n:], []byte("\n")), err
			}
		}
		// A full disk must not flood the other log, so losses are added up for a second.
		if now := time.Now(); lost > 0 && !now.Before(a.nextLossNote) {
			slog.Error("evloop: the access log lost lines", "lines", lost, "err", cause)
			lost, a.nextLossNote = 0, now.Add(time.Second)
		}
	}
}

var errLogBehind = fmt.Errorf("its writer is %d MiB behind", maxLogBacklog>>20)

// Flush waits until no line is left to write, or ctx ends. Call it once the loops have ended.
func (a *AccessLog) Flush(ctx context.Context) error {
	a.mu.Lock()
	written := a.written
	a.mu.Unlock()
	if written == nil {
		return nil
	}
	select {
	case <-written:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the access log's last lines were not written: %w", ctx.Err())
	}
}
