//go:build unix

package process_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/process"
	"github.com/evloop/evloop/reactor/promise"
)

func newLoop(t *testing.T) *reactor.Loop {
	l, err := reactor.New(reactor.WithGoroutineCheck(), reactor.WithErrorHandler(func(err error) { t.Error(err) }))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	return l
}

// An output collects one stream of a child.
type output struct {
	reactor.BaseHandler
	text   strings.Builder
	onData func() // is called once
	events int
	closed bool
}

func (o *output) OnOpen(*reactor.Conn) { o.events++ }

func (o *output) OnData(_ *reactor.Conn, data []byte) int {
	o.text.Write(data)
	if fn := o.onData; fn != nil {
		o.onData = nil
		fn()
	}
	return len(data)
}

func (o *output) OnClose(*reactor.Conn, error) { o.events, o.closed = o.events+1, true }

// A child is a shell script, and what became of it.
type child struct {
	*process.Process
	cmd            *exec.Cmd
	stdout, stderr output
	exits          []error
}

func start(t *testing.T, l *reactor.Loop, script string) *child {
	c := &child{cmd: exec.Command("sh", "-c", script)}
	var err error
	c.Process, err = process.Start(l, c.cmd, &c.stdout, &c.stderr, func(err error) {
		assert.True(t, c.stdout.closed && c.stderr.closed, "exit comes after both streams have closed")
		c.exits = append(c.exits, err)
	})
	require.NoError(t, err)
	return c
}

// outcome returns what exit got, once the child has been reaped.
func (c *child) outcome(t *testing.T) error {
	require.Len(t, c.exits, 1)
	assert.ErrorIs(t, syscall.Kill(c.cmd.Process.Pid, 0), syscall.ESRCH)
	return c.exits[0]
}

func TestChildGivesItsOutputAndThenItsStatus(t *testing.T) {
	l := newLoop(t)
	c := start(t, l, `cat /dev/stdin; echo oops >&2; exit 3`)
	_, err := c.Stdin().WriteString("hello")
	require.NoError(t, err)
	require.NoError(t, c.Stdin().Close())
	require.NoError(t, l.Run(t.Context()))

	assert.Equal(t, "hello", c.stdout.text.String())
	assert.Equal(t, "oops\n", c.stderr.text.String())
	var exit *exec.ExitError
	require.ErrorAs(t, c.outcome(t), &exit)
	assert.Equal(t, 3, exit.ExitCode())
	assert.ErrorIs(t, c.Signal(os.Interrupt), os.ErrProcessDone)
}

func TestExitWaitsForOutputThatOutlivesTheChild(t *testing.T) {
	l := newLoop(t)
	c := start(t, l, `exec 3<&0; (cat <&3; echo late) &`) // cat ends when the child's exit closes its input
	require.NoError(t, l.Run(t.Context()))
	assert.NoError(t, c.outcome(t))
	assert.Equal(t, "late\n", c.stdout.text.String())
}

func TestChildThatIgnoresItsInputStillSucceeds(t *testing.T) {
	l := newLoop(t)
	c := start(t, l, `true`)
	_, _ = c.Stdin().Write(make([]byte, 1<<20))
	require.NoError(t, l.Run(t.Context()))
	assert.NoError(t, c.outcome(t))
	assert.True(t, c.Stdin().Closed())
}

func TestStreamsWithoutAHandlerStayAsTheCommandHasThem(t *testing.T) {
	l, cmd := newLoop(t), exec.Command("cat")
	var out bytes.Buffer
	cmd.Stdin, cmd.Stdout = strings.NewReader("as usual"), &out
	p, err := process.Start(l, cmd, nil, nil, nil)
	require.NoError(t, err)
	assert.Nil(t, p.Stdin())
	assert.Nil(t, p.Stdout())
	assert.Nil(t, p.Stderr())
	require.NoError(t, l.Run(t.Context()))
	assert.Equal(t, "as usual", out.String())
}

func TestSignalAndContextEndAChild(t *testing.T) {
	l := newLoop(t)
	c := start(t, l, `exec sleep 100`)
	require.NoError(t, c.Signal(syscall.SIGKILL))
	ctx, cancel := context.WithCancel(t.Context())
	var cancelled error
	_, err := process.Start(l, exec.CommandContext(ctx, "sleep", "100"), nil, nil, func(err error) { cancelled = err })
	require.NoError(t, err)
	cancel()
	require.NoError(t, l.Run(t.Context()))
	assert.EqualError(t, c.outcome(t), "signal: killed")
	assert.EqualError(t, cancelled, "signal: killed")
}

