//go:build unix

package process_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/process"
)

// Each script says "read" when it has the first line, and creates the file $0 if it sees the input end.
var committers = map[string]string{
	"child":    `trap '' TERM; read line; echo read; cat >/dev/null && : >"$0"`,
	"pipeline": `cat | (trap '' TERM; read line; echo read; cat >/dev/null && : >"$0")`,
}

// upload starts a committer and gives it one line. then runs once the script has read that.
func upload(t *testing.T, l *reactor.Loop, script string, then func(*process.Process)) (committed func() bool) {
	path := t.TempDir() + "/whole"
	// Every process of the script holds this pipe, so its end says that none of them is left to commit.
	cmd, out := exec.Command("sh", "-c", script, path), new(output)
	allGone, alive, err := os.Pipe()
	require.NoError(t, err)
	defer alive.Close()
	cmd.Stderr = alive
	p, err := process.Start(l, cmd, out, nil, nil)
	require.NoError(t, err)
	out.onData = func() { then(p) }
	_, err = p.Stdin().WriteString("the first half\n")
	require.NoError(t, err)
	return func() bool {
		defer allGone.Close()
		_, _ = io.Copy(io.Discard, allGone)
		return syscall.Access(path, 0) == nil
	}
}

func TestInputThatIsCutShortIsNeverTakenForTheWhole(t *testing.T) {
	cuts := map[string]func(*process.Process){
		"Abort":             func(p *process.Process) { p.Stdin().Abort(nil) },
		"Abort when idle":   func(p *process.Process) { p.Stdin().Abort(reactor.ErrIdleTimeout) },
		"idle timeout":      func(p *process.Process) { p.Stdin().SetIdleTimeout(time.Millisecond) },
		"CloseWithError":    func(p *process.Process) { _ = p.Stdin().CloseWithError(nil) },
		"shutdown":          func(p *process.Process) { p.Stdin().Loop().Shutdown(30 * time.Millisecond) },
		"Loop.Close":        func(p *process.Process) { _ = p.Stdin().Loop().Close() },
		"the child's death": func(p *process.Process) { _ = p.Signal(syscall.SIGKILL) },
		"the memory limit":  func(p *process.Process) { p.Stdin().Charge(2 << 20) },
		"Abort after Close": func(p *process.Process) {
			_, _ = p.Stdin().Write(make([]byte, 512<<10))
			_ = p.Stdin().Close()
			p.Stdin().Abort(nil)
		},
	}
	for reader, script := range committers {
		for name, cut := range cuts {
			t.Run(reader+"/"+name, func(t *testing.T) {
				l, err := reactor.New(reactor.WithMemoryLimit(1<<20), reactor.WithErrorHandler(func(error) {}))
				require.NoError(t, err)
				defer l.Close()
				committed := upload(t, l, script, cut)
				_ = l.Run(t.Context())
				assert.False(t, committed())
			})
		}
		t.Run(reader+"/Close is the whole", func(t *testing.T) {
			l := newLoop(t)
			committed := upload(t, l, script, func(p *process.Process) { _ = p.Stdin().Close() })
			require.NoError(t, l.Run(t.Context()))
			assert.True(t, committed())
		})
	}
}

func TestChildThatHasClosedItsInputIsNotKilledForAFailedWrite(t *testing.T) {
	l := newLoop(t)
	c := start(t, l, `trap 'exit 0' USR1; exec <&-; echo closed; while :; do sleep 0.01; done`)
	c.stdout.onData = func() { _, _ = c.Stdin().WriteString("unwanted") }
	c.Stdin().AfterClose(func() { assert.NoError(t, c.Signal(syscall.SIGUSR1)) })
	require.NoError(t, l.Run(t.Context()))
	assert.NoError(t, c.outcome(t))
}

func TestShutdownEndsAnInputThatWasNeverWritten(t *testing.T) {
	l := newLoop(t)
	c := start(t, l, `trap '' TERM; echo ready; cat`)
	c.stdout.onData = func() { l.Shutdown(time.Minute) }
	require.NoError(t, l.Run(t.Context()))
	assert.NoError(t, c.outcome(t))
}

func TestWaitDelayBoundsTheWaitForOutputThatAGrandchildHolds(t *testing.T) {
	for script, want := range map[string]string{
		`sleep 100 & echo started`:       exec.ErrWaitDelay.Error(),
		`sleep 100 & echo started; wait`: "signal: killed",
	} {
		ctx, cancel := context.WithCancel(t.Context())
		l, out, cmd := newLoop(t), new(output), exec.CommandContext(ctx, "sh", "-c", script)
		cmd.WaitDelay = 20 * time.Millisecond
		if want == "signal: killed" {
			out.onData = cancel
		}
		var result error
		_, err := process.Start(l, cmd, out, nil, func(err error) { result = err })
		require.NoError(t, err)
		require.NoError(t, l.Run(t.Context()))
		assert.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), "the grandchild was still there")
		assert.EqualError(t, result, want)
		assert.Equal(t, "started\n", out.text.String())
		cancel()
	}
}

func TestWaitDelayDoesNotHoldUpAChildThatEndsInTime(t *testing.T) {
	l, cmd := newLoop(t), exec.Command("true")
	cmd.WaitDelay = time.Hour
	_, err := process.Start(l, cmd, new(output), nil, func(err error) { assert.NoError(t, err) })
	require.NoError(t, err)
	require.NoError(t, l.Run(t.Context()))
}
