package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

const testAddr = "127.0.0.1:6380"

// A rig is a server on virtual time.
type rig struct {
	t       *testing.T
	loop    *reactor.Loop
	reports chan error
}

func newRig(t *testing.T, lim limits, opts ...reactor.Option) *rig {
	r := &rig{t: t, reports: make(chan error, 100)}
	r.loop = reactortest.New(t, append(opts, reactor.WithErrorHandler(func(err error) { r.reports <- err }))...)
	_, err := listen(r.loop, testAddr, lim)
	require.NoError(t, err)
	return r
}

// serve runs test against a running server, which must report no error that the test does not collect.
func serve(t *testing.T, lim limits, test func(t *testing.T, r *rig), opts ...reactor.Option) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, lim, opts...)
		r.run()
		test(t, r)
		synctest.Wait()
		if len(r.reports) > 0 {
			t.Error(<-r.reports)
		}
	})
}

func (r *rig) run() { go func() { _ = r.loop.Run(r.t.Context()) }() }

func (r *rig) requireReport(want error) {
	r.t.Helper()
	synctest.Wait()
	require.NotEmpty(r.t, r.reports)
	require.ErrorIs(r.t, <-r.reports, want)
}

type user struct {
	*reactortest.Conn
	t *testing.T
}

func (r *rig) dial() user {
	conn, err := reactortest.Dial(r.t, "tcp", testAddr)
	require.NoError(r.t, err)
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(24*time.Hour)))
	return user{conn, r.t}
}

// write returns once the server has dealt with text.
func (u user) write(text string) {
	u.t.Helper()
	_, err := io.WriteString(u, text)
	require.NoError(u.t, err)
	synctest.Wait()
}

func (u user) expect(want string) {
	u.t.Helper()
	got := make([]byte, len(want))
	n, err := io.ReadFull(u, got)
	if len(want) > kib { // too long to print
		require.True(u.t, want == string(got[:n]), "%d of %d bytes, starting %.100q: %v", n, len(want), got, err)
		return
	}
	require.Equal(u.t, want, string(got[:n]))
}

func (u user) ask(line, want string) {
	u.t.Helper()
	u.write(line + crlf)
	u.expect(want)
}

func (u user) expectEnd(want string) {
	u.t.Helper()
	u.expect(want)
	rest, err := io.ReadAll(u)
	require.NoError(u.t, err)
	require.Empty(u.t, string(rest))
}

func (u user) expectSilence() {
	u.t.Helper()
	require.NoError(u.t, u.SetReadDeadline(time.Now().Add(time.Hour)))
	_, err := u.Read(make([]byte, 1))
	require.ErrorIs(u.t, err, os.ErrDeadlineExceeded)
	require.NoError(u.t, u.SetReadDeadline(time.Now().Add(24*time.Hour)))
}

func bulk(s string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(s), s) }

func array(items ...string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "*%d\r\n", len(items))
	for _, item := range items {
		b.WriteString(bulk(item))
	}
	return b.String()
}

func integer(n int) string { return fmt.Sprintf(":%d\r\n", n) }

func failure(err error) string { return "-" + err.Error() + crlf }

func confirmation(action, channel string, count int) string {
	return "*3\r\n" + bulk(action) + bulk(channel) + integer(count)
}

const pong = "+PONG\r\n"

// settle steps a loop that is not running until it has nothing left to do. What a test sends
// after that meets in one turn, in the order in which it was sent.
func (r *rig) settle() {
	for range 10 {
		_, err := r.loop.RunNoWait()
		require.NoError(r.t, err)
	}
}
