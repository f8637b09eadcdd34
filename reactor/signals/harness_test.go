package signals_test

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

const patience = 10 * time.Second

func newLoop(t *testing.T, opts ...reactor.Option) *reactor.Loop {
	l, err := reactor.New(append(opts, reactor.WithGoroutineCheck())...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	return l
}

// run keeps l alive until it is stopped.
func run(t *testing.T, l *reactor.Loop) {
	defer l.Hold()()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, l.Run(ctx))
	require.NoError(t, ctx.Err())
}

// graces is a Server that tells what it was asked.
type graces chan time.Duration

func (g graces) Shutdown(grace time.Duration) { g <- grace }

const inChild = "SIGNALS_TEST_OWN_PROCESS"

// child returns a command that runs the calling test alone, through the given command if there is one.
func child(t *testing.T, command ...string) *exec.Cmd {
	command = append(command, os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout="+patience.String())
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), inChild+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}
