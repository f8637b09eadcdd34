package middleware

import (
	"io"
	"net/http"
	"time"

	"github.com/evloop/evloop/reactor/http1"
)

// Timeout answers 503 if next has neither ended its reply nor begun to send it within d. next is then told as if the
// client had left: its OnAbort callbacks run, its context ends, and what it writes is dropped.
//
// The time runs from the request's header, so it includes an upload. A reply that has begun, such as a download, a
// stream of events or a WebSocket, may last as long as it likes. Timeout panics unless d is positive.
func Timeout(next http1.Handler, d time.Duration) http1.Handler {
	if d <= 0 {
		panic("middleware: Timeout needs a positive duration")
	}
	reason := "there was no reply within " + d.String()
	return http1.Streaming(func(w *http1.Response, r *http1.Request) {
		timer := r.Conn().Loop().SetTimeout(d, func() { w.Refuse(http.StatusServiceUnavailable, reason) })
		w.Filter(func(*http1.ReplyHead, io.Writer) io.WriteCloser {
			timer.Stop()
			return nil
		})
		w.OnDone(func(http1.Outcome) { timer.Stop() })
		w.Continue(next)
	})
}

// MaxBody gives the requests for next a limit of n bytes on their bodies, in place of the server's, which may be
// higher or lower. A larger body gets 413, and if its size is stated in advance, next does not run.
// MaxBody panics if n is negative.
func MaxBody(next http1.Handler, n int64) http1.Handler {
	if n < 0 {
		panic("middleware: MaxBody needs a limit that is not negative")
	}
	return http1.Streaming(func(w *http1.Response, r *http1.Request) {
		r.LimitBody(n)
		w.Continue(next)
	})
}