func TestChildThatCannotStartLeavesNothingAndCallsNobody(t *testing.T) {
	taken := exec.Command("true")
	taken.Stderr = io.Discard
	started := exec.Command("true")
	require.NoError(t, started.Run())
	for want, cmd := range map[string]*exec.Cmd{
		"not found":          exec.Command("no-such-program-here"),
		"permission denied":  exec.Command(os.DevNull),
		"Stderr is set":      taken,
		"already started":    started,
		"the loop is closed": exec.Command("true"),
	} {
		l, out := newLoop(t), new(output)
		if want == "the loop is closed" {
			require.NoError(t, l.Close())
		}
		_, err := process.Start(l, cmd, out, out, func(error) { t.Error("exit was called") })
		assert.ErrorContains(t, err, want)
		_, _ = l.RunNoWait()
		assert.Zero(t, l.Stats().Conns)
		assert.Zero(t, out.events)
	}
}

func TestShutdownLetsClientsFinishAndThenAsksTheChildToEnd(t *testing.T) {
	l := newLoop(t)
	c := start(t, l, `trap 'echo last words; exit' TERM; echo ready; while :; do sleep 0.01; done`)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()
	client := l.Dial("tcp", ln.Addr().String(), patient{}, nil)
	c.stdout.onData = func() {
		l.Shutdown(time.Minute)
		l.SetTimeout(50*time.Millisecond, func() {
			assert.Equal(t, "ready\n", c.stdout.text.String())
			assert.False(t, c.Stdin().Closed())
			client.Abort(nil)
		})
	}
	require.NoError(t, l.Run(t.Context()))
	assert.True(t, client.Closed())
	assert.NoError(t, c.outcome(t))
	assert.Equal(t, "ready\nlast words\n", c.stdout.text.String())
}

type patient struct{ reactor.BaseHandler }

func (patient) OnShutdown(*reactor.Conn) {}

func TestChildIsKilledAndReapedWhenTheLoopCanWaitNoLonger(t *testing.T) {
	const stubborn = `trap '' TERM; echo ready; exec sleep 100`
	t.Run("the grace runs out", func(t *testing.T) {
		l := newLoop(t)
		c := start(t, l, stubborn)
		c.stdout.onData = func() { l.Shutdown(10 * time.Millisecond) }
		assert.ErrorIs(t, l.Run(t.Context()), reactor.ErrShutdown)
		assert.EqualError(t, c.outcome(t), "signal: killed")
	})
	t.Run("the loop is closed", func(t *testing.T) {
		l := newLoop(t)
		c := start(t, l, stubborn)
		require.NoError(t, l.Close())
		assert.EqualError(t, c.outcome(t), "signal: killed")
	})
}

func TestChildrenArePipedTogetherAndReadByATask(t *testing.T) {
	l := newLoop(t)
	run := func(name string, args ...string) *process.Process {
		p, err := process.Start(l, exec.Command(name, args...), reactor.BaseHandler{}, nil, func(err error) { assert.NoError(t, err) })
		require.NoError(t, err)
		return p
	}
	source, counter := run("dd", "if=/dev/zero", "bs=65536", "count=64"), run("wc", "-c")
	reactor.Pipe(source.Stdout(), counter.Stdin(), func(err error) { assert.NoError(t, err) })
	var count string
	promise.Async(t.Context(), l, func(task *promise.Task) (_ int, err error) {
		s := promise.NewStream(counter.Stdout())
		defer s.Close()
		count, err = promise.Await(task, s.ReadLine())
		return 0, err
	})
	require.NoError(t, l.Run(t.Context()))
	assert.Equal(t, "4194304", strings.TrimSpace(count))
}

func TestInputWaitsForAChildThatIsSlowToReadIt(t *testing.T) {
	l := newLoop(t)
	c := start(t, l, `wc -c`)
	// A close that timed out would look to the child like the end of its input.
	assert.Greater(t, c.Stdin().Config().CloseTimeout, 365*24*time.Hour)

	require.NoError(t, c.Signal(syscall.SIGSTOP))
	_, err := c.Stdin().Write(make([]byte, 1<<20))
	require.NoError(t, err)
	require.NoError(t, c.Stdin().Close())
	l.SetImmediate(func() { assert.NoError(t, c.Signal(syscall.SIGCONT)) })
	require.NoError(t, l.Run(t.Context()))
	assert.NoError(t, c.outcome(t))
	assert.Equal(t, "1048576", strings.TrimSpace(c.stdout.text.String()))
}
